"""Checking a policy before it ships: `routedctl test`, `prove` and `diff`."""
