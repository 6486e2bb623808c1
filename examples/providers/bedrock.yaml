# Claude on Amazon Bedrock, signed with SigV4. Prices and scores are examples: put in your own.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: bedrock}
spec:
  provider: aws
  gatewayModel: eu.anthropic.claude-sonnet-5
  answersTo: [claude-sonnet-5]
  apis: [messages] # Converse and InvokeModel are not spoken
  capabilities: [chat, tools, vision, reasoning]
  contextWindow: 1000000
  maxOutputTokens: 128000
  efforts: [low, medium, high, xhigh]
  cost: {inputPerMillion: 2.2, cachedInputPerMillion: 0.22, cacheWritePerMillion: 2.75, outputPerMillion: 11, currency: USD}
  quality: {baseline: 0.9}
  sovereignty:
    # True of an `eu.` profile that is called in an EU region, which Zurich and London are not.
    # A `global.` profile runs anywhere.
    jurisdiction: EU
    dataResidency: eu
    operatorControl: us-entity
    cloudActExposed: true
    allowedDataClasses: []
  upstream:
    url: https://bedrock-runtime.eu-central-1.amazonaws.com/anthropic
    # Give Envoy a role, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. The region must be the one in `url`.
    aws: {region: eu-central-1, service: bedrock}
    # Beta features that this provider does not know are refused. If your callers send those, drop the header, and name
    # the fields that go with it in `parameters.drop`:
    # headers: {anthropic-beta: ""}
