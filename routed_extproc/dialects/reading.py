"""What the reader hands on, and the edits that can be made to it."""

import msgspec

from classifiers.texts import Texts
from decision.document import Parameters
from decision.facts import RequestFacts
from routed_extproc.dialects.body import edits
from routed_extproc.dialects.body.edits import Edit
from routed_extproc.dialects.content.dialect import Dialect
from routed_extproc.dialects.content.state import Held, IssuedState
from routed_extproc.dialects.fitting import fitted
from routed_extproc.dialects.moving import without_reasoning
from routed_extproc.dialects.parts import Body

_UNCHANGED = Parameters()


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    facts: RequestFacts
    dialect: Dialect
    texts: Texts
    # Inflated.
    body: bytes
    # None if it is not JSON. Its text has the offsets of `body`, and most often is the same object.
    json: Body | None
    # In the order of the request, without repeats.
    issued: tuple[IssuedState, ...]
    held: tuple[Held, ...]
    # What the request goes by if it is decided for a tier. It may hold a handle.
    plain_path: str
    # It is JSON, and its `content-type` says otherwise. Read as a form, the same bytes can name another model.
    mislabelled: bool
    # It needs the capability for more than the reasoning state in its history.
    asks_for_reasoning: bool

    def __repr__(self) -> str:
        return f"Reading({self.facts!r})"

    @property
    def asks_for_stream(self) -> bool:
        return self._option("stream") is True

    @property
    def answers_out_of_sight(self) -> bool:
        """Whether what the model writes is fetched by a later request, or comes encrypted."""
        is_sealed = any(
            each.seals_answer and self.facts.operation.endswith(each.ending) for each in self.dialect.routes
        )
        return is_sealed or bool(self._option("background") or self._option("deferred"))

    def _option(self, name: str) -> object:
        document = self.json.rest.document if self.json else None
        return document.get(name) if isinstance(document, dict) else None

    def edited(self, changes: list[Edit]) -> bytes:
        return edits.edited(self.body, changes)

    def routed_to(self, model: str) -> list[Edit]:
        if not self.facts.routable:
            raise ValueError("this request's model cannot be rewritten")
        return [edits.set_field(self._json.text, self._json.members, ("model",), model)]

    def fitted(self, parameters: Parameters) -> list[Edit]:
        return [] if parameters == _UNCHANGED else fitted(self._json, parameters, self.dialect.effort_field)

    def moved_to(self, model: str, foreign: list[bool]) -> list[Edit]:
        """`foreign` says for each message or item with reasoning state, in order, whether another tier issued it."""
        has_item_ids, to_gemini = self.dialect.stores_items, "gemini" in model.lower()
        return without_reasoning(self._json, foreign, self.texts.memory, has_item_ids=has_item_ids, to_gemini=to_gemini)

    @property
    def _json(self) -> Body:
        if self.json is None:
            raise ValueError("a body that is not JSON cannot be edited")
        return self.json
