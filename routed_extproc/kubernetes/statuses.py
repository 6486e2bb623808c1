"""What each resource's status says. Replicas agree on it, so none undoes what another wrote."""

from datetime import UTC, datetime
from typing import Any

from decision.compiler import Compiled
from routed_extproc.kubernetes.objects import Object, errors_of, label_of
from routed_extproc.snapshots.envelope import Signed

_LONGEST_MESSAGE = 4000


def status_for(stored: Object, compiled: Compiled, published: Signed | None) -> dict[str, Any] | None:
    """A merge patch of the status, in which None removes a field; or None, if the status is right as it is."""
    label, generation = label_of(stored), stored["metadata"]["generation"]
    current = stored.get("status") or {}
    ready, reason, message = _readiness(label, compiled, published)
    condition = {"type": "Ready", "status": str(ready), "reason": reason, "message": message[:_LONGEST_MESSAGE]}
    warnings = [str(each) for each in compiled.diagnostics if each.level == "warning" and each.resource == label]
    conditions = {each["type"]: each for each in current.get("conditions") or ()}
    before = conditions.get("Ready", {})
    since = before["lastTransitionTime"] if before.get("status") == str(ready) else _now()
    conditions["Ready"] = {**condition, "observedGeneration": generation, "lastTransitionTime": since}
    wanted = {
        "observedGeneration": generation,
        "compiledHash": published.snapshot.hash if published else None,
        "revision": published.revision if published else None,
        "warnings": warnings or None,
        "conditions": list(conditions.values()),
    }
    return None if all(current.get(field) == value for field, value in wanted.items()) else wanted


def _readiness(label: str, compiled: Compiled, published: Signed | None) -> tuple[bool, str, str]:
    if compiled.snapshot and published:
        return True, "Compiled", f"Published in revision {published.revision}."
    errors = errors_of(compiled)
    own = [each for each in errors if each.resource == label]
    outcome = (
        f"routers keep the last good snapshot, revision {published.revision}"
        if published
        else "no snapshot is published"
    )
    message = "\n".join((f"The resources do not compile; {outcome}.", *map(str, own or errors[:1])))
    return False, "Invalid" if own else "SetInvalid", message


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
