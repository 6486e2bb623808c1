"""Steps the wall clock of a service's Python processes. The monotonic clock, file times and Envoy keep the true time.

clock = Clock(tmp_path)
service.start(environment=clock.environment)
clock.set(hours=-1)
clock.set()  # right again
"""

import os
import struct
from datetime import timedelta
from pathlib import Path


class Clock:
    def __init__(self, folder):
        self._file = folder / "clock-offset"
        self._file.write_bytes(struct.pack("q", 0))
        path = [str(Path(__file__).with_name("stepped_clock")), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = {"PYTHONPATH": os.pathsep.join(path), "STEPPED_CLOCK_FILE": str(self._file)}

    def set(self, **offset):
        """How far it is from the true time from now on, in `timedelta`'s arguments."""
        with self._file.open("r+b") as file:  # in place: the processes have it mapped
            file.write(struct.pack("q", timedelta(**offset) // timedelta(microseconds=1) * 1000))
