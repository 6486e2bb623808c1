"""`routed`: runs the router."""

from routed_extproc.cli.program import Program

main = Program(
    "routed",
    "Send each LLM request only where its data may go. `routedctl` writes and checks the resources that say where.",
    {"Try it": ("demo",), "Run it": ("serve", "operator")},
)

if __name__ == "__main__":
    main()
