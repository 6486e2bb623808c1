"""`routedctl`: works on resource files offline, and asks a running router."""

from routed_extproc.cli.program import Program

main = Program(
    "routedctl",
    "Check, explain and inspect the routing of LLM requests. Start with `routedctl init`; `routed` runs the router.",
    {
        "Write and try resources": ("init", "validate", "explain", "simulate"),
        "Check them in CI": ("test", "prove", "diff"),
        "Deploy": ("envoy-config", "keys", "snapshot", "crd"),
        "Ask a running router": ("decisions", "routing", "probe"),
        "Work with the records": ("report", "replay", "audit", "records"),
        "Classifiers and models": ("eval", "conformance", "models", "train"),
    },
    short_lived=True,
)
