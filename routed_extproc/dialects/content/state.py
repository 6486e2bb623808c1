"""What a request can name that a provider issued or holds."""

from enum import StrEnum

import msgspec


class IssuedKind(StrEnum):
    RESPONSE = "response"  # `previous_response_id`, a Messages thread, or a stored response named in the path
    CONVERSATION = "conversation"
    ITEM = "item"
    ENCRYPTED = "encrypted"  # reasoning or a compaction that only its issuer can open
    SIGNATURE = "signature"  # signed thinking in an open tool loop

    @property
    def held_by_server(self) -> bool:
        """The handle stands for history that is not in the request."""
        return self not in (IssuedKind.ENCRYPTED, IssuedKind.SIGNATURE)


class IssuedState(msgspec.Struct, frozen=True):
    """Something that a provider issued, which binds the request to that provider's tier."""

    kind: IssuedKind
    # Never recorded: it can be enough to fetch the conversation.
    handle: str

    def __repr__(self) -> str:
        return f"IssuedState({self.kind})"


class HeldKind(StrEnum):
    TURN = "turn"  # a container or a resumption token, which the last answer may have issued
    STORE = "store"  # a vector store, a cache or a container that was made beforehand
    ASSET = "asset"  # a file, a stored prompt, a skill

    @property
    def is_unread(self) -> bool:
        """Files count as media already, and prompts and skills are an operator's."""
        return self is not HeldKind.ASSET


class Held(msgspec.Struct, frozen=True):
    """Something that a provider keeps under an id, other than a conversation's history."""

    kind: HeldKind
    # Never recorded.
    handle: str

    def __repr__(self) -> str:
        return f"Held({self.kind})"
