"""A request's parts in batches, because a scan has a fixed cost that short messages can share.

Batches are cut by size from the start of the request, so a history that grows keeps its earlier ones.
"""

from collections.abc import Sequence
from hashlib import sha256

import msgspec

from classifiers.heuristic.normal_form import normalise
from classifiers.heuristic.pii.detector import OVERLAP
from classifiers.heuristic.scanner import SEPARATOR
from classifiers.lanes import pause
from classifiers.texts import Part, Source, Texts

# A batch ends with the part that brings it to either of these.
_BATCH_BYTES = 4096
_BATCH_PARTS = 64


class Batch(msgspec.Struct, frozen=True, gc=False):
    parts: Sequence[Part]
    # The position of its first part in the request.
    first: int
    # Stands for the digests of its parts. None if one of them has none.
    digest: bytes | None
    # How many of its first parts are near enough to hold a cue for the batch before, and the digest of those.
    opening: int
    opening_digest: bytes | None


NO_BATCH = Batch((), 0, b"", 0, b"")


def in_scanning_order(texts: Texts) -> Texts:
    """Long fields that follow the history come first, or each new message would have them scanned again."""
    moved: list[Part] = []
    others: list[Part] = []
    after_history = False
    for part in texts.parts:
        after_history |= not part.is_standing
        (moved if after_history and part.is_standing and part.size >= _BATCH_BYTES else others).append(part)
    return Texts(moved + others, texts.user_turns, texts.memory) if moved else texts


def in_batches(parts: Sequence[Part]) -> list[Batch]:
    batches: list[Batch] = []
    digests: list[bytes | None] = []
    size = opening = 0
    for end, part in enumerate(parts, 1):
        digests.append(part.digest)
        opening += size < OVERLAP
        size += part.size
        if size >= _BATCH_BYTES or len(digests) == _BATCH_PARTS or end == len(parts):
            pause()
            first = end - len(digests)
            batches.append(Batch(parts[first:end], first, _digest(digests), opening, _digest(digests[:opening])))
            digests, size, opening = [], 0, 0
    return batches


def _digest(digests: list[bytes | None]) -> bytes | None:
    return None if None in digests else sha256(b"".join(filter(None, digests))).digest()


class NormalForms(dict[Part, list[tuple[Source, bytes]]]):
    """The source and the normal form of each segment of a part, worked out once they are needed."""

    def __missing__(self, part: Part) -> list[tuple[Source, bytes]]:
        forms = self[part] = [(segment.source, normalise(segment.text)) for segment in part.segments]
        return forms

    def opening(self, batch: Batch) -> bytes:
        """The start of its text, which may hold a cue for the batch before."""
        texts = [text[:OVERLAP] for part in batch.parts[: batch.opening] for _, text in self[part]]
        return SEPARATOR.join(texts)[:OVERLAP]

    def ending(self, batch: Batch) -> bytes:
        """The end of its text, which may hold a cue for the batch after."""
        tail = b""
        for part in reversed(batch.parts):
            for _, text in reversed(self[part]):
                tail = text[-OVERLAP:] + SEPARATOR + tail if tail else text[-OVERLAP:]
                if len(tail) >= OVERLAP:
                    return tail[-OVERLAP:]
        return tail
