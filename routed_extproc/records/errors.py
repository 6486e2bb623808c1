"""What can go wrong with records."""

from routed_extproc.ground.refusals import Problem, Refusal


class RecordsError(Exception):
    """A fault that will not pass by itself. The message tells the operator the cause and the fix."""


class StoreUnavailable(Refusal):
    """The database does not answer. Callers of the API get a 503; `cause` is for the operator."""

    def __init__(self, cause: str) -> None:
        super().__init__(Problem.UNAVAILABLE, "The records database is not available. Try again shortly.")
        self.cause = cause


class RowsRefusedError(Exception):
    """The database works, but will never take these values."""
