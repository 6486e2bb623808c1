"""A router's model file, loaded and checked."""

from collections.abc import Iterable

import numpy as np

from classifiers.learned.calibration import Calibration
from classifiers.learned.difficulty import DifficultyHead
from classifiers.learned.features import Layout, Prompt
from classifiers.onnx.loading import Floats, Model, probability
from decision.facts import Prediction
from decision.snapshot import Snapshot, Tier

ROLE = "the learned router's model"


class Predictor:
    def __init__(self, model: Model, snapshot: Snapshot, calibration: Calibration) -> None:
        """Raises `SetupError`."""
        self._model = model
        self._calibration = calibration
        self._outputs = ["quality", *(["confidence"] if "confidence" in model.outputs else [])]
        try:
            self.layout = Layout.from_metadata(model.metadata, snapshot.profile.classifier.task_labels)
            self.head = DifficultyHead.from_metadata(model.metadata)
        except ValueError as error:
            raise model.fault(f"has metadata that cannot be used: {error}") from None
        self._check_input()
        self._check_outputs(snapshot.tiers.values())

    def predict(self, prompt: Prompt, tiers: Iterable[Tier]) -> dict[str, Prediction]:
        """Leaves out the tiers that the model does not know."""
        return {tier.name: self._predict(prompt, tier) for tier in tiers if self.layout.knows(tier.name)}

    def _predict(self, prompt: Prompt, tier: Tier) -> Prediction:
        result = self._run(prompt, tier)
        confidence = probability(result["confidence"]) if "confidence" in result else 1.0
        return Prediction(self._calibration.apply(probability(result["quality"])), confidence)

    def _run(self, prompt: Prompt, tier: Tier) -> dict[str, Floats]:
        return self._model.run(self._outputs, {"features": np.array([self.layout.row(prompt, tier)], np.float32)})

    def _check_input(self) -> None:
        model, width = self._model, len(self.layout.columns)
        if list(model.inputs) != ["features"]:
            raise model.fault(f"takes the inputs {', '.join(model.inputs)}; expected features")
        tensor = model.inputs["features"]
        fits = len(tensor.shape) == 2 and (tensor.shape[1] == width or not isinstance(tensor.shape[1], int))
        if tensor.type != "tensor(float)" or not fits:
            expected = f"{self.layout.name} with {len(self.layout.tasks)} task labels is float32 of shape [1, {width}]"
            raise model.fault(f"takes `features` as {tensor.type} of shape {tensor.shape}, but {expected}")

    def _check_outputs(self, tiers: Iterable[Tier]) -> None:
        self._model.expect_output("quality")
        for tier in tiers:
            try:
                result = self._run(Prompt(), tier)
            except Exception as error:
                raise self._model.fault(f"fails on {len(self.layout.columns)} features: {error}") from None
            for name, value in result.items():
                self._model.expect_probability(name, value)


def load_head(uri: str) -> DifficultyHead | None:
    """The difficulty head of the router at `uri`, if it has one. Raises `SetupError`."""
    model = Model.load(uri, ROLE)
    try:
        return DifficultyHead.from_metadata(model.metadata)
    except ValueError as error:
        raise model.fault(f"has metadata that cannot be used: {error}") from None
