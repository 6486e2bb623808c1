"""Asks Linux whether a file is open for writing. The kernel grants a read lease only if it is not."""

import fcntl
import os
import signal
import sys
from pathlib import Path

# These also refuse a lease that their server has not handed down, so a refusal proves nothing.
_NETWORK_FILE_SYSTEMS = {b"nfs", b"nfs4", b"cifs", b"smb3"}


def has_writer(file: Path) -> bool | None:
    """None if the kernel will not say: it tells only the file's owner, and a process with CAP_LEASE."""
    if sys.platform != "linux":
        return None
    try:
        with os.fdopen(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
            # A writer that comes while we hold the lease signals us. SIGIO would kill; SIGURG is ignored.
            fcntl.fcntl(stream, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return None if _file_system(file) in _NETWORK_FILE_SYSTEMS else True
            fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError:
        return None
    return False


def _file_system(file: Path) -> bytes | None:
    device = file.stat().st_dev
    number = b"%d:%d" % (os.major(device), os.minor(device))
    mounts = (line.split() for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    return next((fields[fields.index(b"-") + 1] for fields in mounts if fields[2] == number), None)
