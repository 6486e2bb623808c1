"""`routed`: runs the router."""

from routed_extproc.cli.program import Program

main = Program("routed", "Send each LLM request only where its data may go.", ("serve", "demo", "operator"))

if __name__ == "__main__":
    main()
