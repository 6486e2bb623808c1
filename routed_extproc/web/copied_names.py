"""What a person meant by text that was copied from a log, a message or an address."""

import re
import unicodedata
from urllib.parse import unquote

from routed_extproc.ground.refusals import Problem, Refusal
from routed_extproc.records.ids import is_id

_MOST_CUT = 6
_WORD = re.compile("[0-9A-Z]+")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[nrt])")


def decision_id_in(text: str) -> str:
    """The id in the text, whatever stands around it. Empty if there is none."""
    plain = _ESCAPE.sub(" ", _visible(unquote(text)))
    found = set(filter(is_id, _WORD.findall(plain.upper())))
    if len(found) > 1:
        raise Refusal(Problem.INVALID_REQUEST, f"That text holds {len(found)} decision ids. Give one.", "id")
    return found.pop() if found else ""


def names_in(text: str) -> list[str]:
    """The text, then the text with ever more of the punctuation around it left out. A name may hold some of that."""
    inner = _visible(text)
    words = [index for index, each in enumerate(inner) if each.isalnum()]
    before, after = (words[0], len(inner) - 1 - words[-1]) if words else (0, 0)
    cuts = ((left, right) for left in range(min(before, _MOST_CUT) + 1) for right in range(min(after, _MOST_CUT) + 1))
    return list(dict.fromkeys([text, *(inner[left : len(inner) - right] for left, right in sorted(cuts, key=sum))]))


def _visible(text: str) -> str:
    """Without the soft hyphens and zero-width marks that mail and chat programs add."""
    return "".join(each for each in text if unicodedata.category(each) != "Cf")
