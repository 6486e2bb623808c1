"""Which changes the webhook refuses. The operator never publishes a broken set; this tells the author at once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from decision.compiler.diagnostics import Blank, Diagnostic, Missing
from routed_extproc.kubernetes.objects import Object, compile_objects, document_of, errors_of, label_of

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_NOT_PUBLISHED = "nothing new is published until the resources compile"


@dataclass(frozen=True)
class WebhookAnswer:
    refusals: Sequence[Diagnostic] = ()
    warnings: Sequence[str] = ()


def judge_alone(old: Object | None, new: Object | None) -> WebhookAnswer | None:
    """The answer, if the other resources have no bearing on it."""
    if new is None:
        return None
    # Labels and finalizers can always be changed.
    if old and document_of(old) == document_of(new):
        return WebhookAnswer(_blanks_as_typed(old, new))
    faults = [each for each in errors_of(compile_objects([new])) if not isinstance(each, Missing)]
    return WebhookAnswer(faults) if (faults := faults or _blanks_as_typed(old, new)) else None


def judge(stored: Sequence[Object], old: Object | None, new: Object | None) -> WebhookAnswer:
    """`old` is None for a creation, `new` for a deletion."""
    subject = new or old
    assert subject is not None
    label = label_of(subject)
    others = [each for each in stored if label_of(each) != label]
    after = compile_objects([*others, new] if new else others)
    if after.snapshot:
        return WebhookAnswer(warnings=[_one_line(each) for each in after.diagnostics if each.resource == label])
    errors = errors_of(after)
    # Files are applied in any order, so what a new resource refers to may be created next.
    refusals = errors if old else [each for each in errors if not isinstance(each, Missing)]
    # A set that is broken already may need several steps to mend, in any order.
    if refusals and compile_objects([*others, old] if old else others).snapshot:
        return WebhookAnswer(refusals)
    return WebhookAnswer(warnings=[f"{_NOT_PUBLISHED}: {_one_line(each)}" for each in errors[:1]])


def _blanks_as_typed(old: Object | None, new: Object) -> list[Diagnostic]:
    """`kubectl apply` turns a blank value into the removal of the field. Only its annotation shows what was typed."""
    before, typed = (
        ((each or {}).get("metadata", {}).get("annotations") or {}).get(_LAST_APPLIED) for each in (old, new)
    )
    try:
        spec = json.loads(typed)["spec"] if typed and typed != before else None
    except (ValueError, KeyError, TypeError, RecursionError):
        spec = None
    errors = errors_of(compile_objects([{**new, "spec": spec}])) if spec else []
    return [each for each in errors if isinstance(each, Blank)]


def _one_line(diagnostic: Diagnostic) -> str:
    """The API server drops a warning that holds a control character."""
    text = ": ".join(filter(None, (diagnostic.resource, diagnostic.field, diagnostic.message)))
    return "".join(character if character.isprintable() else " " for character in text)
