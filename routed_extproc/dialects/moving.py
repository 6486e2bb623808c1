"""The edits that take other tiers' reasoning out of a history.

They depend on nothing but each message's bytes and the target, so every turn sends the same bytes for its history.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

from classifiers.lanes import pause
from classifiers.memory import TenantMemory
from routed_extproc.dialects.body.edits import Edit, children_of, without
from routed_extproc.dialects.body.members import Member, elements_at
from routed_extproc.dialects.body.parsing import Json, load
from routed_extproc.dialects.content.reasoning import IN_ID, NO_SIGNATURE, WRAPPERS, Place, pieces_in, signed_ids
from routed_extproc.dialects.parts import Body, BodyPart

# To unsign is to cut a signature off an id. To waive is to put `NO_SIGNATURE` in its place.
_Change = Literal["remove", "unsign", "waive"]
_Changes = dict[Place, _Change]

_GEMINIS_OWN = ("extra_content", "google", "thought_signature")
_SPOKEN = ("tool_calls", "function_call", "audio", "refusal")
_SIGNATURE_IN_ID = re.compile(IN_ID.encode() + rb'.*(?="$)', re.S)


class _Plan(NamedTuple):
    """For one message. It holds no text of it."""

    goes: bool = False
    # Counted from the message's first byte.
    edits: tuple[Edit, ...] = ()


def without_reasoning(
    body: Body, foreign: Sequence[bool], memory: TenantMemory, *, has_item_ids: bool, to_gemini: bool
) -> list[Edit]:
    """`foreign` says for each message or item with reasoning, in order, whether that must go."""
    assert body.history_at is not None
    elements = elements_at(body.text, body.history_at.start, body.history_at.end)
    edits: list[Edit] = []
    gone: set[str | int] = set()
    for index in _affected(body.history, iter(foreign)):
        pause()
        part, at = body.history[index], elements[index]
        work = partial(_plan, body.text, at, part.facts.is_assistants, has_item_ids, to_gemini)
        plan = memory.recall((part.digest, "moved", to_gemini), work, lambda found: 1 + len(found.edits))
        if plan.goes:
            gone.add(index)
        edits += [(at.start + start, at.start + end, new) for start, end, new in plan.edits]
    return edits + (without(dict(enumerate(elements)), gone) if gone else [])


def _affected(history: Sequence[BodyPart], foreign: Iterator[bool]) -> Iterator[int]:
    """The parts with foreign reasoning, the items that came with it, and the results of their calls."""
    is_foreign = False
    for is_answer, group in groupby(enumerate(history), lambda each: each[1].facts.is_assistants):
        pause()
        if not is_answer:
            yield from (index for index, _ in group if is_foreign)
            continue
        parts = list(group)
        verdicts = {index: next(foreign, False) for index, part in parts if part.facts.reasoning}
        # Items before an answer's first reasoning came with it too.
        is_foreign = next(iter(verdicts.values()), False)
        for index, _ in parts:
            if is_foreign := verdicts.get(index, is_foreign):
                yield index


def _plan(body: bytes, at: Member, is_answer: bool, has_item_ids: bool, to_gemini: bool) -> _Plan:
    if not is_answer and body.find(IN_ID.encode(), at.start, at.end) < 0:
        return _Plan()
    message = load(text := body[at.start : at.end])
    changes: _Changes = {piece.place: "unsign" for piece in signed_ids(message)}
    for place, _ in pieces_in(message) if is_answer else ():
        # Gemini refuses a call that has no signature at all.
        changes[place] = "waive" if to_gemini and place[-3:] == _GEMINIS_OWN and place[3:] else "remove"
    if is_answer and has_item_ids and "id" in message:
        changes |= _without_id(message)
    if changes.get(()) == "remove" or (changes and "role" in message and _says_nothing(message, changes)):
        return _Plan(goes=True)
    return _Plan(edits=tuple(_edits(text, Member(0, 0, len(text)), message, changes)))


def _without_id(item: dict[str, Json]) -> _Changes:
    """An item's id points at the reasoning that it came with."""
    if "role" in item or "call_id" in item:
        return {("id",): "remove"}
    # A call of the provider's own tool is not valid without its id. The caller's approval quotes that of a request.
    return {} if item.get("type") in ("compaction", "agent_message", "mcp_approval_request") else {(): "remove"}


def _says_nothing(message: dict[str, Json], changes: _Changes) -> bool:
    content = message.get("content")
    blocks = enumerate(content) if type(content) is list else [(None, content)]
    left = [
        each for index, each in blocks if changes.get(("content",) if index is None else ("content", index)) != "remove"
    ]
    return all(map(_is_blank, left)) and not any(message.get(field) for field in _SPOKEN)


def _is_blank(block: Json) -> bool:
    text = block.get("text") if type(block) is dict and block.get("type") == "text" else block
    return not (text.strip() if type(text) is str else text)


def _edits(text: bytes, at: Member, value: Json, changes: _Changes) -> list[Edit]:
    """The places of `changes` are counted from `value`, which lies at `at`."""
    children, edits = children_of(text, at.start, at.end), []
    gone: set[str | int] = set()
    for step, inner in _by_first_step(changes).items():
        pause()
        child = children[step]
        if _goes(step, value[step], inner):
            gone.add(step)
        elif () not in inner:
            edits += _edits(text, child, value[step], inner)
        elif inner[()] == "waive":
            edits.append((child.start, child.end, f'"{NO_SIGNATURE}"'.encode()))
        elif found := _SIGNATURE_IN_ID.search(text, child.start, child.end):
            edits.append((*found.span(), b""))
    return edits + without(children, gone)


def _goes(step: str | int, value: Json, changes: _Changes) -> bool:
    """It is to be removed, or it is a wrapper or a list of blocks with nothing left in it."""
    if () in changes or not (step in WRAPPERS or step == "content"):
        return changes.get(()) == "remove"
    inner = _by_first_step(changes)
    members = value.items() if type(value) is dict else enumerate(value)
    return all(_goes(key, each, inner[key]) if key in inner else not each for key, each in members)


def _by_first_step(changes: _Changes) -> dict[str | int, _Changes]:
    grouped: dict[str | int, _Changes] = {}
    for place, change in changes.items():
        grouped.setdefault(place[0], {})[place[1:]] = change
    return grouped
