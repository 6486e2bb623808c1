"""The `+` that opens a line of a diff is no part of its text: `+4520123456` there is no phone number."""

import re

from classifiers.heuristic.scanner import Pattern
from classifiers.lanes import pause

# Only before a number can the marker be taken for something else.
TRIGGER = r"\n\+[ (]*\d"

# A hunk's header, a fenced block, or a file in the patches that coding agents write.
_OPENING = Pattern(r"@@ -\d+(?:,\d+)? \+\d|\n(?:@@[ \r\n]|\+\+\+ \S)|```(?:diff|patch)|\*\*\* (?:Add|Update) File: ")
_LONGEST_OPENING = 64
_STRETCH = 1 << 16
# Editors strip the space off an empty line of context. A number after an empty line may be outside the diff.
_SOME_LINES = re.compile(rb"(?>\n[ +\\@-][^\n]*+|\n\r?(?=\n(?:[ -]|\+\D))){1,256}+")


def without_markers(text: bytes) -> bytes:
    """With a space for each, so that all else stays in its place."""
    pieces: list[bytes] = []
    done = 0
    for start in range(0, len(text), _STRETCH):
        end = start + _STRETCH + _LONGEST_OPENING
        while done < end and (opening := _OPENING.search(text, max(start, done), end)):
            if (line_end := text.find(b"\n", opening.span()[1] - 1)) < 0:
                return b"".join([*pieces, text[done:]])
            pieces.append(text[done:line_end])
            done = line_end
            while lines := _SOME_LINES.match(text, done):
                pause()
                pieces.append(lines[0].replace(b"\n+", b"\n "))
                done = lines.end()
    return b"".join([*pieces, text[done:]])
