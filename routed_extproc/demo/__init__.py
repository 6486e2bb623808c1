"""Mock model providers, and the tour that sends requests to them through real Envoy."""
