"""The service: an Envoy external processor that routes LLM requests by policy."""
