"""The parts of a request that a model reads. Their cost does not grow with the request."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from tokenizers import CompiledTokenizer, Truncation

from classifiers.interface import SetupError
from classifiers.texts import Source, Texts

# The key in a model's metadata that sets the tokens per window, special tokens included.
WINDOW_TOKENS_KEY = "routed.window_tokens"
DEFAULT_WINDOW_TOKENS = 64
# More than a token covers in any ordinary text, so that the slice fills the window.
_BYTES_PER_TOKEN = 12


class Window(NamedTuple):
    source: Source
    token_ids: list[int]


class Windows:
    def __init__(self, tokenizer: CompiledTokenizer, tokens: int = DEFAULT_WINDOW_TOKENS) -> None:
        self._tokenizer = tokenizer
        self.tokens = tokens
        self._bytes = tokens * _BYTES_PER_TOKEN

    @classmethod
    def for_model(cls, tokenizer: CompiledTokenizer, metadata: Mapping[str, str]) -> "Windows":
        tokens = metadata.get(WINDOW_TOKENS_KEY, str(DEFAULT_WINDOW_TOKENS))
        if not tokens.isdecimal() or not 8 <= int(tokens) <= 8192:
            raise SetupError(f"the model's {WINDOW_TOKENS_KEY} is {tokens!r}; expected a number from 8 to 8192")
        return cls(tokenizer, int(tokens))

    def of(self, texts: Texts) -> list[Window]:
        """At most three: the head and the tail of the user's last turn, and the head of the newest tool output."""
        windows = []
        if texts.user_turns:
            turn = texts.user_turns[-1]
            head = self._encode(turn[: self._bytes], "right")
            windows.append(Window(Source.USER, head))
            if len(head) == self.tokens or len(turn) > self._bytes:
                windows.append(Window(Source.USER, self._encode(turn[-self._bytes :], "left")))
        if output := next((each.text for each in reversed(texts.segments) if each.source is Source.TOOL), None):
            windows.append(Window(Source.TOOL, self._encode(output[: self._bytes], "right")))
        return [window for window in windows if window.token_ids]

    def _encode(self, text: bytes, cut: Literal["left", "right"]) -> list[int]:
        truncation = Truncation(self.tokens, direction=cut)
        # A literal "[SEP]" in a prompt is text, not a separator.
        return self._tokenizer.encode(
            text.decode(errors="ignore"), encode_special_tokens=True, padding=None, truncation=truncation
        ).ids
