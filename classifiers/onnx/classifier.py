"""`type: onnx`: one multi-head model, run on a few windows of the request."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from classifiers.interface import SetupError
from classifiers.onnx.loading import Floats, Model, load_tokenizer, probability
from classifiers.onnx.margin import TaskMargin
from classifiers.onnx.pool import Pool
from classifiers.onnx.windows import Windows
from classifiers.texts import Segment, Source, Texts
from decision.findings import Findings
from decision.snapshot import ClassifierSettings
from decision.vocabulary import Complexity

_FILLER = b"Please check the figures in this report, and tell me what they mean. " * 1000
# Fills every window, so that a model which cannot take them fails at the start.
_WARM_UP = Texts.of((Segment(Source.USER, _FILLER), Segment(Source.TOOL, _FILLER)), (_FILLER,))


class OnnxClassifier:
    name = "onnx"

    def __init__(self, settings: ClassifierSettings, classes: Sequence[str] = ()) -> None:
        """`classes`: the names of the data classes, highest rank first. Raises `SetupError`."""
        if not settings.uri or not settings.tokenizer_uri:
            raise SetupError("a classifier of type onnx needs both `uri` and `tokenizerUri`")
        self._model = Model.load(settings.uri, "the classifier's model")
        tokenizer = load_tokenizer(settings.tokenizer_uri)
        self._windows = Windows.for_model(tokenizer, self._model.metadata)
        self._margin = TaskMargin.for_model(self._model.metadata, settings.task_labels)
        self._classes = classes
        self._labels = {
            "task_logits": settings.task_labels,
            "complexity_logits": settings.complexity_labels or ("low", "medium", "high"),
            "sensitivity_logits": settings.sensitivity_labels,
        }
        self._outputs = ["risk", *(name for name in self._labels if name in self._model.outputs)]
        self._check(tokenizer.get_vocab_size())
        self._pool = Pool(self.name, settings.timeout_ms / 1000)
        self.infer(_WARM_UP)

    async def classify(self, texts: Texts) -> Findings:
        return await self._pool.run(partial(self.infer, texts))

    async def close(self) -> None:
        self._pool.close()

    def infer(self, texts: Texts) -> Findings:
        """Blocks, and has no deadline."""
        windows = self._windows.of(texts)
        results = [self._model.run_tokens(self._outputs, window.token_ids) for window in windows]
        if not all(np.isfinite(value).all() for result in results for value in result.values()):
            raise ValueError("an output is not a number")
        asked = [result for window, result in zip(windows, results, strict=True) if window.source is Source.USER]
        complexity = self._label("complexity_logits", asked)
        sensitivities = {self._label("sensitivity_logits", [result]) for result in results}
        return Findings(
            task=self._label("task_logits", asked, self._margin.for_request(texts)),
            complexity=Complexity(complexity) if complexity else None,
            risk_score=max((probability(result["risk"]) for result in results), default=0.0),
            inferred_data_class=next((name for name in self._classes if name in sensitivities), None),
        )

    def _label(self, output: str, results: Sequence[dict[str, Floats]], bonus: Floats | float = 0) -> str | None:
        if not results or output not in self._outputs:
            return None
        return self._labels[output][int((np.sum([result[output] for result in results], axis=0) + bonus).argmax())]

    def _check(self, vocabulary_size: int) -> None:
        model = self._model
        model.expect_token_inputs()
        model.expect_output("risk")
        if self._labels["sensitivity_logits"]:  # else the operator would count on classes that nothing detects
            model.expect_output("sensitivity_logits")
        # The highest id shows a tokenizer that belongs to another model.
        for token_ids in (*(window.token_ids for window in self._windows.of(_WARM_UP)), [0, vocabulary_size - 1]):
            try:
                result = model.run_tokens(self._outputs, token_ids)
            except Exception as error:
                raise model.fault(f"fails on {len(token_ids)} tokens from its tokenizer: {error}") from None
            model.expect_probability("risk", result.pop("risk"))
            for name, logits in result.items():
                self._check_logits(name, logits)

    def _check_logits(self, name: str, logits: Floats) -> None:
        if logits.ndim not in (1, 2) or logits.size != logits.shape[-1]:
            raise self._model.fault(f"gives `{name}` the shape {list(logits.shape)}; expected [1, labels]")
        if logits.size != (count := len(self._labels[name])):
            field = f"labels.{name.removesuffix('_logits')}"
            raise self._model.fault(f"has {logits.size} columns in `{name}`, but {field} lists {count} labels")
        if not np.isfinite(logits).all():
            raise self._model.fault(f"gives `{name}` a value that is not a number")
