"""Deciding without a server: explain, simulate, and the starter resources."""
