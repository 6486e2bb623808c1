"""The processes of `routed serve`: a supervisor, its workers and, in inline mode, Envoy."""
