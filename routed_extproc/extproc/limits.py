"""How much one worker takes in."""

from routed_extproc.ground.refusals import Problem, Refusal, too_large

MAX_HEADER_VALUE_BYTES = 32 * 1024

SMALL_BODY_BYTES = 1024 * 1024
SMALL_BODIES_BYTES = 32 * SMALL_BODY_BYTES
LARGE_BODIES_AT_THE_LIMIT = 2


class BodyBudget:
    """The request bodies that a worker holds at once. Small ones have their own share, which large ones cannot use."""

    def __init__(self, max_body_bytes: int) -> None:
        self._max_body_bytes = max_body_bytes
        self._free_small = SMALL_BODIES_BYTES
        self._free_large = max(LARGE_BODIES_AT_THE_LIMIT * max_body_bytes, SMALL_BODIES_BYTES)

    def take(self, size: int) -> None:
        """Raises `Refusal`, and takes nothing, if there is no room."""
        if size > self._max_body_bytes:
            raise too_large(self._max_body_bytes)
        if size > (self._free_small if size <= SMALL_BODY_BYTES else self._free_large):
            raise Refusal(
                Problem.UNAVAILABLE,
                "The router holds as many request bodies as it has room for. Try again shortly, or raise --workers.",
            )
        self._add(size, -size)

    def give_back(self, size: int) -> None:
        self._add(size, size)

    def _add(self, size: int, change: int) -> None:
        if size <= SMALL_BODY_BYTES:
            self._free_small += change
        else:
            self._free_large += change
