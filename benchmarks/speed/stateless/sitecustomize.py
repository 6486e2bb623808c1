"""On PYTHONPATH, this takes live state out of a router. The product has no such switch."""

from routed_extproc.runtime import deciding

assert hasattr(deciding, "Signals")
deciding.Signals = lambda *_: None
