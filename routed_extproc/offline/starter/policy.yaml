# A RoutingPolicy says, for some callers, which tiers compete and how the best is chosen.
apiVersion: routed.io/v1alpha1
kind: RoutingPolicy
metadata:
  name: default
spec:
  match:
    # For a request with this `model`, the router chooses the tier.
    modelAliases: [auto]
  hardConstraints:
    # A request that names a real model keeps it, if that model may take the request. If not, or if no tier and no
    # `--upstream` serves that name, the request is routed like `auto`. With `enforce` it would be refused.
    namedModels: reroute
    denyIfRiskScoreAbove: 0.95 # blocks blatant prompt injection
  # Of the tiers that may take a request, prefer a cheap one whose quality is at least the floor.
  objective:
    mode: cost-first-with-quality-floor
    qualityFloor: 0.7
  # This tier serves when detection fails, so it must be allowed every class that could have been found.
  fallbackDecision:
    tier: eu-large
---
# A RouterProfile chooses the classifier and sets exchange rates. `heuristic` needs no model.
apiVersion: routed.io/v1alpha1
kind: RouterProfile
metadata:
  name: default
spec:
  classifier:
    type: heuristic
  costModel:
    fxToEUR: {USD: 0.9}
