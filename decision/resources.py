"""The four resources, as users write them."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from decision.value import camel
from decision.vocabulary import Capability, Complexity, Effort, Entity, Jurisdiction, OperatorControl

API_VERSION = "routed.io/v1alpha1"


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _no_decimal_point(value: object) -> object:
    # Read as a decimal, `128.000` would silently be 128.
    if isinstance(value, float) or (isinstance(value, str) and "." in value):
        raise ValueError("must be a whole number, written without a point or separators")
    return _not_a_boolean(value)


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not url.isascii():
        raise ValueError("must be an http:// or https:// address, such as https://api.example.com/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must not hold credentials, a query or a fragment; keys belong in apiKeyEnv")
    return url.rstrip("/")


def _word(text: str) -> str:
    if not text or text != text.strip() or not text.isprintable():
        raise ValueError("must not be empty, start or end with a space, or hold invisible characters")
    return text


def _list_item(text: str) -> str:
    if "," in text:
        raise ValueError("must be one value without a comma; write each as its own list item")
    return text


_NUMBER = BeforeValidator(_not_a_boolean)
_WHOLE = BeforeValidator(_no_decimal_point)
Fraction = Annotated[float, Field(ge=0, le=1), _NUMBER]
Amount = Annotated[float, Field(ge=0, le=1_000_000), _NUMBER]
Rate = Annotated[float, Field(gt=0, le=1_000_000), _NUMBER]
Integer = Annotated[int, Field(ge=-(2**31), lt=2**31), _WHOLE]
Count = Annotated[int, Field(ge=0, lt=2**31), _WHOLE]
Positive = Annotated[int, Field(ge=1, lt=2**31), _WHOLE]
# Names travel in headers and in Envoy's configuration.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=253)]
Word = Annotated[str, AfterValidator(_word)]
Item = Annotated[Word, AfterValidator(_list_item)]
Currency = Annotated[str, Field(pattern=r"^[A-Z]{3}$")]
ApiName = Literal["chat", "completions", "embeddings", "responses", "messages"]
Mode = Literal["cost-first-with-quality-floor", "quality-first", "balanced", "latency-first"]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=camel, allow_inf_nan=False, defer_build=True)


class Cost(Model):
    input_per_million: Amount = Field(description="Price of a million input tokens.")
    output_per_million: Amount = Field(description="Price of a million output tokens.")
    currency: Currency = Field(
        default="EUR", description="Any but EUR needs a rate in the profile's `costModel.fxToEUR`."
    )


class Quality(Model):
    baseline: Fraction = Field(default=0.5, description="Expected quality for a task that `byTask` does not list.")
    by_task: dict[str, Fraction] = Field(default={}, description="Expected quality by task label.")


class Latency(Model):
    p50_ms: Count = Field(default=0, description="Typical latency, which scoring weighs.")
    p95_ms: Count = Field(default=0, description="Informative.")


class Sovereignty(Model):
    jurisdiction: Jurisdiction = Field(description="Where the data is processed.")
    operator_control: OperatorControl = Field(description="Who controls the operator.")
    data_residency: str = Field(default="", description="Informative, such as `eu-de`.")
    cloud_act_exposed: bool | None = Field(default=None, description="Default: true for `US` or `us-entity`.")
    allowed_data_classes: list[Name] = Field(default=[], description="The classes that this tier may receive.")


class TierSecurity(Model):
    max_risk_score: Fraction = Field(default=1.0, description="Requests with a higher injection risk do not go here.")
    tool_calling_allowed: bool = Field(default=True, description="When false, requests with tools do not go here.")


class Upstream(Model):
    url: Annotated[Word, Field(pattern=r"^\S+$"), AfterValidator(_base_url)] = Field(
        description="The base URL, as you would give it to an SDK."
    )
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = Field(
        default=None, description="The environment variable that holds the provider's key."
    )


class Capacity(Model):
    max_concurrent: Positive | None = Field(
        default=None, description="The tier is full at this many requests in flight."
    )


class TierSpec(Model):
    """A model at a provider: what it can do, what it costs, and where its data goes."""

    gateway_model: Word = Field(description="The model name that is sent upstream.")
    provider: str = Field(default="", description="Who runs the model.")
    capabilities: list[Capability] = Field(default=[], description="What the model can do. Empty means `chat`.")
    apis: list[ApiName] = Field(default=[], description="The APIs that it is served on. Empty means all.")
    embedding_space: Word | None = Field(
        default=None, description="Tiers with interchangeable vectors share one. Default: `gatewayModel`."
    )
    context_window: Positive = Field(description="The most input plus output tokens.")
    cost: Cost
    quality: Quality = Field(default_factory=Quality)
    latency: Latency = Field(default_factory=Latency)
    sovereignty: Sovereignty
    security: TierSecurity = Field(default_factory=TierSecurity)
    labels: dict[str, str] = Field(default={}, description="What a policy's `tierSelector` matches.")
    upstream: Upstream | None = Field(
        default=None, description="The tier's own address. Without it, `--upstream` serves."
    )
    capacity: Capacity = Field(default_factory=Capacity)


class Detection(Model):
    header_values: list[Item] = Field(
        default=[],
        description="`X-Routed-Data-Class` values that declare this class, besides its name. Any letter case.",
    )
    pii_entities: list[Entity] = Field(default=[], description="Entities whose detection applies this class.")
    patterns: list[str] = Field(default=[], description="RE2 patterns whose match applies this class.")
    min_confidence: Fraction = Field(default=0.7, description="Less confident detections are ignored.")


class ClassConstraints(Model):
    require_jurisdiction: list[Jurisdiction] = Field(default=[], description="The tier must be in one of these.")
    forbid_cloud_act_exposed: bool = Field(
        default=False, description="The tier must not be exposed to the US CLOUD Act."
    )
    require_operator_control: list[OperatorControl] = Field(
        default=[], description="The tier's operator must be one of these."
    )
    forbid_capabilities: list[Capability] = Field(default=[], description="The tier must offer none of these.")
    max_retention_days: Count | None = Field(default=None, description="Informative.")


class DataClassSpec(Model):
    """A kind of data: how it is recognised, and where it may go."""

    rank: Integer = Field(description="The highest rank is reported. Every class that applies is enforced.")
    description: str = Field(default="", description="Informative.")
    detection: Detection = Field(default_factory=Detection)
    constraints: ClassConstraints = Field(default_factory=ClassConstraints)


class Match(Model):
    tenants: list[Item] = Field(default=[], description="Globs: `*`, `prefix*`, `*suffix` or exact. Empty matches all.")
    agents: list[Item] = Field(default=[], description="Globs. Empty matches all.")
    paths: list[Item] = Field(default=[], description="Globs, such as `/v1/chat/completions`. Empty matches all.")
    model_aliases: list[Item] = Field(
        default=[], description="Globs for the model names that are routed. Empty matches none."
    )


class TierSelector(Model):
    match_labels: dict[str, str] = Field(default={}, description="Tiers whose `spec.labels` hold all of these.")


class Candidates(Model):
    tier_selector: TierSelector | None = None
    include: list[Name] = Field(default=[], description="Tiers added to the selector's. With neither, every tier.")
    exclude: list[Name] = Field(default=[], description="Tiers taken out.")


class HardConstraints(Model):
    respect_data_class: bool = Field(
        default=True, description="When false, data classes are reported but not enforced."
    )
    minimum_data_class: Name | None = Field(default=None, description="A class that applies to every request.")
    max_cost_per_request_eur: Amount | None = Field(
        default=None, description="Tiers with a higher estimate are eliminated."
    )
    require_capabilities: list[Capability] = Field(default=[], description="The tier must offer all of these.")
    deny_if_risk_score_above: Fraction | None = Field(default=None, description="A higher injection risk is blocked.")
    named_models: Literal["enforce", "passThrough"] = Field(
        default="enforce", description="`passThrough` forwards requests that name a model without any check."
    )
    uninspected: Literal["restrict", "allow"] = Field(
        default="restrict", description="`allow` treats images, audio and files as holding no detectable class."
    )


class Weights(Model):
    cost: Amount = Field(description="Weight of a low cost.")
    quality: Amount = Field(description="Weight of a high quality.")
    latency: Amount = Field(description="Weight of a low latency.")


class Objective(Model):
    mode: Mode = Field(default="cost-first-with-quality-floor", description="Sets the weights.")
    quality_floor: Fraction | None = Field(default=None, description="Tiers below it are passed over, unless all are.")
    weights: Weights | None = Field(default=None, description="Overrides the mode; scaled to sum to 1.")
    exploration: Literal["none", "thompson"] = Field(
        default="none", description="`thompson` ranks on draws from observed latency, cost and success."
    )


class LearnedRouterUse(Model):
    enabled: bool = Field(default=False, description="Let the profile's learned router refine predicted quality.")
    profile: Name | None = Field(default=None, description="Must be the profile that serves.")
    min_confidence: Fraction = Field(default=0.6, description="Less confident predictions are ignored.")


class ReasoningBudget(Model):
    enabled: bool = Field(
        default=False, description="Set a reasoning effort when the tier offers one and the caller set none."
    )
    map: dict[Complexity, Effort] = Field(default={}, description="Effort by complexity.")


class FallbackDecision(Model):
    tier: Name | None = Field(default=None, description="Tried when classification fails or no candidate survives.")


class PolicySpec(Model):
    """For some callers: which tiers compete, under which limits, and how the best is chosen."""

    priority: Integer = Field(
        default=0, description="The first matching policy wins: by priority, then namespace and name."
    )
    match: Match = Field(default_factory=Match)
    candidates: Candidates = Field(default_factory=Candidates)
    hard_constraints: HardConstraints = Field(default_factory=HardConstraints)
    objective: Objective = Field(default_factory=Objective)
    learned_router: LearnedRouterUse = Field(default_factory=LearnedRouterUse)
    reasoning_budget: ReasoningBudget = Field(default_factory=ReasoningBudget)
    fallback_decision: FallbackDecision = Field(default_factory=FallbackDecision)
    explain: bool = Field(default=True, description="Return the decision in `X-Routed-Decision`.")
    overridable: bool = Field(default=False, description="Callers in its scope may choose it with `X-Routed-Policy`.")
    affinity: bool = Field(default=True, description="A conversation keeps its tier while that tier survives.")


class Labels(Model):
    task: list[Word] = Field(default=[], description="The columns of the model's task output.")
    complexity: list[Complexity] = Field(default=[], description="The columns of its complexity output.")
    sensitivity: list[Word] = Field(default=[], description="The columns of its sensitivity output: data class names.")


class Classifier(Model):
    type: Literal["heuristic", "onnx", "http", "stub"] | None = Field(
        default=None, description="Default: `onnx` when `uri` is set, else `heuristic`."
    )
    uri: Word | None = Field(default=None, description="The model file, or the HTTP classifier's address.")
    tokenizer_uri: Word | None = Field(default=None, description="The model's tokenizer.")
    labels: Labels = Field(default_factory=Labels)
    timeout_ms: Positive = Field(default=25, description="The model's or the service's deadline.")


class LearnedRouter(Model):
    type: Word = Field(default="onnx", description="The model's format.")
    uri: Word | None = Field(default=None, description="The model file.")
    calibration: dict[str, float] = Field(default={}, description="Parameters that map its output to a probability.")


class CostModel(Model):
    fx_to_eur: dict[Currency, Rate] = Field(default={}, description="Euros per unit of each currency.")
    default_output_tokens: Count = Field(default=256, description="Assumed when a request sets no limit.")


class ProfileSecurity(Model):
    pii_detector: Any = Field(default=None, description="Accepted; has no effect.")
    injection_detector: Any = Field(default=None, description="Accepted; has no effect.")


class ProfileSpec(Model):
    """How requests are classified and costs are estimated. `default` serves, else the first by name."""

    classifier: Classifier = Field(default_factory=Classifier)
    learned_router: LearnedRouter = Field(default_factory=LearnedRouter)
    cost_model: CostModel = Field(default_factory=CostModel)
    embedder: Any = Field(default=None, description="Accepted; has no effect.")
    security: ProfileSecurity = Field(default_factory=ProfileSecurity)


class Metadata(Model):
    name: Name
    namespace: Name = "default"
    # What Kubernetes adds. It is listed so that a misplaced or misspelt field is still an error.
    labels: Any = None
    annotations: Any = None
    uid: Any = None
    resource_version: Any = None
    generation: Any = None
    generate_name: Any = None
    self_link: Any = None
    creation_timestamp: Any = None
    deletion_timestamp: Any = None
    deletion_grace_period_seconds: Any = None
    owner_references: Any = None
    finalizers: Any = None
    managed_fields: Any = None


class Resource(Model):
    api_version: Literal["routed.io/v1alpha1"]
    kind: str
    metadata: Metadata
    status: Any = None


class ModelTier(Resource):
    spec: TierSpec


class DataClass(Resource):
    spec: DataClassSpec


class RoutingPolicy(Resource):
    spec: PolicySpec


class RouterProfile(Resource):
    spec: ProfileSpec


# These may lie among the resources. `routedctl test` and `prove` read them, and the compiler passes them over.
TEST_KIND, CLAIM_KIND = "RoutingTest", "RoutingClaim"
KINDS: dict[str, type[Resource]] = {
    kind.__name__: kind for kind in (ModelTier, DataClass, RoutingPolicy, RouterProfile)
}
