"""The spec of a `RouterProfile`."""

from typing import Any, Literal

from pydantic import Field

from decision.resources.fields import Count, Currency, Model, Positive, Rate, Word, section
from decision.vocabulary import Complexity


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
    labels: Labels = section()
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

    classifier: Classifier = section()
    learned_router: LearnedRouter = section()
    cost_model: CostModel = section()
    embedder: Any = Field(default=None, description="Accepted; has no effect.")
    security: ProfileSecurity = section()
