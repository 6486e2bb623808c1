"""OpenAI's older completions, of a prompt or of a batch of them."""

from functools import partial

from classifiers.texts import Source
from decision.vocabulary import API_ENDINGS, Api
from routed_extproc.dialects.apis import chat
from routed_extproc.dialects.body.parsing import Json
from routed_extproc.dialects.body.strings import flatten
from routed_extproc.dialects.content import fields
from routed_extproc.dialects.content.dialect import Dialect, Route
from routed_extproc.dialects.content.overflow import maximum_context_length
from routed_extproc.dialects.content.tally import TOKENS_PER_MESSAGE, Tally


def _suffix(_: Dialect, tally: Tally, _field: str, value: Json) -> None:
    strings: list[str] = []
    flatten(value, strings, fields.DEPTH)
    tally.count_text(strings)
    tally.add_text(Source.USER, strings)


DIALECT = Dialect(
    api=Api.COMPLETIONS,
    routes=(Route(API_ENDINGS[Api.COMPLETIONS]),),
    histories=fields.HISTORIES,
    fields={**fields.COMMON, "prompt": partial(fields.batch, framing=TOKENS_PER_MESSAGE), "suffix": _suffix},
    read_rest=fields.rest,
    answers=chat.ANSWERS,
    wording=chat.WORDING,
    too_long=partial(maximum_context_length, field="prompt"),
    with_text=lambda text: {"prompt": text},
    with_unreadable={"prompt": [1]},
)
