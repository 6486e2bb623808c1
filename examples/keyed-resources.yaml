# A tier that is called with our key, for the scenarios on what that key may be used for.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: paris-large}
spec:
  gatewayModel: seine-large
  capabilities: [chat, tools]
  contextWindow: 200000
  cost: {inputPerMillion: 2, outputPerMillion: 6}
  sovereignty: {jurisdiction: EU, operatorControl: eu-entity}
  upstream:
    url: https://llm.example.eu/v1
    apiKeyEnv: EU_PROVIDER_API_KEY
    operations: [POST /v1/batches, GET /v1/batches/*]
  providerState:
    - {id: vs_handbook, tenants: [hr]}
---
apiVersion: routed.io/v1alpha1
kind: RoutingPolicy
metadata: {name: everyone}
spec:
  match: {modelAliases: [auto]}
