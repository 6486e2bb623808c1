"""A warm process finds what a cold one does, and has nothing left to compile or import."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers.heuristic.scanner import PatternSet
from classifiers.heuristic.trie import merged

COLD_THEN_WARM = """
import json, sys, pathlib, re2
from classifiers.heuristic import Heuristics, warm_up
from classifiers.texts import Texts

heuristics = Heuristics(["PRJ-[0-9]+"])
prompts = [json.loads(line)["text"] for line in pathlib.Path(sys.argv[1]).read_text().splitlines()]
prompts += ["PESEL 44051401359", "henkilötunnus 131052-308T", "4111 1111 1111 1111", "+81 3-1234-5678", "PRJ-7"]
if sys.argv[2] == "warm":
    warm_up()
    modules = set(sys.modules)
    re2.compile = re2.Set = None
for prompt in prompts:
    print(heuristics.scan(Texts.of_prompt(prompt)))
if sys.argv[2] == "warm":
    assert set(sys.modules) == modules, set(sys.modules) - modules
else:
    assert "classifiers.heuristic.trie" not in sys.modules and "stdnum.it.codicefiscale" not in sys.modules
"""


def test_warming_up_changes_no_finding_and_leaves_nothing_to_load(pytestconfig):
    def findings(state):
        command = [sys.executable, "-c", COLD_THEN_WARM, pytestconfig.rootpath / "benchmarks/data/injection.jsonl"]
        done = subprocess.run([*command, state], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    cold = findings("cold")
    assert all(found in cold for found in ("NATIONAL_ID", "CREDIT_CARD", "PHONE", "PRJ", "risk_score=0.8"))
    assert findings("warm") == cold


ATOMS = ["a", "b", "ab", "é", " ", "[ab]", "[^a]", r"[\]|(]", r"\(", r"\|", r"\x61", r"\x{e9}", ".", "^", "$", r"\b"]
PATTERNS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.lists(inner, max_size=4).map("".join),
        st.lists(inner, min_size=2, max_size=3).map("|".join),
        st.builds(
            "{}{}){}".format,
            st.sampled_from(["(", "(?:", "(?i:", "(?m:"]),
            inner,
            st.sampled_from(["", "?", "??", "*", "+", "{2}", "{0,2}"]),
        ),
        st.sampled_from(["a?", "ab?", "b*", "[ab]+?"]),
    ),
    max_leaves=12,
)


@given(st.lists(PATTERNS, min_size=1, max_size=4), st.lists(st.text("abA é(|\n", max_size=5), min_size=10))
def test_merged_patterns_match_exactly_what_one_of_them_does(sources, texts):
    apart = PatternSet(f"^(?:{source})$" for source in sources)
    together = PatternSet([f"^(?:{merged(sources)})$"])
    for text in map(str.encode, texts):
        assert bool(together.matching(text)) == bool(apart.matching(text))


def test_merged_patterns_share_their_first_letters():
    assert merged(["(?:ab|cd)x", "ae"]).count("a") == 1


@pytest.mark.parametrize("source", ["a(?i)b", r"\Qa|b\E"])
def test_syntax_that_merging_would_change_is_refused(source):
    with pytest.raises(ValueError, match="cannot merge"):
        merged([source])
