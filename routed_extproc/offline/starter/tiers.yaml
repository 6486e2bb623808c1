# A ModelTier is one model at one provider. The names, prices and scores here are examples: put in your own.
# policy.yaml and tests/cases.yaml name these tiers. `routedctl validate .` checks your edits.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata:
  name: eu-large
spec:
  gatewayModel: eu-large-model # the name that the provider or gateway knows the model by
  # Other names that callers use for this model. Of the tiers that answer to a name, the best permitted one serves.
  # answersTo: [eu-large-latest, eu-large-2*]
  provider: eu-provider
  capabilities: [chat, tools, json, vision, audio, reasoning]
  contextWindow: 1000000
  maxOutputTokens: 64000 # a larger limit in a request is lowered to this
  efforts: [low, medium, high] # any other reasoning effort becomes the nearest of these; [] removes it
  # Request parameters that the model refuses can be dropped or renamed:
  # parameters:
  #   drop: [top_k]
  #   rename: {max_tokens: max_completion_tokens}
  # Prices are for a million tokens, in EUR unless `currency` says otherwise.
  cost: {inputPerMillion: 2.0, outputPerMillion: 6.0}
  # Your own estimate, from 0 to 1. The policy passes over a tier that is below its qualityFloor.
  quality:
    baseline: 0.85
    byTask: {code: 0.88}
  latency: {p50Ms: 900}
  # Where the data is processed, and who controls the operator. Data classes are checked against this.
  sovereignty:
    jurisdiction: EU
    dataResidency: eu-fr
    operatorControl: eu-entity
    allowedDataClasses: [personal, confidential] # a tier receives only the classes that it lists
  # Without `upstream`, requests go to the gateway that `--upstream` names.
  # upstream:
  #   url: https://llm.example.eu/v1
  #   apiKeyEnv: EU_PROVIDER_API_KEY
---
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata:
  name: us-small
spec:
  gatewayModel: us-small-model
  provider: us-provider
  capabilities: [chat, tools, json, vision, reasoning]
  contextWindow: 128000
  maxOutputTokens: 32000
  efforts: [none, low, medium, high]
  cost: {inputPerMillion: 0.15, outputPerMillion: 0.6, currency: USD}
  quality:
    baseline: 0.78
    byTask: {reasoning: 0.65}
  latency: {p50Ms: 400}
  sovereignty:
    jurisdiction: US
    operatorControl: us-entity
    allowedDataClasses: [] # only requests to which no class applies
---
# Vectors of different models cannot be mixed, so one tier serves all embeddings.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata:
  name: eu-embeddings
spec:
  gatewayModel: eu-embedding-model
  provider: eu-provider
  capabilities: [embeddings]
  contextWindow: 32000 # for each input of a batch
  cost: {inputPerMillion: 0.1, outputPerMillion: 0}
  quality: {baseline: 0.8}
  latency: {p50Ms: 100}
  sovereignty:
    jurisdiction: EU
    operatorControl: eu-entity
    allowedDataClasses: [personal, confidential]
