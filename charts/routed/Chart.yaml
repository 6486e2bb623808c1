apiVersion: v2
name: routed
description: Routers that send each LLM request only where its data may go, and the operator that gives them their rules
type: application
version: 0.2.0
appVersion: 0.2.0
# For the preStop sleep action.
kubeVersion: ">=1.30.0-0"
