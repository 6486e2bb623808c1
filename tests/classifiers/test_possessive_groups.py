"""Before 3.11.5, Python goes on from the wrong place after `(?:x)*+` has tried `x` in vain, and names pass unseen.

Debian 12 has such a Python. `(?>x)*+` means the same, and works there too.
"""

import pickle
import re
import subprocess
import sys
from pathlib import Path
from re import _compiler, _parser

import pytest

# In a new process, since patterns are compiled on import. A worker has all that reads a request.
COMPILED_BY_US = """
import pickle, re, sys

def noting(*arguments, compile=re.compile, **options):
    pattern = compile(*arguments, **options)
    if sys._getframe(1).f_globals["__name__"].startswith(("classifiers.", "decision.", "routed_extproc.")):
        ours.append(pattern)
    return pattern

ours, re.compile = [], noting
import routed_extproc.runtime.worker, routed_extproc.cli.ctl, routed_extproc.cli.routed
pickle.dump(ours, sys.stdout.buffer)
"""


def possessively_repeated(node):
    if isinstance(node, _parser.SubPattern | list | tuple):
        if isinstance(node, tuple) and node and node[0] is _parser.POSSESSIVE_REPEAT:
            yield node[1][2]
        for child in node:
            yield from possessively_repeated(child)


def is_portable(pattern):
    """A repeat of one character takes another way through the engine, which has no such fault."""
    bodies = possessively_repeated(_parser.parse(pattern.pattern, pattern.flags))
    return all(_compiler._simple(body) or [kind for kind, _ in body] == [_parser.ATOMIC_GROUP] for body in bodies)


@pytest.mark.parametrize("source", [r"(?:ab?c)*+", r"(a|bc)++", r"(?>(?:a.)?+)*+", r"x|(?=(?:a\)){1,3}+)"])
def test_a_possessive_group_that_is_not_atomic_is_noticed(source):
    assert not is_portable(re.compile(source))


def test_every_possessive_group_is_atomic():
    printed = subprocess.check_output([sys.executable, "-c", COMPILED_BY_US], cwd=Path(__file__).parents[2])
    patterns = pickle.loads(printed)
    assert len(patterns) > 300
    assert [each.pattern for each in patterns if not is_portable(each)] == []
