"""What the classifiers found. Types, confidences and positions only: never matched text."""

from decision.value import Probability, Value
from decision.vocabulary import Complexity, Entity

MOST_PLACES = 8


class Difficulty(Value, frozen=True, forbid_unknown_fields=True):
    """The learned router's one number for a prompt. No rule reads it; it is recorded for training."""

    score: float
    # The id of the weights that gave the score.
    head: str


class Place(Value, frozen=True, gc=False, forbid_unknown_fields=True):
    """Where something stands in the request."""

    # A part, such as `messages[3]`.
    where: str
    # Which of its strings, from 0, counting keys and numbers too.
    string: int
    # In that string's characters, once the request's own JSON is decoded.
    start: int
    end: int


class Findings(Value, frozen=True, forbid_unknown_fields=True):
    task: str | None = None
    complexity: Complexity | None = None
    risk_score: Probability | None = None
    # Sorted. An entity that `pii_confidence` leaves out is certain.
    pii_entities: tuple[Entity, ...] = ()
    pii_confidence: dict[Entity, Probability] = {}  # noqa: RUF012 - msgspec copies it
    inferred_data_class: str | None = None
    # Those of the operator's `detection.patterns` that matched, sorted.
    matched_patterns: tuple[str, ...] = ()
    # Entity or pattern -> where in the request it was seen, such as `messages[3]`.
    found_in: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it
    # `<classifier>:timeout|unavailable|failed`. `pii` is the heuristics' search for personal data.
    degraded: tuple[str, ...] = ()
    difficulty: Difficulty | None = None
    # Entity or pattern -> its first `MOST_PLACES` places.
    places: dict[str, tuple[Place, ...]] = {}  # noqa: RUF012 - msgspec copies it
    # The passage that gave the rules' risk score.
    risk_place: Place | None = None
