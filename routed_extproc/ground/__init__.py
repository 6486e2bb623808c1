"""The few values that every layer shares."""
