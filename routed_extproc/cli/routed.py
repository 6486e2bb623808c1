"""`routed`: runs the router."""

import sys
from importlib import import_module

import typer

# Each command is the module of that name in this package, with a Typer `app`.
COMMANDS = ("serve", "demo", "operator")


def build(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    # Tracebacks with local variables would print prompts.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Send each LLM request only where its data may go.")(lambda: None)
    for command in commands:
        app.add_typer(import_module(f"{__package__}.{command}").app)
    return app


def main() -> None:
    build(tuple(command for command in COMMANDS if [command] == sys.argv[1:2]) or COMMANDS)(prog_name="routed")


if __name__ == "__main__":
    main()
