"""Checks that resource files are completely written. Half a file can compile, and lack a rule."""

import fcntl
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple, Self

from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.files import files_under
from routed_extproc.snapshots.inotify import SeenWrites

# These refuse a read lease even without a writer, unless their server has delegated the file. So they tell nothing.
_NETWORK_FILE_SYSTEMS = {b"nfs", b"nfs4", b"cifs", b"smb3"}


class Look(NamedTuple):
    """The files that the loader would read, at one moment. Two looks differ if a file changed between them."""

    # Inode, size and times. A pipe is left out: it is read to its end.
    files: dict[Path, tuple[int, ...]]
    problems: list[str]
    # Every file and folder on the way, without links.
    real_paths: set[Path]

    @classmethod
    def at(cls, paths: Sequence[Path]) -> Self:
        look = cls({}, [], set())
        for path in paths:
            try:
                for file in files_under(path, look.real_paths):
                    if S_ISREG((stat := file.stat()).st_mode):
                        look.files[file] = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            except (OSError, RuntimeError) as error:  # the latter is a loop of links
                look.problems.append(f"{path}: {error}")
        return look

    def open_for_writing(self, writes: SeenWrites | None = None) -> tuple[str, ...]:
        """The files that are open for writing. Where the kernel will not say, the inotify events in `writes` decide."""
        found = []
        for file in self.files:
            with suppress(OSError):  # it has gone, which the next look shows
                writing = has_writer(file)
                if writing is None and writes:
                    writing = writes.unfinished(Path(os.path.realpath(file)))
                if writing:
                    found.append(str(file))
        return tuple(found)


@contextmanager
def whole(paths: Sequence[Path]) -> Iterator[None]:
    """Wraps one reading of the files. Raises `SnapshotError` if they are being written, or change meanwhile."""
    before = Look.at(paths)
    if files := before.open_for_writing():
        raise SnapshotError(f"a process has {', '.join(files)} open for writing; try again when it has finished")
    yield
    if Look.at(paths).files != before.files:
        raise SnapshotError("the resources changed while they were read; try again")


def has_writer(file: Path) -> bool | None:
    """Asks Linux for a read lease, which it grants only if no process has the file open for writing.

    Returns None if the kernel will not say: it tells only the file's owner, and a process with CAP_LEASE.
    """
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
