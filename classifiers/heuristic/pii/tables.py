"""Reads the columns whose header is a cue: in CSV, TSV, Markdown, and as database shells and data frames print them.

The `csv` module does not say where a cell is, and a match must.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from classifiers.heuristic.pii.rule import Candidate, Column, Extent, Rule
from classifiers.heuristic.scanner import Pattern
from classifiers.lanes import pause
from classifiers.spans import Span
from decision.vocabulary import Entity

# What stands around a label. With them, an everyday word can be a trigger.
LABEL_STARTS = r"""(?:^|[\n,;|\t│┃:→]|\S  )[ "*`+>-]*"""
LABEL_ENDS = r"""["*`]{0,2}(?: ?[;\t|│┃\r\n]|  | ?,(?:[^ ]|$| [^\n,)=]*(?:[,(\n]|$)))"""
_REST_OF_LABEL = r"(?:[\w\x{a0}-\x{17f}/#'-]|\.? (?:\(|- )?[\w\x{a0}-\x{17f}#/]|\.[\d-]|\([^\n()]*\))*[.)*]?"

_LONGEST_HEADER = 1 << 17
_LONGEST_VALUE = 240
_MOST_WORDS = 6
_ROW_IN_SIGHT = 1024
# A table goes on after an empty line or an ellipsis, but not after more of them.
_MOST_OTHER_LINES = 2


def _cell(delimiter: bytes, bare: bytes) -> re.Pattern[bytes]:
    return re.compile(rb'(?: ?"((?>[^"\0]++|"")*+)"\r?|(%b))(?:(%b)|\n|\Z)' % (bare, delimiter))


_PIPE = rb"\||\xe2\x94[\x82\x83]"
# How to tell each delimiter in a header, and a cell with what ends it. The last is for a table of one column.
_CELLS = (
    (re.compile(_PIPE), _cell(_PIPE, rb"(?>[^|\\\xe2\n]++|\\\|?|\xe2(?!\x94[\x82\x83]))*+")),
    (re.compile(rb"\S\t|\t\S+\t"), _cell(rb"\t", rb"[^\t\n]*+")),
    (re.compile(rb";"), _cell(rb" ?;", rb"[^;\n]*+")),
    (re.compile(rb","), _cell(rb" ?,", rb"[^,\n]*+")),
    (re.compile(rb"\S  +\S"), _cell(rb"  ++(?![\r\n])", rb"(?>[^ \n]++| (?! )| ++(?=[\r\n]))*+")),
    (re.compile(rb""), _cell(rb"(?!)", rb"[^\n]*+")),
)
# What an editor, `grep -n`, a mail program or a diff puts before each line.
_MARGINS = (re.compile(rb" *\d+(?:\t|\xe2\x86\x92|: ?|\| ?)"), re.compile(rb"(?:> ?)+"), re.compile(rb"[ +-]"))
_RULE = re.compile(rb"(?=[ |+:]*(?:[-=]|\xe2[\x94\x95][^\x82\x83]))(?>[-=+|: \r]|\xe2[\x94\x95].){3,}+(?:\n|\Z)")
_CODE = re.compile(rb'[={}"]|^[^(]*\)|\([^)]*$')
_A_STATEMENT = re.compile(rb"[={}]|[(:]\s*\Z|\)[:;]\s*\Z|\A\s*(?:#|//|/?\*) ")
_NUMBER = re.compile(rb"[\s\"]*[+(]?\d")
_NOTHING = re.compile(rb"(?i)\s*+(?:n/?a|nan|none|null|\\N|-)?\s*+")
_DIGIT = re.compile(rb"\d")
_PADDING = b" \t\r*`'\"="
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LABEL_WORD = re.compile(r"[^\W_]+")
_MEASURE = re.compile(
    r"\b(?:amount|avg|balance|bytes|calls|cost|count|date|duration|expir\w+|fees?|hash|imei|length|limit|model|price"
    r"|revenue|sales|size|spend|sum|time|timestamp|total|traffic|type|users|views|visits|anzahl|betrag|datum|kosten"
    r"|preis|umsatz|montant|prix|fecha|importe|precio|importo|prezzo|aantal|bedrag|prijs|cena|kwota|liczba)\b"
)


class _Row(NamedTuple):
    cells: list[Span]
    # Where the next begins.
    end: int


class _Layout(NamedTuple):
    cell: re.Pattern[bytes]
    margin: re.Pattern[bytes] | None

    def row(self, text: bytes, start: int, end: int, most: int) -> _Row:
        """With no more than `most` cells."""
        cells: list[Span] = []
        start = self.after_margin(text, start, end)
        while len(cells) < most and (cell := self.cell.match(text, start, end)):
            cells.append(cell.span(1 if cell.start(1) >= 0 else 2))
            start = cell.end()
            if cell.start(3) < 0:
                return _Row(cells, start)
        return _Row(cells, line_end(text, start, end))

    def after_margin(self, text: bytes, start: int, end: int) -> int:
        return margin.end() if self.margin and (margin := self.margin.match(text, start, end)) else start


class Table:
    """What stands under one header. `at` and `cost` follow the reading."""

    def __init__(self, text: bytes, layout: _Layout, header: _Row, columns: dict[int, Extent], end: int) -> None:
        self._text, self._layout, self._width, self._columns, self._end = text, layout, len(header.cells), columns, end
        self.at, self.cost = header.end, 0

    def values(self, cost_of_a_check: int) -> Iterator[Span]:
        text, start, other_lines, is_ruled = self._text, self.at, 0, False
        while start < self._end and other_lines <= _MOST_OTHER_LINES and text[start]:
            pause()
            if rule := _RULE.match(text, self._layout.after_margin(text, start, self._end), self._end):
                start, is_ruled = rule.end(), True
                continue
            cells, end = self._layout.row(text, start, self._end, self._width + 1)
            self.cost += 1 + len(cells) // 8
            fits = len(cells) == self._width and (self._width > 1 or (is_ruled and not other_lines))
            has_numbers = _has_numbers(text, cells)
            if other_lines and len(cells) > 1 and not (fits and has_numbers):
                return  # the next table
            cued = ((self._columns[at], cell) for at, cell in enumerate(cells) if at in self._columns)
            filled = [(read, cell) for read, cell in cued if not _NOTHING.fullmatch(text, *cell)]
            values = [value for read, cell in filled if (value := _value_in(text, cell, read, fits))]
            self.cost += cost_of_a_check * (len(filled) - len(values))
            if values or (fits and text[start:end].strip()) or (has_numbers and len(cells) >= min(2, self._width)):
                self.at, other_lines = end, 0
            elif self._width == 1:
                return
            else:
                other_lines += 1
            start = end
            yield from values


def column_rule(entity: Entity, trigger: str, name: str, column: Column, cost: int = 2) -> Rule:
    """`name` occurs in each label that `column` accepts."""
    return Rule(entity, trigger, Pattern(f"(?:{name}){_REST_OF_LABEL}{LABEL_ENDS}"), cost=cost, column=column)


def rest_of_row(cell: Candidate) -> bytes:
    """With an `x` for the cell itself."""
    return cell.before(_ROW_IN_SIGHT).rpartition(b"\n")[2] + b"x" + cell.after(_ROW_IN_SIGHT).partition(b"\n")[0]


def line_end(text: bytes, start: int, end: int) -> int:
    return text.find(b"\n", start, end) + 1 or end


def table_under(text: bytes, line: Span, end: int, column: Column) -> Table | None:
    """If the line is a header, and has a label that `column` accepts."""
    if line[1] >= end or line[1] - line[0] > _LONGEST_HEADER:
        return None
    margin = next(filter(None, (each.match(text, *line) for each in _MARGINS)), None)
    # The header may follow a request on its line.
    request = text.rfind(b": ", *line)
    for start in (request + 2, line[0]) if request >= 0 else (line[0],):
        written = text[margin.end() if margin and start == line[0] else start : line[1]]
        mark, cell = next(each for each in _CELLS if each[0].search(written))
        # The quick way out for code and prose.
        is_too_long = not mark.pattern and len(written.split()) > _MOST_WORDS
        if is_too_long or (mark.pattern != _PIPE and b'"' not in written and _A_STATEMENT.search(written)):
            continue
        layout = _Layout(cell, margin.re if margin else None)
        header = layout.row(text, start, min(end, start + _LONGEST_HEADER), _LONGEST_HEADER)
        if not _is_a_header(text, header, layout, line[0], end):
            continue
        labels = (_words(text[first:last]) for first, last in header.cells)
        if columns := {at: read for at, label in enumerate(labels) if label and (read := column(label))}:
            return Table(text, layout, header, columns, end)
    return None


def _is_a_header(text: bytes, header: _Row, layout: _Layout, line: int, end: int) -> bool:
    """Not code, not a sentence, and not a later row in which a cell says "mobile" or "employee"."""
    if _RULE.match(text, layout.after_margin(text, header.end, end), end) and len(header.cells) > 1:
        return True
    bare = [text[first:last] for first, last in header.cells if text[first - 1 : first] != b'"']
    if any(len(each) > _LONGEST_VALUE or _CODE.search(each) for each in bare):
        return False
    clauses = sum(each.startswith(b" ") and len(each.split()) > _MOST_WORDS // 2 for each in bare[1:])
    if clauses and 5 * clauses >= len(header.cells):
        return False
    above = text.rfind(b"\n", 0, max(0, line - 1)) + 1
    if len(header.cells) == 1 or text[above:line].rstrip().endswith((b":", b".", b"?", b"!")):
        return True
    cells = layout.row(text, above, line, len(header.cells) + 1).cells
    is_a_sentence = b", " in text[above:line] and b", " not in text[line : header.end]
    # Above a header there may be titles for groups of columns, which leave cells empty.
    return len(cells) != len(header.cells) or is_a_sentence or 2 * sum(a == b for a, b in cells[1:-1]) >= len(cells) - 1


def _words(label: bytes) -> str:
    """`homePhone_2` gives "home phone 2". A sentence gives nothing, and nor does a measure such as "phone sales"."""
    pause()
    if len(label := label.strip()) > _LONGEST_VALUE:
        return ""
    words = _LABEL_WORD.findall(_HUMP.sub(" ", label.decode(errors="replace").replace("#", " no")).lower())
    spaced = " ".join(words)
    return "" if len(words) > _MOST_WORDS or _MEASURE.search(spaced) else spaced


def _has_numbers(text: bytes, cells: list[Span]) -> bool:
    return any(_NUMBER.match(text, *cell) for cell in cells)


def _value_in(text: bytes, cell: Span, read: Extent, row_fits: bool) -> Span | None:
    """A row with too few or too many cells may be no row at all. Only a number can tell that it is one."""
    written = text[cell[0] : cell[1]]
    value = written.strip(_PADDING).removesuffix(b".0")  # as a spreadsheet leaves a number
    if not 0 < len(value) <= _LONGEST_VALUE or not (row_fits or _DIGIT.search(value)):
        return None
    start = cell[0] + written.index(value)
    return read(Candidate(text, start, start + len(value)))
