"""The router's own answers to `GET /v1/models`, for where no default upstream has a listing."""

import msgspec

from decision import globs
from decision.engine.policies import reachable_policies
from decision.snapshot import Snapshot
from routed_extproc.ground.traffic import Respond


def model_listing(snapshot: Snapshot, tenant: str, agent: str) -> Respond:
    models = list(_models(snapshot, tenant, agent).values())
    return Respond(200, msgspec.json.encode({"object": "list", "data": models, "has_more": False}))


def model_entry(snapshot: Snapshot, tenant: str, agent: str, name: str) -> Respond | None:
    """None for a name that the caller's listing lacks, and that none of its tiers answers to."""
    model = _models(snapshot, tenant, agent, name).get(name)
    return Respond(200, msgspec.json.encode(model)) if model else None


def _models(snapshot: Snapshot, tenant: str, agent: str, asked: str = "") -> dict[str, dict[str, object]]:
    """The aliases and models that the caller can ask for, in a shape that both SDKs read.

    A glob cannot be listed. `asked` is a name to add if one matches it.
    """
    owners: dict[str, str] = {}
    for policy in reachable_policies(snapshot, tenant, agent):
        owners |= {alias: "routed" for alias in policy.scope.model_aliases if "*" not in alias}
        for tier in (snapshot.tiers[name] for name in (*policy.candidates, policy.fallback_tier) if name):
            answered = tier.answers_to if policy.enforce_named_models else ()
            names = [each for each in answered if "*" not in each]
            names += [asked] if asked and globs.any_matches(answered, asked) else []
            for name in (tier.gateway_model, *names):
                owners.setdefault(name, tier.provider or tier.name)
    return {
        name: {"id": name, "object": "model", "created": 0, "owned_by": owner}
        | {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
        for name, owner in owners.items()
    }
