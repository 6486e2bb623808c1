"""OpenAI's embeddings."""

from decision.vocabulary import Api, Capability
from routed_extproc.dialects.apis import chat
from routed_extproc.dialects.content import fields
from routed_extproc.dialects.content.dialect import Answers, Dialect, Route

DIALECT = Dialect(
    api=Api.EMBEDDINGS,
    routes=(Route("/embeddings", generates=False),),
    need=Capability.EMBEDDINGS,
    histories=fields.HISTORIES,
    fields={**fields.COMMON, "input": fields.batch},
    read_rest=fields.rest,
    answers=Answers(chat.USAGE),
    with_text=lambda text: {"input": text},
    with_unreadable={"input": [1]},
)
