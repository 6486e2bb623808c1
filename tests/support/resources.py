"""Resources for tests."""

from decision.compiler import parse
from routed_extproc.snapshots.files import compile_resources


def compiled(text):
    return compile_resources(*parse("resources.yaml", text if isinstance(text, bytes) else text.encode()))


def snapshot_of(text):
    result = compiled(text)
    assert result.snapshot, "\n".join(map(str, result.diagnostics))
    return result.snapshot


def resource(kind, name, spec=(), namespace=None, **fields):
    """Its spec is given as a mapping, as keywords, or both."""
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": "routed.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": dict(spec, **fields)}
