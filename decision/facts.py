"""What is known about a request. With a snapshot and findings, this is all that a decision reads."""

from typing import Annotated

import msgspec

from decision.value import Probability, Value
from decision.vocabulary import DEFAULT_UPSTREAM, Api, Capability, Effort, Uninspected


class RequestFacts(Value, frozen=True, forbid_unknown_fields=True):
    """What the reader learned from the path and the body. Never holds prompt text."""

    api: Api
    # The forms that `match.paths` is tried on: canonical first, then its parent, then the normalised path.
    paths: tuple[str, ...]
    model: str = ""
    # False when the model cannot be rewritten: it is named in the path, or the API is not one that we know.
    routable: bool = True
    # Other models that the body names, such as `fallbacks`.
    further_models: tuple[str, ...] = ()
    # In `Capability` order. Text generation needs `chat`, embeddings need `embeddings`.
    needs: tuple[Capability, ...] = ()
    input_tokens: int = 0
    # For a batch of inputs: the longest. Each gets the context window to itself.
    longest_input_tokens: int | None = None
    # None: the caller set no limit, so the profile's default stands in.
    output_tokens: int | None = None
    choices: int = 1
    uninspected: tuple[Uninspected, ...] = ()
    # The caller chose a reasoning effort (even none), or the request has no place for one.
    reasoning_fixed: bool = False
    has_assistant_turn: bool = False
    # The model will read content that a provider holds, such as `previous_response_id`, a container or a vector store.
    server_history: bool = False
    # No body and no upgrade: only its headers and query can hold data.
    bodiless: bool = False
    # The method and the plain path, such as `POST /v1/messages`.
    operation: str = ""
    # The operation is no call of a model: it lists, stores or deletes something, or we do not know it.
    beyond_inference: bool = False
    # The further models are looked up by the upstream that takes the request, wherever else they are declared.
    further_at_upstream: bool = False
    # Fields and headers that tell a gateway or a provider to send the request elsewhere, such as `api_base`.
    steering: tuple[str, ...] = ()
    # It asks how many tokens a prompt has, and runs no model.
    counts_tokens: bool = False
    # The input that one context window must hold, estimated more closely than the counts above, which set the price.
    window_tokens: int | None = None
    # Of the API's field for an effort and the parameters that a tier drops or renames, those that the body has. Sorted.
    parameters: tuple[str, ...] = ()
    # The caller's own, if it is a word that we know.
    effort: Effort | None = None


class Caller(Value, frozen=True, forbid_unknown_fields=True):
    """Who asks, and the hints that they sent."""

    tenant: str = ""
    agent: str = ""
    # Lower-cased `X-Routed-Data-Class` values.
    data_class_hints: tuple[str, ...] = ()
    policy_hint: str = ""
    dry_run: bool = False
    ignored_headers: tuple[str, ...] = ()


class Draw(Value, frozen=True, forbid_unknown_fields=True):
    """One sample from what has been observed of a tier."""

    latency_ms: float
    cost_factor: float  # actual cost over estimated cost
    success: float


class Stretch(Value, frozen=True, forbid_unknown_fields=True):
    """Consecutive messages or items with reasoning state of one issuer."""

    messages: int
    # None: it is not known.
    issuer: str | None = None

    def is_foreign_to(self, tier: str | None) -> bool:
        """None is the default upstream."""
        return self.issuer not in (None, tier or DEFAULT_UPSTREAM)


class Reasoning(Value, frozen=True, forbid_unknown_fields=True):
    """The reasoning state in a request's history. A tier is sent none that another issued."""

    # Oldest first.
    stretches: tuple[Stretch, ...]
    # The request needs the capability even without that state.
    asked_for: bool = True
    # Its tool loop is over, and the next answer does not build on it.
    closed: bool = False


