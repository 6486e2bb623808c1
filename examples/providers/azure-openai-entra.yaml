# Azure OpenAI's dated API, with an Entra ID token. Put in your resource and deployment. Prices and scores are examples.
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: azure-openai-entra}
spec:
  provider: azure
  gatewayModel: my-zone-deployment # the deployment's name, here of gpt-5.4-mini
  apis: [chat] # Responses is not served under a deployment's path
  capabilities: [chat, tools, json, vision, reasoning]
  contextWindow: 272000
  maxOutputTokens: 128000
  efforts: [none, low, medium, high, xhigh]
  parameters:
    rename: {max_tokens: max_completion_tokens}
  cost: {inputPerMillion: 0.825, cachedInputPerMillion: 0.0825, outputPerMillion: 4.95, currency: USD}
  quality: {baseline: 0.8}
  sovereignty:
    # For a Data Zone deployment in the EU. We could not confirm that the zone has no EFTA country, such as Switzerland.
    # Check Microsoft's list, and write `eu` below if it has none.
    jurisdiction: EU
    dataResidency: eu, efta
    operatorControl: us-entity
    cloudActExposed: true
    allowedDataClasses: []
  upstream:
    url: https://my-resource.openai.azure.com/openai/deployments/my-zone-deployment
    query: {api-version: 2025-04-01-preview}
    # A token lasts about an hour. Renew it more often than that, where Envoy runs:
    #   mkdir -p /run/routed/entra && cd /run/routed/entra && umask 077
    #   az account get-access-token --resource https://cognitiveservices.azure.com --query accessToken --output tsv > new && mv new token
    tokenFile: /run/routed/entra/token
