"""Trains the learned router with numpy alone, and measures it on examples that it has not seen."""
