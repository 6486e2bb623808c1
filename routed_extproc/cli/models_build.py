"""`routedctl models build`: from nothing to a working classifier."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from classifiers.interface import SetupError, needs_extra
from routed_extproc.cli.console import AsJson, failing_on, print_json, printable

OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="Where to write the model and its profile.")]


def build(out: OutFolder = Path("model"), as_json: AsJson = False) -> None:
    """Download a multilingual encoder, attach the built-in heads, and write an ONNX classifier with its profile."""
    with building() as progress:
        from classifiers.building.bundle import prepare, write_bundle
        from classifiers.building.encoder import Encoder
        from classifiers.building.heads import load_heads

        prepare(out)
        encoder = Encoder.download(progress)
        progress("Writing the model", 0, 1)
        profile = write_bundle(encoder, load_heads(), out)
        progress("Writing the model", 1, 1)
    if as_json:
        print_json({"profile": str(profile)})
    else:
        print_profile(profile)


@contextmanager
def building() -> Iterator[Callable[[str, int, int | None], None]]:
    """Shows a bar for each step on a terminal, and a line for each elsewhere. Ends the command on a `SetupError`."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console, steps = Console(stderr=True), dict[str, TaskID]()
    bars = Progress(console=console, disable=not console.is_terminal)

    def show(step: str, done: int, total: int | None) -> None:
        if step not in steps:
            steps[step] = bars.add_task(step, total=total)
            if bars.disable:
                print(step, file=sys.stderr)
        bars.update(steps[step], completed=done)

    with failing_on(SetupError), needs_extra("building a model"), bars:
        yield show


def print_profile(profile: Path) -> None:
    print(profile.read_text("utf-8"), end="", flush=True)
    path = printable(shlex.quote(str(profile)))
    print(
        f"\nWrote model.onnx, tokenizer.json and {path}. To use them:\n"
        "- If your resources hold a RouterProfile named `default` (`routedctl init` writes one into policy.yaml),\n"
        "  replace its `spec.classifier` with the one above. Two profiles cannot share a name.\n"
        f"- Otherwise, copy {path} into your resources.",
        file=sys.stderr,
    )
