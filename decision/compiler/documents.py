"""YAML and JSON files as documents that can tell the line of each field."""

import warnings
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from decision.compiler.diagnostics import Diagnostic, Level

FieldPath = tuple[str | int, ...]

_SYNTAX_HINTS = {
    "duplicate key": "remove one of the two; if these are two resources, put a line with --- between them",
    "'\\t'": "indent with spaces, not tabs",
    "unknown escape": "put a pattern or a Windows path in single quotes",
    "'`'": "remove the Markdown code fence",
    "alias": "quote a value that starts with *; an anchor works only inside its own document",
}


class Document(Struct, frozen=True):
    data: Any
    file: str = ""
    node: Node | None = None  # None when it did not come from a file

    @property
    def label(self) -> str:
        """`Kind namespace/name`, as far as the document says."""
        match self.data:
            case {"kind": str(kind), "metadata": {"name": str(name)} as metadata}:
                return f"{kind} {metadata.get('namespace') or 'default'}/{name}"
            case {"kind": str(kind)}:
                return kind
        return ""

    def at(
        self, path: FieldPath, level: Level, message: str, hint: str, kind: type[Diagnostic] = Diagnostic
    ) -> Diagnostic:
        field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
        return kind(level, message, hint, self.label, field, self.file, self.line(path))

    def error(self, field: str, message: str, hint: str, kind: type[Diagnostic] = Diagnostic) -> Diagnostic:
        return self.at(tuple(field.split(".")), "error", message, hint, kind)

    def warning(self, field: str, message: str, hint: str) -> Diagnostic:
        return self.at(tuple(field.split(".")), "warning", message, hint)

    def line(self, path: FieldPath = ()) -> int:
        """The line of the field or, where that is missing, of its nearest parent."""
        return int(self._find(path)[0].start_mark.line) + 1 if self.node else 0

    def is_blank(self, path: FieldPath) -> bool:
        """Whether the field has nothing after its colon, as opposed to an explicit `null`."""
        value = self._find(path)[1]
        return isinstance(value, ScalarNode) and value.value == ""

    def _find(self, path: FieldPath) -> tuple[Any, Any]:
        found = (self.node, self.node)
        for step in path:
            if (child := _child(found[1], step)) is None:
                break
            found = child
        return found


def _child(node: Node | None, step: str | int) -> tuple[Node, Node] | None:
    if isinstance(node, MappingNode):
        # Merged keys come first, and the mapping's own override them.
        return next(((key, value) for key, value in reversed(node.value) if key.value == str(step)), None)
    if isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
        return node.value[step], node.value[step]
    return None


def parse(file: str, content: bytes) -> tuple[list[Document], list[Diagnostic]]:
    """The file's documents, lists unpacked. A syntax error ends the file and is its diagnostic."""
    documents: list[Document] = []
    yaml = YAML(typ="safe", pure=True)
    line = 0
    try:
        with warnings.catch_warnings(action="ignore"):  # reusing an anchor's name is legal
            for node in yaml.compose_all(content):
                line = node.start_mark.line + 1
                _mend(node, set())
                documents += _unpack(Document(yaml.constructor.construct_document(node), file, node))
    except MarkedYAMLError as error:
        return documents, [_syntax_error(file, content, error)]
    except ReaderError as error:
        line = _line_at(content, error.position)
        problem = Diagnostic("error", f"unreadable text: {error.reason}", "save the file as UTF-8")
    except (ValueError, TypeError, KeyError, AssertionError, RecursionError) as error:
        # The library's constructors raise these for a date such as 2026-13-01, a wrong !!tag or a %YAML 2 line.
        problem = Diagnostic("error", f"unreadable value in this document: {error}", "put the value in quotes")
    else:
        return documents, []
    return documents, [Diagnostic("error", problem.message, problem.hint, file=file, line=line)]


def _mend(node: Node, seen: set[int]) -> None:
    """Works around two faults of ruamel.yaml: split surrogate pairs, and duplicate keys that it misses."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, ScalarNode):
        # JSON writes an emoji as two escapes, which the library leaves as two halves.
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return
    keys = set()
    for item in node.value:
        if isinstance(node, MappingNode):
            key, item = item
            _mend(key, seen)
            # The library skips this check in a mapping that has a merge key, and would drop one of the two values.
            if str(key.value) in keys:
                raise MarkedYAMLError(problem=f"duplicate key {key.value!r}", problem_mark=key.start_mark)
            keys.add(str(key.value))
        _mend(item, seen)


def _unpack(document: Document) -> Iterator[Document]:
    match document.data:
        case None:
            return
        case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
            prefix: FieldPath = ("items",)
        case list(items):
            prefix = ()
        case _:
            yield document
            return
    for index, item in enumerate(items):
        yield from _unpack(replace(document, data=item, node=document._find((*prefix, index))[1]))


def _syntax_error(file: str, content: bytes, error: MarkedYAMLError) -> Diagnostic:
    message = " ".join(part for part in (error.context, error.problem) if part)
    hint = next((hint for sign, hint in _SYNTAX_HINTS.items() if sign in message), None)
    if not hint and (space := content.find("\N{NO-BREAK SPACE}".encode())) >= 0:
        hint = f"line {_line_at(content, space)} holds a no-break space; replace it with a plain one"
    hint = hint or "check the indentation, brackets and quotes on this line and the ones before it"
    mark = error.problem_mark or error.context_mark
    return Diagnostic("error", f"not valid YAML: {message}", hint, file=file, line=mark.line + 1 if mark else 0)


def _line_at(content: bytes, position: int) -> int:
    return content.count(b"\n", 0, position) + 1
