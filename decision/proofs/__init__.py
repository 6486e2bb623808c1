"""Answers "can this data reach that tier" for all requests at once.

Constraints only remove tiers. So it is enough to put the most permissive request of each kind to the real engine:
`scopes` finds one caller and path for each policy that can govern, `situations` one request for each way in which a
class can arrive, and `reach` tries each tier by each way in. `oracle` judges the answers and shares no rule with the
engine.
"""
