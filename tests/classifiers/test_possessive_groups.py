"""Before 3.11.5, Python goes on from the wrong place after `(?:x)*+` has tried `x` in vain, and names pass unseen.

Debian 12 has such a Python. `(?>x)*+` means the same, and works there too.
"""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<opens>\((?:\?>)?)|(?P<closes>\))(?P<keeps>(?:[?*+]|\{.*?\})\+)?"
)


def is_portable(source):
    """A group that opens in another piece of its pattern cannot be judged, and does not pass."""
    opened = []
    for token in TOKEN.finditer(source):
        if token["opens"]:
            opened.append(token["opens"])
        elif token["closes"] and (opened.pop() if opened else "") != "(?>" and token["keeps"]:
            return False
    return True


def as_text(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(map(as_text, node.values))
    value = node.value if isinstance(node, ast.Constant) else "0"
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def literals_in(node):
    if isinstance(node, ast.Constant | ast.JoinedStr):
        yield node
    else:
        for child in ast.iter_child_nodes(node):
            yield from literals_in(child)


@pytest.mark.parametrize("source", [r"(?:ab?c)*+", r"(a|b)++", r"(?>(?:a.)?+)*+", r"x(?:a\)){1,3}+", r"b)?+"])
def test_a_possessive_group_that_is_not_atomic_is_noticed(source):
    assert not is_portable(source)
    assert is_portable(r"(?>a(?:b)*[()*+]\)++)*+")


def test_every_possessive_group_is_atomic():
    files = [
        path for package in ("classifiers", "decision", "routed_extproc") for path in (ROOT / package).rglob("*.py")
    ]
    literals = [(path, node) for path in files for node in literals_in(ast.parse(path.read_bytes()))]
    assert sum("(?>" in as_text(node) for _, node in literals) > 10
    # The sub-delimiters of a URL only look like one.
    texts = [(path, node.lineno, as_text(node).replace("()*+", "")) for path, node in literals]
    assert [f"{path.name}:{line}" for path, line, text in texts if not is_portable(text)] == []
