"""Python imports this at start when `tests/support/clock.py` puts its folder on the path."""

import ctypes
import datetime
import gc
import mmap
import os
import time
from pathlib import Path

with Path(os.environ["STEPPED_CLOCK_FILE"]).open("rb") as file:
    _offset_ns = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)).cast("q")
_true_ns = time.time_ns

time.time_ns = lambda: _true_ns() + _offset_ns[0]
time.time = lambda: time.time_ns() / 1e9

# The class is changed in place, since msgspec and pydantic do not take a subclass for a datetime.
(_methods,) = gc.get_referents(datetime.datetime.__dict__)
_methods["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))
ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))
