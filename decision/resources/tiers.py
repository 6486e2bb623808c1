"""The spec of a `ModelTier`."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from decision.resources.fields import (
    Amount,
    Count,
    Currency,
    Fraction,
    Glob,
    Model,
    Name,
    Positive,
    Timeout,
    Word,
    section,
)
from decision.resources.parameters import ParameterRules
from decision.resources.upstreams import Upstream
from decision.vocabulary import (
    LONGEST_SILENCE_SECONDS,
    STREAM_TIMEOUT_SECONDS,
    Api,
    Capability,
    Effort,
    Jurisdiction,
    OperatorControl,
)

if TYPE_CHECKING:
    ApiName = str
else:
    ApiName = Literal[tuple(api.value for api in Api if api is not Api.OTHER)]


class Cost(Model):
    input_per_million: Amount = Field(description="Price of a million input tokens.")
    output_per_million: Amount = Field(description="Price of a million output tokens.")
    cached_input_per_million: Amount | None = Field(
        default=None,
        description="Price of a million input tokens read from a cache. Without it, the cost is a bound.",
    )
    cache_write_per_million: Amount | None = Field(
        default=None,
        description="Whole price of a million tokens written to a cache. Without it, the cost is a bound.",
    )
    currency: Currency = Field(
        default="EUR", description="Any but EUR needs a rate in the profile's `costModel.fxToEUR`."
    )


class Quality(Model):
    baseline: Fraction = Field(default=0.5, description="Expected quality for a task that `byTask` does not list.")
    by_task: dict[str, Fraction] = Field(default={}, description="Expected quality by task label.")


class Latency(Model):
    p50_ms: Count = Field(default=0, description="Typical latency, which scoring weighs.")
    p95_ms: Count = Field(default=0, description="For information.")


class Sovereignty(Model):
    jurisdiction: Jurisdiction = Field(description="Where the data is processed.")
    operator_control: OperatorControl = Field(description="Who controls the operator.")
    data_residency: str = Field(default="", description="Such as `eu-de`. A class's `requireDataResidency` matches it.")
    cloud_act_exposed: bool | None = Field(
        default=None, description="Whether the US CLOUD Act reaches it. Default: true for `US` or `us-entity`."
    )
    allowed_data_classes: list[Name] = Field(default=[], description="The classes that it may receive.")


class TierSecurity(Model):
    max_risk_score: Fraction = Field(default=1.0, description="Requests with a higher injection risk do not go here.")
    tool_calling_allowed: bool = Field(default=True, description="When false, requests with tools do not go here.")


class ProviderState(Model):
    id: Glob = Field(description="The provider's id for it, or a glob of ids.")
    tenants: list[Glob] = Field(default=[], description="Globs for the tenants who may use it. Empty means all.")


class Capacity(Model):
    max_concurrent: Positive | None = Field(
        default=None, description="The tier is full at this many requests in flight."
    )


class TierParameters(ParameterRules):
    by_api: dict[ApiName, ParameterRules] = Field(
        default={}, description="A further `drop` and `rename`, for one API only."
    )

    @model_validator(mode="after")
    def _store_is_dropped_only_on_chat(self) -> Self:
        if "store" in self.drop or any("store" in rules.drop for api, rules in self.by_api.items() if api != "chat"):
            raise ValueError(
                "'store' cannot be dropped here, since Responses keeps a request that lacks it; "
                "for a provider that refuses it on chat, write byApi: {chat: {drop: [store]}}"
            )
        return self


class TierSpec(Model):
    """A model at a provider: what it can do, what it costs, and where its data goes."""

    gateway_model: Word = Field(description="The model name that is sent upstream.")
    answers_to: list[Glob] = Field(
        default=[],
        description="Globs of names that callers use for this model, such as `claude-sonnet-*`. "
        "Such a request goes to the best permitted tier that answers to it.",
    )
    provider: str = Field(default="", description="Who runs the model.")
    capabilities: list[Capability] = Field(default=[], description="What the model can do. Empty means `chat`.")
    apis: list[ApiName] = Field(
        default=[],
        description="The APIs that it is served on. Empty means these five.",
    )
    embedding_space: Word | None = Field(
        default=None, description="Tiers with interchangeable vectors share one. Default: `gatewayModel`."
    )
    context_window: Positive = Field(description="The most input plus output tokens.")
    max_output_tokens: Positive | None = Field(default=None, description="A larger limit on output is lowered to this.")
    efforts: list[Effort] | None = Field(
        default=None, description="The reasoning efforts that the model takes. `[]` means that it refuses the field."
    )
    parameters: TierParameters = section()
    cost: Cost
    quality: Quality = section()
    latency: Latency = section()
    sovereignty: Sovereignty
    security: TierSecurity = section()
    labels: dict[str, str] = Field(default={}, description="What a policy's `tierSelector` matches.")
    upstream: Upstream | None = Field(
        default=None, description="The tier's own address. Without it, `--upstream` serves."
    )
    timeout_seconds: Timeout | None = Field(
        default=None,
        description="The tier has failed if its answer has not begun by then. "
        f"Default: {STREAM_TIMEOUT_SECONDS} for a stream, {LONGEST_SILENCE_SECONDS} for a plain answer.",
    )
    capacity: Capacity = section()
    provider_state: list[ProviderState] = Field(
        default=[], description="Vector stores, files, prompts and the like that you made at the provider."
    )
