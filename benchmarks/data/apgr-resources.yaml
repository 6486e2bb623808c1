# Two tiers for the APGR benchmark. Prices and priors are illustrative.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: strong}
spec:
  gatewayModel: strong-model
  contextWindow: 32000
  cost: {inputPerMillion: 10, outputPerMillion: 30}
  quality: {baseline: 0.8}
  latency: {p50Ms: 1000}
  sovereignty: {jurisdiction: EU, operatorControl: eu-entity}
---
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: weak}
spec:
  gatewayModel: weak-model
  contextWindow: 32000
  cost: {inputPerMillion: 0.6, outputPerMillion: 0.6}
  quality: {baseline: 0.7}
  latency: {p50Ms: 500}
  sovereignty: {jurisdiction: EU, operatorControl: eu-entity}
---
apiVersion: routed.io/v1alpha1
kind: RoutingPolicy
metadata: {name: learned}
spec:
  match: {modelAliases: [auto]}
  objective: {qualityFloor: 0.65}
