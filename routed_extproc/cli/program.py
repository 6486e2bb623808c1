"""A program whose commands are the modules of those names in this package, each with a Typer `app`."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import typer

# At the default threshold of 700, the garbage collector scans the modules over and over while they load.
_ALLOCATIONS_PER_COLLECTION = 100_000


class Program(NamedTuple):
    name: str
    summary: str
    commands: tuple[str, ...]
    short_lived: bool = False

    def app_for(self, wanted: str) -> "typer.Typer":
        """Imports only the wanted command, which keeps start-up short. For any other word, all of them."""
        import typer  # late, after the collector's threshold is raised

        # Tracebacks with local variables would print prompts.
        app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
        app.callback(help=self.summary)(lambda: None)
        for command in [wanted] if wanted in self.commands else self.commands:
            app.add_typer(import_module(f"{__package__}.{command.replace('-', '_')}").app)
        return app

    def __call__(self) -> None:
        if self.short_lived:
            gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
            atexit.register(gc.freeze)  # spares a last scan at exit
        # To find plugins, pydantic would read the metadata of every installed package.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        self.app_for("".join(sys.argv[1:2]))(prog_name=self.name)
