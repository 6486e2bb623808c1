"""Which memories a request refers to, what they mean for it, and what its decision adds to them."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache, partial

import msgspec

from classifiers.texts import Source, Texts
from decision import globs
from decision.facts import Facts, Live, RequestFacts
from decision.snapshot import Snapshot
from decision.vocabulary import DEFAULT_UPSTREAM
from routed_extproc.dialects import Reading
from routed_extproc.dialects.content.state import HeldKind, IssuedKind
from routed_extproc.ground.traffic import Headers
from routed_extproc.live.issuers import Found, Issuers, Keys
from routed_extproc.live.store import KEY_BYTES, LONGEST_SECONDS, OWNER_BYTES, Known, Memory, Note, union

# The first that is present names the conversation.
SESSION_HEADERS = ("x-routed-session", "x-claude-code-session-id", "session-id", "session_id", "x-session-id")
# How long a tier is remembered. Most requests have no second turn.
FIRST_TURN_SECONDS = 3600
LATER_TURN_SECONDS = 86400

_SESSION_HEADERS = frozenset(SESSION_HEADERS)
_MOST_HISTORIES = 4
_MOST_HELD = 256
# Of a long text or ciphertext, only so much of each end is hashed.
_END_BYTES = 2048
# Claude Code opens its system prompt with this line, whose checksum changes on every request.
_BILLING_LINE = b"x-anthropic-billing-header:"
_NOTHING = Memory()


class References(msgspec.Struct, frozen=True, gc=False):
    """The keys of one request. All are hashes, and all are its tenant's."""

    # The conversation that the caller identified.
    session: bytes | None = None
    # A hash of its first messages, and of its session: an agent's side calls share a session but not a history.
    thread: bytes | None = None
    # History that a provider holds: responses, which never change, and conversations, which grow.
    responses: tuple[bytes, ...] = ()
    stored: tuple[bytes, ...] = ()
    # The request also refers to provider-held history that cannot be looked up, such as single items.
    untraceable: bool = False
    # Signed or encrypted state in the request, which carries classes: the newest, and the oldest.
    sealed: tuple[bytes, ...] = ()
    # Other things that a provider holds for the request. `continued` are those that later turns add to.
    held: tuple[bytes, ...] = ()
    continued: tuple[bytes, ...] = ()

    def keys(self, request: RequestFacts) -> list[bytes]:
        """The keys to look up. A first turn has no tier to keep, so its thread is left out."""
        thread = self.thread if request.has_assistant_turn or request.server_history else None
        return [key for key in (self.session, thread, *self.responses, *self.stored, *self.sealed, *self.held) if key]


def references(tenant: str, headers: Headers, reading: Reading, secret: bytes) -> References:
    name = _session_name(headers)
    session = _key(tenant, b"session", name.encode(errors="replace")) if name else None
    opening = _opening(reading.texts)
    thread = _key(tenant, b"thread", (session or b"") + opening, secret) if opening else None
    if not (reading.issued or reading.held):
        return References(session, thread)
    held = {handle_key(tenant, each.handle): each.kind for each in reading.held[:_MOST_HELD]}
    histories = [each for each in reading.issued if each.kind in (IssuedKind.RESPONSE, IssuedKind.CONVERSATION)]
    sealed = [each.handle for each in reading.issued if not each.kind.held_by_server]
    looked_up = [(each.kind, handle_key(tenant, each.handle)) for each in histories[:_MOST_HISTORIES]]
    return References(
        session,
        thread,
        responses=tuple(key for kind, key in looked_up if kind is IssuedKind.RESPONSE),
        stored=tuple(key for kind, key in looked_up if kind is IssuedKind.CONVERSATION),
        untraceable=len(looked_up) + len(sealed) < len(reading.issued),
        sealed=tuple(dict.fromkeys(handle_key(tenant, each) for each in sealed[-1:] + sealed[:1])),
        held=tuple(held),
        continued=tuple(key for key, kind in held.items() if kind is HeldKind.TURN),
    )


