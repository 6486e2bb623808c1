"""One module for each API. A new one also takes a member of `decision.vocabulary.Api`, and its place in this list."""

from routed_extproc.dialects.apis import chat, completions, embeddings, messages, responses, unknown

# Their routes are tried in this order.
DIALECTS = (chat.DIALECT, completions.DIALECT, embeddings.DIALECT, responses.DIALECT, messages.DIALECT)
UNKNOWN = unknown.DIALECT
