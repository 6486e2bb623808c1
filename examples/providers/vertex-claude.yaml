# Claude on Vertex AI. Put in your project. Prices and scores are examples.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: vertex-claude}
spec:
  provider: google
  gatewayModel: claude-sonnet-5
  answersTo: [claude-sonnet-5]
  apis: [messages]
  capabilities: [chat, tools, json, vision, reasoning]
  contextWindow: 1000000
  maxOutputTokens: 128000
  efforts: [low, medium, high, xhigh, max]
  cost: {inputPerMillion: 2.2, cachedInputPerMillion: 0.22, cacheWritePerMillion: 2.75, outputPerMillion: 11, currency: USD}
  quality: {baseline: 0.9}
  sovereignty:
    # True of the location `eu`. The location `global` runs anywhere.
    jurisdiction: EU
    dataResidency: eu
    operatorControl: us-entity
    cloudActExposed: true
    allowedDataClasses: []
  upstream:
    # For this ending the router moves the model into the path, so callers use Anthropic's ordinary client.
    url: https://aiplatform.eu.rep.googleapis.com/v1/projects/my-project/locations/eu/publishers/anthropic
    # A token lasts about an hour. Renew it more often than that, where Envoy runs:
    #   mkdir -p /run/routed/vertex && cd /run/routed/vertex && umask 077
    #   gcloud auth print-access-token > new && mv new token
    tokenFile: /run/routed/vertex/token
    # Beta features that this provider does not know are refused. If your callers send those, drop the header, and name
    # the fields that go with it in `parameters.drop`:
    # headers: {anthropic-beta: ""}
