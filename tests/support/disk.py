"""A disk that can be filled.

with small_disk(service.state) as disk:
    service.start()
    disk.fill()
    disk.free()
"""

import errno
import subprocess
from contextlib import contextmanager

from tests.support.programs import skip_unless_in_ci


class Disk:
    def __init__(self, path):
        self.path = path
        self._filler = path / "filler"

    def fill(self):
        """Takes all the room that is left."""
        with self._filler.open("ab", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(2**16))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self):
        self._filler.unlink()


@contextmanager
def small_disk(path, megabytes=16):
    """Mounts a tmpfs at `path`, which is made if need be."""
    path.mkdir(parents=True, exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", path]
    if (result := subprocess.run(mount, capture_output=True, text=True)).returncode:
        skip_unless_in_ci(f"a tmpfs cannot be mounted: {result.stderr.strip()}")
    try:
        yield Disk(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)  # lazy, since the service may still run
