"""OpenAI's embeddings."""

from functools import partial

from decision.vocabulary import API_ENDINGS, Api, Capability
from routed_extproc.dialects.apis import chat
from routed_extproc.dialects.content import fields
from routed_extproc.dialects.content.dialect import Answers, Dialect, Route
from routed_extproc.dialects.content.overflow import maximum_context_length

DIALECT = Dialect(
    api=Api.EMBEDDINGS,
    routes=(Route(API_ENDINGS[Api.EMBEDDINGS], generates=False),),
    need=Capability.EMBEDDINGS,
    histories=fields.HISTORIES,
    fields={**fields.COMMON, "input": fields.batch},
    read_rest=fields.rest,
    answers=Answers(chat.USAGE),
    too_long=partial(maximum_context_length, field="input"),
    with_text=lambda text: {"input": text},
    with_unreadable={"input": [1]},
)
