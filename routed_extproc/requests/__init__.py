"""Reading a request for its facts and its text, and rewriting its model."""

from routed_extproc.requests.endpoints import is_model_listing, model_looked_up
from routed_extproc.requests.inflate import inflates
from routed_extproc.requests.reader import read
from routed_extproc.requests.reading import IssuedKind, IssuedState, Reading
from routed_extproc.requests.splice import rewrite

__all__ = ["IssuedKind", "IssuedState", "Reading", "inflates", "is_model_listing", "model_looked_up", "read", "rewrite"]
