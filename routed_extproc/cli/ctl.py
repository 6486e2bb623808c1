"""`routedctl`: works on resource files offline, and asks a running router."""

import sys
from importlib import import_module

import typer

# Each command is the module of that name in this package, with a Typer `app`.
COMMANDS = (
    "init",
    "validate",
    "explain",
    "simulate",
    "envoy-config",
    "test",
    "prove",
    "diff",
    "eval",
    "decisions",
    "routing",
    "replay",
    "audit",
    "snapshot",
    "crd",
    "conformance",
    "models",
    "train",
)


def build(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    # Tracebacks with local variables would print prompts.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Check, explain and inspect the routing of LLM requests.")(lambda: None)
    for command in commands:
        app.add_typer(import_module(f"{__package__}.{command.replace('-', '_')}").app)
    return app


def main() -> None:
    # Importing only the command that runs keeps start-up short.
    build(tuple(command for command in COMMANDS if [command] == sys.argv[1:2]) or COMMANDS)()
