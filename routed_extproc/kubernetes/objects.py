"""The API server's objects, as the compiler's documents."""

import gzip
from collections.abc import Iterable
from typing import Any

from decision.compiler import Compiled, Diagnostic, Document
from decision.compiler.documents import FieldPath
from routed_extproc.snapshots.files import compile_resources, surviving_faults
from routed_extproc.snapshots.storage import MAX_BYTES

Object = dict[str, Any]

# The most that a ConfigMap holds, and how much of it to leave for the signature and the rest of the envelope.
_STORE_BYTES, _ENVELOPE_BYTES = 2**20, 4096
_TOO_LARGE = "the snapshot is too large for its ConfigMap, which holds 16 MiB compressed to 1 MiB"


class _Stored(Document, frozen=True):
    def is_blank(self, path: FieldPath) -> bool:
        """kubectl sends `field:` and `field: null` alike, and the first may be a rule whose value got lost."""
        return True


def document_of(stored: Object) -> Document:
    """Two objects with equal documents compile alike."""
    metadata = {key: stored["metadata"].get(key) for key in ("name", "namespace")}
    return _Stored({**stored, "metadata": metadata, "status": None})


def label_of(stored: Object) -> str:
    """As diagnostics name it."""
    return document_of(stored).label


def compile_objects(objects: Iterable[Object]) -> Compiled:
    """A snapshot that cannot be stored is an error like any other, so that the last good one is still signed."""
    compiled = surviving_faults(
        lambda: compile_resources(sorted(map(document_of, objects), key=lambda document: document.label))
    )
    if compiled.snapshot and not _fits_the_store(compiled.snapshot.canonical):
        return Compiled(None, (Diagnostic("error", _TOO_LARGE, "remove some resources, or shorten their lists"),))
    return compiled


def errors_of(compiled: Compiled) -> list[Diagnostic]:
    return [each for each in compiled.diagnostics if each.level == "error"]


def _fits_the_store(content: bytes) -> bool:
    return len(content) + _ENVELOPE_BYTES <= MAX_BYTES and len(gzip.compress(content)) + _ENVELOPE_BYTES <= _STORE_BYTES
