"""The resources in Kubernetes: their definitions, the operator that publishes them, and its webhook."""
