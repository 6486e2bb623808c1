"""Which tiers can read what a provider holds for a request, and whether it is the caller's to use.

To a provider, all who share our key are one customer. So an id is a tenant's only if an answer to that tenant had it,
or if the operator has declared it.
"""

from urllib.parse import unquote

from msgspec.structs import replace

from decision import globs
from decision.facts import Live
from decision.snapshot import Snapshot
from routed_extproc.dialects import Reading
from routed_extproc.dialects.content.state import Held, HeldKind
from routed_extproc.live.conversations import References, handle_key, issuer
from routed_extproc.live.store import Known

_Account = tuple[object, ...]


def ids_in_path(snapshot: Snapshot, reading: Reading) -> list[Held]:
    """The ids in the path, where a tier's listed operation has a star. There are none if it is listed exactly."""
    operation = reading.facts.operation
    listed = {each for tier in snapshot.tiers.values() if tier.upstream for each in tier.upstream.operations}
    ids: dict[str, None] = {}
    for pattern in sorted(
        each for each in listed if operation not in listed and globs.matches_segments(each, operation)
    ):
        segments = zip(*(each.split("/")[::-1] for each in (pattern, operation, reading.plain_path)), strict=False)
        # The reader has taken the ids of responses and conversations already.
        ids |= {unquote(sent): None for wanted, read, sent in segments if wanted == "*" and read != "{id}"}
    return [Held(HeldKind.ASSET, each) for each in ids]


class Ownership:
    """For one request of one tenant."""

    def __init__(self, snapshot: Snapshot, tenant: str, reading: Reading) -> None:
        self._tiers = snapshot.tiers
        self._tenant = tenant
        self._histories = [each.handle for each in reading.issued if each.kind.held_by_server]
        self._held = reading.held
        # A declared exact id tells which account holds the thing. A declared glob only permits its use.
        self._declared: dict[str, set[_Account]] = {}
        self._globs: dict[_Account, list[str]] = {}
        for tier in snapshot.tiers.values():
            for each in (each for each in tier.provider_state if globs.admits(each.tenants, tenant)):
                if "*" in each.id:
                    self._globs.setdefault(tier.account, []).append(each.id)
                else:
                    self._declared.setdefault(each.id, set()).add(tier.account)

    def awaited(self, refs: References) -> tuple[bytes, ...]:
        """The keys of ids that an answer may have issued a moment ago, so that its outcome is still on its way."""
        makes_things = any(tier.upstream and tier.upstream.operations for tier in self._tiers.values())
        keys = (*refs.responses, *((*refs.stored, *refs.held) if makes_things else refs.continued))
        declared = {handle_key(self._tenant, handle) for handle in self._declared} if keys else set()
        return tuple(key for key in keys if key not in declared)

    def applied(self, live: Live, known: Known, whole: bool, has_identities: bool) -> Live:
        """Adds ownership to the live facts. `whole` is False if the store's answer may be incomplete."""
        held = [(each.kind, self._accounts(each.handle, known)) for each in self._held]
        # Only declarations count here. The tier that issued a history is already in `bound_tier`.
        histories = [self._declared.get(handle) for handle in self._histories]
        places = [*(accounts for _, accounts in held if accounts), *filter(None, histories)]
        holders = tuple(name for name, tier in self._tiers.items() if places and all(tier.account in a for a in places))
        unread = any(kind.is_unread and not (accounts and holders) for kind, accounts in held)
        unread = unread or not (live.bound_tier or all(histories))
        foreign_at = self._foreign_at(known) if has_identities else ()
        return replace(
            live,
            holders=holders,
            partly_unknown=unread and bool(live.bound_tier or holders),
            foreign_at=foreign_at,
            conversation_unknown=live.conversation_unknown or (bool(foreign_at) and not whole),
        )

    def _accounts(self, handle: str, known: Known) -> set[_Account]:
        """The provider accounts that are known to hold the thing with this id."""
        tier = self._tiers.get(issuer(known, handle_key(self._tenant, handle)))
        return {*self._declared.get(handle, ()), *([tier.account] if tier else [])}

    def _foreign_at(self, known: Known) -> tuple[str, ...]:
        keyed = {name: tier.account for name, tier in self._tiers.items() if tier.has_key}
        open_to_it = set(keyed.values())
        for handle in (*self._histories, *(each.handle for each in self._held)):
            if not open_to_it:
                break
            unproven = [each for each in open_to_it if not globs.any_matches(self._globs.get(each, ()), handle)]
            if unproven:
                open_to_it -= set(unproven) - self._accounts(handle, known)
        return tuple(name for name, account in keyed.items() if account not in open_to_it)
