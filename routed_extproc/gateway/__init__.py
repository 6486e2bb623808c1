"""Envoy configuration, as plain data."""
