"""Personal data and secrets. Each module holds the rules for one entity."""

from classifiers.heuristic.pii import address, card, email, health, iban, national_id, person, phone, secret

RULES = tuple(
    rule for module in (email, iban, card, national_id, phone, secret, address, person, health) for rule in module.RULES
)
