"""The closed sets of words that resources, facts and decisions share."""

from enum import StrEnum

# These two stand in for a tier's name. No tier's name can begin with an underscore.
DEFAULT_UPSTREAM = "_default"
SEVERAL_TIERS = "_several"  # one of several tiers that were sent the same request
# The gateway ends any request whose upstream is silent for this long.
LONGEST_SILENCE_SECONDS = 900
# How long a stream may take to begin, unless its tier says. Three attempts fit into the 600 s that SDKs wait.
STREAM_TIMEOUT_SECONDS = 180
# The highest `RoutingPolicy.spec.attempts`. A gateway must allow so many.
MOST_ATTEMPTS = 5


class Api(StrEnum):
    CHAT = "chat"
    COMPLETIONS = "completions"
    EMBEDDINGS = "embeddings"
    RESPONSES = "responses"
    MESSAGES = "messages"
    OTHER = "other"


class Capability(StrEnum):
    CHAT = "chat"
    TOOLS = "tools"
    JSON = "json"
    VISION = "vision"
    AUDIO = "audio"
    EMBEDDINGS = "embeddings"
    REASONING = "reasoning"


class Entity(StrEnum):
    PERSON = "PERSON"
    EMAIL = "EMAIL"
    PHONE = "PHONE"
    IBAN = "IBAN"
    NATIONAL_ID = "NATIONAL_ID"
    HEALTH = "HEALTH"
    CREDIT_CARD = "CREDIT_CARD"
    ADDRESS = "ADDRESS"
    SECRET = "SECRET"


class Complexity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Effort(StrEnum):
    """From the least to the most."""

    NONE = "none"
    MINIMAL = "minimal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


class Uninspected(StrEnum):
    """Content that a request carries and the scanners cannot read."""

    IMAGE = "image"
    AUDIO = "audio"
    VIDEO = "video"
    FILE = "file"
    TOKEN_IDS = "tokenIds"
    BODY = "body"
    UPGRADE = "upgrade"
    SERVER_HISTORY = "serverHistory"


class Jurisdiction(StrEnum):
    EU = "EU"
    US = "US"
    OTHER = "OTHER"


class OperatorControl(StrEnum):
    EU_ENTITY = "eu-entity"
    US_ENTITY = "us-entity"
    ON_PREM = "on-prem"


class Outcome(StrEnum):
    ROUTE = "ROUTE"
    PASS_THROUGH = "PASS_THROUGH"
    BLOCK = "BLOCK"


class Would(StrEnum):
    """What enforcing would have done to a request whose policy only observes."""

    SAME = "same"
    MOVE = "move"
    BLOCK = "block"

    @property
    def label(self) -> str:
        return "unchanged" if self is Would.SAME else f"would {self}"


class Stage(StrEnum):
    PERMISSION = "permission"
    VIABILITY = "viability"
    PREFERENCE = "preference"


class Reason(StrEnum):
    """Why a tier was eliminated. `engine/constraints.py` has the check and the wording of each."""

    DENY_RISK = "hardConstraints.denyIfRiskScoreAbove"
    CANDIDATES = "candidates"
    FOREIGN_STATE = "providerState"
    OPERATION = "upstream.operations"
    ALLOWED_DATA_CLASSES = "dataClass.allowedDataClasses"
    REQUIRE_JURISDICTION = "dataClass.requireJurisdiction"
    REQUIRE_DATA_RESIDENCY = "dataClass.requireDataResidency"
    FORBID_CLOUD_ACT = "dataClass.forbidCloudActExposed"
    REQUIRE_OPERATOR_CONTROL = "dataClass.requireOperatorControl"
    FORBID_CAPABILITIES = "dataClass.forbidCapabilities"
    REQUIRE_CAPABILITIES = "hardConstraints.requireCapabilities"
    API = "capabilities.api"
    NEEDS_CHAT = "capabilities.chat"
    NEEDS_TOOLS = "capabilities.tools"
    NEEDS_JSON = "capabilities.json"
    NEEDS_VISION = "capabilities.vision"
    NEEDS_AUDIO = "capabilities.audio"
    NEEDS_EMBEDDINGS = "capabilities.embeddings"
    NEEDS_REASONING = "capabilities.reasoning"
    CONTEXT_WINDOW = "capabilities.contextWindow"
    MAX_RISK = "security.maxRiskScore"
    TOOL_CALLING = "security.toolCallingAllowed"
    MAX_COST = "hardConstraints.maxCostPerRequestEUR"
    BOUND_STATE = "affinity.boundState"
    BUDGET = "budget"
    SPEND_UNKNOWN = "budget.spendUnknown"
    TRIED = "failover.tried"
    UNHEALTHY = "capacity.unhealthy"
    FULL = "capacity.full"
    QUALITY_FLOOR = "qualityFloor"


# How the path of each API's main operation ends. Under `/v1`, this is the form that `match.paths` is tried on.
API_ENDINGS = {
    Api.CHAT: "/chat/completions",
    Api.COMPLETIONS: "/completions",
    Api.EMBEDDINGS: "/embeddings",
    Api.RESPONSES: "/responses",
    Api.MESSAGES: "/messages",
}
# Where each API has its effort. A dot leads into an object.
EFFORT_FIELDS = {Api.CHAT: "reasoning_effort", Api.RESPONSES: "reasoning.effort", Api.MESSAGES: "output_config.effort"}
# The limits on output, and the APIs that define each: OpenAI's three, and what some model servers take.
OUTPUT_LIMITS: dict[str, tuple[Api, ...]] = {
    "max_tokens": (Api.CHAT, Api.COMPLETIONS, Api.MESSAGES),
    "max_completion_tokens": (Api.CHAT,),
    "max_output_tokens": (Api.RESPONSES,),
    "max_new_tokens": (),
    "n_predict": (),
}

# Among `RequestFacts.steering`, for Vertex AI.
PLACE_IN_PATH = "the path's project and location"

# The tasks that the heuristic classifier tells apart. A model's profile may name others.
TASKS = ("chat", "code", "extraction", "reasoning", "summarization", "translation")
