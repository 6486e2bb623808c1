"""The readable content of a request, as the classifiers receive it."""

from enum import StrEnum

import msgspec


class Source(StrEnum):
    """Who wrote a piece of text. Personal data counts in all of them; injection depends on the source."""

    SYSTEM = "system"  # the operator's system prompt or instructions
    USER = "user"
    ASSISTANT = "assistant"  # earlier answers and tool calls
    TOOL = "tool"  # tool output and documents
    OTHER = "other"  # tool definitions, metadata, fields that we do not know


class Segment(msgspec.Struct, frozen=True):
    """The strings of one message or top-level field that share a source, joined by newlines."""

    source: Source
    # A position such as `messages[3]`. It is recorded, so it never holds a name that the caller chose.
    where: str
    # Valid UTF-8, with the escapes of JSON (also of JSON inside strings) resolved.
    text: bytes


class Texts(msgspec.Struct, frozen=True):
    # In the order of the request.
    segments: tuple[Segment, ...] = ()
    # The turns that a person wrote (not tool results), oldest first. Each is also in `segments`.
    user_turns: tuple[bytes, ...] = ()

    @classmethod
    def of_prompt(cls, prompt: str) -> "Texts":
        text = prompt.encode(errors="replace")
        return cls((Segment(Source.USER, "messages[0]", text),), (text,))

    @property
    def size(self) -> int:
        return sum(len(segment.text) for segment in self.segments)
