"""The API server's objects, as the compiler's documents."""

import logging
from collections.abc import Iterable
from typing import Any

from decision.compiler import Compiled, Diagnostic, Document
from decision.compiler.documents import FieldPath
from routed_extproc.snapshots.files import compile_resources

Object = dict[str, Any]

_log = logging.getLogger(__name__)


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
    try:
        return compile_resources(sorted(map(document_of, objects), key=lambda document: document.label))
    except Exception as error:
        # No resource may stop the signing, even one that finds a fault in the compiler.
        _log.exception("the compiler failed")
        return Compiled(None, (Diagnostic("error", f"the resources could not be compiled: {type(error).__name__}"),))


def errors_of(compiled: Compiled) -> list[Diagnostic]:
    return [each for each in compiled.diagnostics if each.level == "error"]
