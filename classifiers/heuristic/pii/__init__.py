"""Personal data and secrets. Each module holds the rules for one entity."""

from classifiers.heuristic.pii import account, address, card, email, health, iban, national_id, person, phone, secret

_MODULES = (email, iban, account, card, national_id, phone, secret, address, person, health)
RULES = tuple(rule for module in _MODULES for rule in module.RULES)
