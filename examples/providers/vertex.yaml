# Gemini on Vertex AI, through its OpenAI-compatible API. Put in your project. Prices and scores are examples.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: vertex}
spec:
  provider: google
  gatewayModel: google/gemini-3.5-flash
  apis: [chat]
  capabilities: [chat, tools, json, vision, reasoning]
  contextWindow: 1048576
  maxOutputTokens: 65535
  efforts: [low, medium, high]
  cost: {inputPerMillion: 1.65, cachedInputPerMillion: 0.165, outputPerMillion: 9.9, currency: USD}
  quality: {baseline: 0.85}
  sovereignty:
    # True of the location `eu`. The location `global` runs anywhere.
    jurisdiction: EU
    dataResidency: eu
    operatorControl: us-entity
    cloudActExposed: true
    allowedDataClasses: []
  upstream:
    url: https://aiplatform.eu.rep.googleapis.com/v1/projects/my-project/locations/eu/endpoints/openapi
    # A token lasts about an hour. Renew it more often than that, where Envoy runs:
    #   mkdir -p /run/routed/vertex && cd /run/routed/vertex && umask 077
    #   gcloud auth print-access-token > new && mv new token
    tokenFile: /run/routed/vertex/token
