"""A program whose commands are the modules of those names in this package, each with a Typer `app`."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, NamedTuple

if TYPE_CHECKING:
    import typer

# At the default threshold of 700, the garbage collector scans the modules over and over while they load.
_ALLOCATIONS_PER_COLLECTION = 100_000


class Program(NamedTuple):
    name: str
    summary: str
    tasks: dict[str, tuple[str, ...]]  # the commands, under the headings of --help
    short_lived: bool = False

    def app_for(self, wanted: str) -> "typer.Typer":
        """Imports only the wanted command, which keeps start-up short. For any other word, all of them."""
        import typer  # late, after the collector's threshold is raised

        from routed_extproc.cli.usage import Command, Group

        def print_version(asked: bool) -> None:
            if asked:
                from importlib.metadata import version

                print(self.name, version("routed-extproc"))
                raise typer.Exit

        # Tracebacks with local variables would print prompts.
        app = typer.Typer(cls=Group, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

        @app.callback(help=self.summary, no_args_is_help=True)
        def _options(
            _: Annotated[bool, typer.Option("--version", callback=print_version, help="Show the version.")] = False,
        ) -> None: ...

        task_of = {name: task for task, names in self.tasks.items() for name in names}
        for name in [wanted] if wanted in task_of else [] if wanted == "--version" else task_of:
            part = import_module(f"{__package__}.{name.replace('-', '_')}").app
            for command in part.registered_commands:
                # A Typer without a name holds one command, which Typer lifts into the program.
                command.cls, command.rich_help_panel = Command, None if part.info.name == name else task_of[name]
            app.add_typer(part, cls=Group, rich_help_panel=task_of[name], no_args_is_help=True)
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