def issuers_in(reading: Reading, facts: Facts, refs: References, secret: bytes) -> Issuers:
    caller = facts.caller
    choices = (facts.request.model, caller.agent, caller.policy_hint, *caller.data_class_hints, *facts.parent_classes)

    def hide(kind: bytes, text: bytes) -> bytes:
        return _key(caller.tenant, kind, _ends(text), secret)

    chosen = "\n".join(choices).encode(errors="replace")
    return Issuers(reading, Keys(partial(_key, caller.tenant), hide, refs.session, refs.thread, chosen))


def sealed_by(issuers: Issuers, refs: References, known: Known) -> Found:
    session, thread = _memory(known, refs.session), _memory(known, refs.thread)
    last_turn = (thread.tier or session.tier or None) if refs.session or not thread.moved else None
    # 0.1.0 stored no trails, but a tier under the signature itself.
    legacy_issuer = next((memory.tier for key in refs.sealed if (memory := known[key]) and memory.answered), None)
    return issuers.found(known, last_turn, legacy_issuer)


def handle_key(tenant: str, handle: str) -> bytes:
    return _key(tenant, b"handle", _ends(handle.encode(errors="replace")))


def issuer(known: Known, key: bytes) -> str:
    """The tier whose answer issued the id with this key, or "" if that is not known."""
    memory = _memory(known, key)
    # `answered` marks a signature here. Its tier is only inferred, and a caller can send any id as a signature.
    return "" if memory.answered else memory.tier


def interpret(
    refs: References, known: Known, whole: bool, sealed: Found, request: RequestFacts, snapshot: Snapshot
) -> Live:
    """Builds the conversation's part of the live facts. `whole` is False if the store's answer may be incomplete."""
    session, thread = _memory(known, refs.session), _memory(known, refs.thread)
    classes = session.classes
    previous = thread.tier or session.tier or None
    bound = sealed.compacted_by
    for key in (*refs.responses, *refs.stored, *refs.sealed, *refs.held):
        classes = union(classes, _memory(known, key).classes)
    if refs.untraceable or refs.responses or refs.stored:
        # A guess is good enough to continue a conversation, but not to read or delete one.
        bound = _holder(refs, known, _NOTHING if request.beyond_inference else session, previous, snapshot)
    if bound == DEFAULT_UPSTREAM and _is_alias(snapshot, request.model):
        bound = None
    classes, shown_maskable = _recalled(classes)
    return Live(
        previous_tier=previous if request.has_assistant_turn or request.server_history else None,
        bound_tier=bound,
        unknown_signature=sealed.some_unknown and bound is None,
        reasoning=sealed.reasoning,
        conversation_classes=classes,
        shown_maskable=shown_maskable,
        conversation_unknown=not whole and bool(refs.session or request.server_history),
    )


