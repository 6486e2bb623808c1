# Mistral's European endpoint. Prices and scores are examples: put in your own.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: mistral}
spec:
  provider: mistral
  gatewayModel: mistral-small-2603
  apis: [chat]
  capabilities: [chat, tools, json, vision, reasoning]
  contextWindow: 262144
  efforts: [none, high]
  parameters:
    # Mistral answers 422 to a field that it does not know. If it names another, add that to `drop`.
    rename: {max_completion_tokens: max_tokens, seed: random_seed}
    drop: [user, safety_identifier, stream_options, prompt_cache_retention, verbosity]
    byApi: {chat: {drop: [store]}}
  cost: {inputPerMillion: 0.165, cachedInputPerMillion: 0.0165, outputPerMillion: 0.66, currency: USD}
  quality: {baseline: 0.75}
  sovereignty:
    # This address runs in EU and EFTA countries. api.mistral.ai promises no region.
    # EFTA, which has Norway and Switzerland, is not the EU: write OTHER if that matters to you, or give the class
    # `requireDataResidency: [eu, eu-*]`.
    jurisdiction: EU
    dataResidency: eu, efta
    operatorControl: eu-entity
    # Mistral is French, but US clouds are reported among its subprocessors. Write false if your contract excludes them.
    cloudActExposed: true
    allowedDataClasses: []
  upstream:
    url: https://api.eu.mistral.ai/v1
    apiKeyEnv: MISTRAL_API_KEY
