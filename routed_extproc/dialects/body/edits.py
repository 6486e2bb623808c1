"""Changes to a body that leave every other byte as it was sent.

Each function takes JSON that has been read, so it is valid and repeats no key.
"""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from routed_extproc.dialects.body.members import Member, elements_at, members_at, scalars_at

# The bytes from start to end give way to the new ones.
Edit = tuple[int, int, bytes]


def edited(body: bytes, edits: Iterable[Edit]) -> bytes:
    """Raises `ValueError` for edits that overlap."""
    view = memoryview(body)
    pieces: list[bytes | memoryview] = []
    at = 0
    for start, end, new in sorted(edits):
        if start < at:
            raise ValueError("two edits overlap")
        pieces += (view[at:start], new)
        at = end
    pieces.append(view[at:])
    return b"".join(pieces)


def set_field(text: bytes, top: Mapping[str, Member], path: Sequence[str], value: object, start: int = 0) -> Edit:
    """`top` are the members of the object at `start`. What is missing or no object on the way becomes one."""
    key, *inner = path
    if inner and (known := top.get(key)) and text.startswith(b"{", known.start):
        return set_field(text, members_at(text, known.start, known.end), inner, value, known.start)
    for name in reversed(inner):
        value = {name: value}
    if known := top.get(key):
        return known.start, known.end, msgspec.json.encode(value)
    member = msgspec.json.encode({key: value})[1:-1]
    if not top:
        at = text.index(b"{", start) + 1
        return at, at, member
    end = max(each.end for each in top.values())
    return end, end, b"," + member


def rename(text: bytes, member: Member, key: str) -> Edit:
    start, end = next(scalars_at(text, member.first, member.start))
    return start, end, msgspec.json.encode(key)


def without(children: Mapping[str | int, Member], unwanted: Iterable[str | int]) -> list[Edit]:
    """Removes some of the children of one list or object, each with one comma."""
    gone, edits = set(unwanted), []
    ordered = list(children.items())
    first_kept = next((member for name, member in ordered if name not in gone), None)
    for index, (name, member) in enumerate(ordered):
        if name in gone and first_kept and member.first < first_kept.first:
            edits.append((member.first, ordered[index + 1][1].first, b""))
        elif name in gone:
            edits.append((ordered[index - 1][1].end if index else member.first, member.end, b""))
    return edits


def children_of(text: bytes, start: int, end: int) -> Mapping[str | int, Member]:
    if text.startswith(b"[", start):
        return dict(enumerate(elements_at(text, start, end)))
    return dict(members_at(text, start, end).items())