def to_remember(classes: tuple[str, ...], maskable: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    """A class that only maskable matches apply is stored once for each kind of match, as in `personal:EMAIL`.

    Stores only add. So the bare name, once there, says for good that the class cannot be masked.
    """
    words = {f"{name}:{mark}" for name in classes for mark in maskable.get(name, ())}
    return tuple(sorted(words.union(name for name in classes if not maskable.get(name))))


def _recalled(words: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """The reverse of `to_remember`."""
    names, maskable = words, dict[str, tuple[str, ...]]()
    if marked := [word.split(":", 1) for word in words if ":" in word]:
        names = tuple(sorted({word.partition(":")[0] for word in words}))
        for name, mark in marked:
            if name not in words:
                maskable[name] = (*maskable.get(name, ()), mark)
    return names, maskable


def class_notes(refs: References, found: tuple[str, ...]) -> list[Note]:
    """The notes for a request that is not forwarded. Its conversation still counts as having held the data."""
    return [Note(refs.session, LONGEST_SECONDS, classes=found, lasting=True)] if refs.session and found else []


def turn_notes(
    refs: References, live: Live, turn: Note, leads: bool, found: tuple[str, ...], applied: tuple[str, ...]
) -> list[Note]:
    """The notes for a forwarded request. `turn` has its tier and time. With `leads`, the session keeps that tier."""
    tier, stamp = turn.tier, turn.stamp
    notes = [Note(refs.thread, turn.seconds, tier, (), stamp)] if refs.thread else []
    if refs.session and (leads or found):
        notes.append(Note(refs.session, LATER_TURN_SECONDS, tier if leads else "", found, stamp, lasting=True))
    if applied:
        notes += [Note(key, LONGEST_SECONDS, classes=applied, lasting=True) for key in (*refs.stored, *refs.continued)]
    if found and (live.bound_tier or live.reasoning):
        notes += [Note(key, LONGEST_SECONDS, classes=found) for key in refs.sealed]
    return notes


def _memory(known: Known, key: bytes | None) -> Memory:
    return known.get(key or b"") or _NOTHING


def _holder(refs: References, known: Known, session: Memory, previous: str | None, snapshot: Snapshot) -> str | None:
    """The tier that holds the request's history. None makes the engine treat that history as uninspected."""
    tiers = [issuer(known, key) for key in (*refs.responses, *refs.stored)]
    if len(set(tiers)) > 1:
        return None
    if tiers and tiers[0] and not refs.untraceable:
        return tiers[0]
    if not tiers:
        likely = previous
    elif refs.responses and not refs.stored and not session.answered:
        likely = tiers[0] or session.tier  # the last turn's outcome is late or lost
    else:
        likely = tiers[0]
    return likely if likely and _stands_alone(snapshot, likely) else None


def _stands_alone(snapshot: Snapshot, name: str) -> bool:
    """Whether no other tier shares this tier's host, and it is not behind the default gateway.

    Only then is a wrong guess harmless: the tier has the history already, or has no way to fetch it.
    """
    tier = snapshot.tiers.get(name)
    if tier is None or tier.upstream is None:
        return False
    host = _host(tier.upstream.url)
    return sum(1 for each in snapshot.tiers.values() if each.upstream and _host(each.upstream.url) == host) == 1


def _host(url: str) -> str:
    return url.partition("://")[2].partition("/")[0].lower()


def _is_alias(snapshot: Snapshot, model: str) -> bool:
    return any(globs.any_matches(policy.scope.model_aliases, model) for policy in snapshot.policies)


def _session_name(headers: Headers) -> str:
    sent = [header for header in headers if header[0] in _SESSION_HEADERS and header[1].strip(", \t")]
    if not sent:
        return ""
    _, value = min(sent, key=lambda header: SESSION_HEADERS.index(header[0]))
    # Proxies join repeats with commas.
    return value.strip(", \t").partition(",")[0].strip()


def _opening(texts: Texts) -> bytes:
    if not texts.user_turns:
        return b""
    for system in texts.written_by(Source.SYSTEM):
        if text := system.partition(b"\n")[2] if system.startswith(_BILLING_LINE) else system:
            return _ends(text) + _ends(texts.user_turns[0])
    return _ends(texts.user_turns[0])


def _ends(text: bytes) -> bytes:
    return b"%d:%b" % (len(text), text if len(text) <= 2 * _END_BYTES else text[:_END_BYTES] + text[-_END_BYTES:])


def _key(tenant: str, kind: bytes, value: bytes, secret: bytes = b"") -> bytes:
    """Only a hash of prompt text takes a secret. Other keys take none, so that rotating it forgets no data class."""
    digest = _tenant_digest(tenant)
    hashed = hashlib.blake2b(value, digest_size=KEY_BYTES - OWNER_BYTES, key=secret, salt=digest, person=kind)
    return digest[:OWNER_BYTES] + hashed.digest()


@lru_cache(maxsize=1024)
def _tenant_digest(tenant: str) -> bytes:
    return hashlib.blake2b(tenant.encode(), digest_size=16).digest()
