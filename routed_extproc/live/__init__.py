"""Live state: the health and load of tiers, and conversations. The engine sees it only as recorded facts.

signals.Signals   reads the store before a decision, and writes to it before the request is forwarded
conversations     the keys of a request, and what the memories under them mean for it
issuers           which tier issued the reasoning state in a history
ownership         whose the things are that a provider holds, and which tiers can read them
ticket.Ticket     travels with the request in Envoy's metadata, so that any router can take its outcome
access_log        the gRPC service to which Envoy reports outcomes
learner.learn     writes outcomes to the store
conditions        what outcomes show of each tier: its `health`, and `posteriors` for exploration
cost, spend       what a request cost, and the totals that budgets are held against
store.Store       `embedded` for one host, `valkey` for a fleet
"""
