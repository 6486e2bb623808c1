"""What was learnt from the parts of earlier requests, so that the next turn costs only its new messages."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

# Of all tenants together. A part takes one to three, of about 250 bytes each.
ENTRIES = 100_000
_MOST_TENANTS = 256


class TenantMemory:
    """Keys are made of digests, and values hold no text. What failed is never put here."""

    __slots__ = ("entries",)

    def __init__(self) -> None:
        self.entries: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable) -> Any:
        if (value := self.entries.get(key)) is not None:
            self.entries.move_to_end(key)
        return value

    def put(self, key: Hashable, value: object) -> None:
        # One request can have more parts than there is room for.
        if len(self.entries) < ENTRIES:
            self.entries[key] = value


class PartMemory:
    """It lives as long as one set of detectors. Tenants share nothing, so that none can tell what another has sent."""

    def __init__(self, room: int = ENTRIES) -> None:
        self._room = room
        self._tenants: OrderedDict[str, TenantMemory] = OrderedDict()

    def of(self, tenant: str) -> TenantMemory:
        """Also makes room for the request that is about to use it."""
        if (memory := self._tenants.get(tenant)) is None:
            memory = self._tenants[tenant] = TenantMemory()
        self._tenants.move_to_end(tenant)
        if len(self._tenants) > _MOST_TENANTS:
            self._tenants.popitem(last=False)
        everyones = [each.entries for each in self._tenants.values()]
        if sum(map(len, everyones)) >= self._room:
            # The tenant that holds the most gives way, so a flood pushes out only its sender's entries.
            largest = max(everyones, key=len)
            for _ in range(max(sum(map(len, everyones)) - self._room, len(largest) // 16) + 1):
                if largest:
                    largest.popitem(last=False)
        return memory
