"""The service that Envoy calls: the exchange as a state machine, and its gRPC server."""
