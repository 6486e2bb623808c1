"""Personal data and secrets. Each module holds the rules for one entity."""

from classifiers.heuristic.pii import email

RULES = email.RULES
