from classifiers.heuristic.scanner import Pattern, PatternSet


def test_a_set_names_every_pattern_that_occurs():
    patterns = PatternSet([r"\d", "absent", "(?i)über", "^x"])
    assert patterns.matching("x ÜBER 1".encode()) == [0, 2, 3]
    assert patterns.matching(b"") == []


def test_a_set_reads_on_from_half_a_character():
    assert PatternSet(["end"]).matching("é end é".encode()[1:-1]) == [0]


def test_a_search_from_an_offset_still_sees_what_went_before():
    assert Pattern(r"\bcat").search(b"concat cat", 3).span() == (7, 10)
