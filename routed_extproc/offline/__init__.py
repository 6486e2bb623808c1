"""Deciding without a server: explain, simulate, examples for training, and the starter resources."""
