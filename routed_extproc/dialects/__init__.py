"""Reading a request for its facts and its text, and editing it.

reader, endpoints   from a whole request to a `Reading`, and what its path says
parts               a body as messages and fields, each read once and then remembered
form, envelope      a multipart form as one part; the headers and the query as parts
operations          which paths call a model, and the plain path that goes upstream
fitting, moving     the edits for a tier's parameters, and for a history that changes tier; `vertex` has Vertex AI's
failures, usage     what an answer's errors and token counts mean
apis/               one module for each API, behind `dialect.Dialect`
content/            what blocks and fields mean. Gateways accept each other's, so all APIs share it
body/               JSON as bytes: splitting, parsing, escapes and edits. Splitting a form
"""

from routed_extproc.dialects.body.inflate import inflates
from routed_extproc.dialects.endpoints import is_model_listing, is_optional_upgrade, model_looked_up
from routed_extproc.dialects.reader import read
from routed_extproc.dialects.reading import Reading

__all__ = ["Reading", "inflates", "is_model_listing", "is_optional_upgrade", "model_looked_up", "read"]
