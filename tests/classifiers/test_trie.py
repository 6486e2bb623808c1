"""Merging patterns changes nothing that they match."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers.heuristic.scanner import PatternSet
from classifiers.heuristic.trie import merged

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