class Live(Value, frozen=True, forbid_unknown_fields=True):
    """The state of tiers and of the conversation when the request came. With no signal, a tier is available."""

    unhealthy: tuple[str, ...] = ()
    full: tuple[str, ...] = ()
    # The tier that served the conversation's last turn.
    previous_tier: str | None = None
    # The tier that holds the request's history, or issued its compaction. In old records also that of its reasoning.
    bound_tier: str | None = None
    # The request carries a signature whose issuer is not known.
    unknown_signature: bool = False
    conversation_classes: tuple[str, ...] = ()
    # The conversation is identified, but its classes could not be looked up.
    conversation_unknown: bool = False
    draws: dict[str, Draw] = {}  # noqa: RUF012 - msgspec copies it
    # The tiers that can read the containers, stores and files that the request names, as far as those are known.
    holders: tuple[str, ...] = ()
    # Some of the content that a provider holds for the request is of unknown origin, although the rest binds it.
    partly_unknown: bool = False
    # The tiers whose key would open state that the request names, and that is not known to be its tenant's.
    foreign_at: tuple[str, ...] = ()
    reasoning: Reasoning | None = None
    # Unhealthy tiers that still get a request which no other tier can take, since it may well succeed there.
    last_resort: tuple[str, ...] = ()
    # Those of `conversation_classes` that only maskable matches ever applied, with the `mark` of each kind of match.
    shown_maskable: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 - msgspec copies it

    @property
    def reasoning_tier(self) -> str | None:
        """The issuer of the reasoning that the next answer builds on. The conversation stays there if it can."""
        state = self.reasoning
        return state.stretches[-1].issuer if state and state.stretches and not state.closed else None


NO_SIGNALS = Live()


class Prediction(Value, frozen=True, forbid_unknown_fields=True):
    """The learned router's estimate for one tier."""

    quality: Probability
    confidence: Probability = 1.0


class Freshness(Value, frozen=True, forbid_unknown_fields=True):
    """The age of a published snapshot."""

    revision: int
    age_seconds: int
    degraded: bool


class Failover(Value, frozen=True, forbid_unknown_fields=True):
    """The earlier attempts of a request, each of which failed before its answer began."""

    # Their tiers, in order. `DEFAULT_UPSTREAM` stands for an attempt that had none.
    tried: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    # The id of the first one's decision. Empty offline.
    first: str = ""
    # Their policy only observes, and enforcing would have moved or blocked one of them.
    would_differ: bool = False

    @property
    def attempt(self) -> int:
        """The number of the attempt that follows them."""
        return len(self.tried) + 1


class Spent(Value, frozen=True, forbid_unknown_fields=True):
    day_eur: Annotated[float, msgspec.Meta(ge=0, le=1e12)] = 0.0
    month_eur: Annotated[float, msgspec.Meta(ge=0, le=1e12)] = 0.0


class Spend(Value, frozen=True, forbid_unknown_fields=True):
    """What the caller has spent so far under any policy, with what is reserved for its requests in flight."""

    # Today in UTC, such as `2026-12-31`.
    day: str | None = None
    tenant: Spent = Spent()
    agent: Spent = Spent()
    # It could not be looked up, or nothing could be reserved.
    unknown: bool = False


class Masking(Value, frozen=True, forbid_unknown_fields=True):
    """What came of trying to mask the classes that `engine.liftable` names out of this very request."""

    # By class that can be masked out: how many places are replaced, by entity or `PATTERN`. Empty if it has no match.
    counts: dict[str, dict[str, int]] = {}  # noqa: RUF012 - msgspec copies it
    # By class that cannot: why, such as `a match lies in a signed block`. Never holds prompt text.
    obstacles: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it


class Facts(Value, frozen=True, forbid_unknown_fields=True):
    request: RequestFacts
    caller: Caller = Caller()
    live: Live | None = None
    # The classes of a verified parent decision.
    parent_classes: tuple[str, ...] = ()
    # The call was delegated, but its token failed verification.
    parent_unknown: bool = False
    predictions: dict[str, Prediction] = {}  # noqa: RUF012 - msgspec copies it
    snapshot: Freshness | None = None
    # A model that no tier declares has nowhere to go.
    no_default_upstream: bool = False
    failover: Failover | None = None
    # By tier: what its model is known to take, where the tier does not say and an effort is in question.
    known_efforts: dict[str, tuple[Effort, ...]] = {}  # noqa: RUF012 - msgspec copies it
    # Looked up only where a budget applies. None counts as nothing spent.
    spend: Spend | None = None
    # None unless a class is liftable and the gateway can restore an answer.
    masking: Masking | None = None
