"""What a body's top-level parameters ask for: JSON, audio, reasoning, how much output."""

from collections.abc import Callable

from classifiers.lanes import pause
from decision.vocabulary import Capability, Effort
from routed_extproc.dialects.body.parsing import Json, number, values_of
from routed_extproc.dialects.content.dialect import Dialect
from routed_extproc.dialects.content.output_limits import output_limit
from routed_extproc.dialects.limits import MAX_CHOICES

_JSON_FORMATS = ("json_object", "json_schema")
# How vLLM, Qwen, Ollama and others switch thinking on or off.
_THINKING_SWITCHES = ("thinking", "think", "enable_thinking", "thinking_budget", "reasoning_effort")


class Asked:
    """`effort_fixed` says that the router must add no effort: the caller chose one, or a field rules one out."""

    __slots__ = ("_dialect", "choices", "effort_fixed", "needs", "output_tokens")

    def __init__(self, dialect: Dialect, fields: dict[str, Json]) -> None:
        self._dialect = dialect
        self.needs: list[Capability] = []
        self.output_tokens = output_limit(fields)
        self.choices = 1
        self.effort_fixed = False
        for key, value in fields.items():
            pause()
            field = key.casefold()
            if key != field and field in ("reasoning_effort", "reasoning", "output_config"):
                self.effort_fixed = True  # ours would be a second spelling
            if value is not None and (note := _NOTES.get(field)):
                note(self, value)
            if value is not None and (bars := dialect.bars_effort.get(field)):
                self.effort_fixed |= bars(value)

    def _choices(self, value: Json) -> None:
        if (count := number(value)) is not None and count > self.choices:
            self.choices = int(min(count, MAX_CHOICES))

    def _format(self, value: Json) -> None:
        if any(kind in _JSON_FORMATS for kind in values_of(value, "type")):
            self.needs.append(Capability.JSON)

    def _text(self, value: Json) -> None:
        for text_format in values_of(value, "format"):
            self._format(text_format)

    def _modalities(self, value: Json) -> None:
        if type(value) is list and "audio" in value:
            self.needs.append(Capability.AUDIO)

    def _effort(self, value: Json) -> None:
        self.effort_fixed = True
        if value and value != "none":
            self.needs.append(Capability.REASONING)

    def _reasoning(self, value: Json) -> None:
        for effort in values_of(value, "effort"):
            self._effort(effort)
        # A budget stands in for an effort, and the two exclude each other.
        self.effort_fixed |= bool(values_of(value, "max_tokens"))
        # In a chat request this is OpenRouter's field, which excludes `reasoning_effort`.
        self.effort_fixed |= "reasoning" not in self._dialect.effort_field or not _has_room_for_effort(value)

    def _output_config(self, value: Json) -> None:
        if any(values_of(value, "format")):
            self.needs.append(Capability.JSON)
        self.effort_fixed |= not _has_room_for_effort(value)

    def _thinking(self, value: Json) -> None:
        self.effort_fixed = True
        if any(kind in ("enabled", "adaptive") for kind in values_of(value, "type")):
            self.needs.append(Capability.REASONING)

    def _template_arguments(self, value: Json) -> None:
        self.effort_fixed |= any(values_of(value, switch) for switch in (*_THINKING_SWITCHES, "reasoning"))
        for settings in values_of(value, "google"):
            self._google(settings)

    def _google(self, value: Json) -> None:
        self.effort_fixed |= bool(values_of(value, "thinking_config"))  # Gemini takes it or an effort, never both

    def _logprobs(self, value: Json) -> None:
        self.effort_fixed |= bool(value)


_NOTES = {
    **dict.fromkeys(_THINKING_SWITCHES, Asked._thinking),
    **dict.fromkeys(("n", "best_of"), Asked._choices),
    **dict.fromkeys(("response_format", "output_format"), Asked._format),
    **dict.fromkeys(("logprobs", "top_logprobs"), Asked._logprobs),
    **dict.fromkeys(("chat_template_kwargs", "extra_body"), Asked._template_arguments),
    "google": Asked._google,
    "text": Asked._text,
    "modalities": Asked._modalities,
    "reasoning_effort": Asked._effort,
    "reasoning": Asked._reasoning,
    "output_config": Asked._output_config,
}
# OpenAI's models take these only while they do not reason.
SAMPLING: dict[str, Callable[[Json], bool]] = {
    **dict.fromkeys(("temperature", "top_p"), lambda value: number(value) != 1),
    **dict.fromkeys(("presence_penalty", "frequency_penalty"), lambda value: number(value) != 0),
    "logit_bias": bool,
    "include": lambda value: type(value) is list and "message.output_text.logprobs" in value,
}
_EFFORTS = {effort.value: effort for effort in Effort}


def callers_effort(dialect: Dialect, fields: Json) -> Effort | None:
    for key in dialect.effort_field:
        fields = fields.get(key) if type(fields) is dict else None
    return _EFFORTS.get(fields) if type(fields) is str else None


def _has_room_for_effort(holder: Json) -> bool:
    return type(holder) is dict and all(
        key == "effort" and value is None for key, value in holder.items() if key.casefold() == "effort"
    )
