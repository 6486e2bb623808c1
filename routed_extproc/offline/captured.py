"""One captured request, with what the capture holds of its answer."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import jiter

from routed_extproc.dialects.apis import DIALECTS
from routed_extproc.ground.traffic import Incoming

_WHOLE = dict.fromkeys(
    # A resumable answer has its token beside that flag. `answers.lua` reads it there too.
    ("resumption", (*keys[:-1], "token")) if fact == "resumable" else (fact, keys)
    for dialect in DIALECTS
    for fact, keys in dialect.answers.whole
)
_IN_EVENTS = dict.fromkeys(each for dialect in DIALECTS for each in dialect.answers.in_events)
_LINE_END = re.compile(rb"\r\n?")
_DATA = re.compile(rb"^data: ?(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Answer:
    """The body of an answer: JSON, or a stream of events."""

    # Bytes are missing after each piece but the last, and may be after that.
    pieces: tuple[bytes, ...] = field(default=(), repr=False)
    streamed: bool = False

    def facts(self) -> dict[str, str]:
        """The strings that Envoy's filters would copy out of it, such as its `id`."""
        found = {}
        for text in self._events() if self.streamed else self.pieces[:1]:
            with suppress(ValueError):
                # Ids come early, so an answer that was cut short mostly still has them.
                document = jiter.from_json(text, partial_mode=True)
                for fact, keys in _IN_EVENTS if self.streamed else _WHOLE:
                    value = document
                    for key in keys:
                        value = value.get(key) if isinstance(value, dict) else None
                    if isinstance(value, str):
                        found[fact] = value
        return found

    def _events(self) -> Iterator[bytes]:
        for piece in self.pieces:
            for event in _LINE_END.sub(b"\n", piece.removeprefix(BOM_UTF8)).split(b"\n\n"):
                yield b"\n".join(_DATA.findall(event))


@dataclass(frozen=True)
class Tap:
    """What is known of a trace that Envoy wrote. Times are seconds since the epoch."""

    # When the request was made, if the trace tells.
    time: float | None
    # When its file was last written.
    written: float = field(compare=False)
    # Set if the file holds nothing else, and can be read again.
    own_file: Path | None = None
    # The trace shows the headers as the router left them, not as the caller sent them.
    rewritten: bool = False

    @property
    def order(self) -> tuple[float, ...]:
        return self.time or self.written, self.written


@dataclass(frozen=True)
class Captured:
    """One request, or why it could not be read."""

    source: str  # file and line, or file and trace
    request: Incoming | None = field(default=None, repr=False)  # test reports must not print prompts
    problem: str = ""
    answer: Answer = field(default=Answer(), repr=False)
    tap: Tap | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.source
