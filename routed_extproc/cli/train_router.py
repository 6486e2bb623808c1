"""The steps of `routedctl train router`, with progress and messages. They need the `onnx` extra."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from classifiers.interface import SetupError
from classifiers.learned.encoder import MINILM, Encoder, EncoderFiles
from classifiers.learned.predictor import load_head
from classifiers.learned.training.examples import TrainingError
from classifiers.learned.training.run import Lessons, Result, train_and_save
from decision.snapshot import Snapshot
from routed_extproc.cli.console import counted, fail
from routed_extproc.cli.downloads import fetch
from routed_extproc.offline.inputs import InputError
from routed_extproc.offline.labelled import examples_of, read_labelled
from routed_extproc.offline.rated import rated_examples
from routed_extproc.records.archive import open_archive
from routed_extproc.records.errors import RecordsError
from routed_extproc.records.state import StateDir

__all__ = ["described", "encoder_files", "explained", "from_file", "from_records", "train_and_save"]

_FLOORS_SHOWN = 7


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (SetupError, InputError, RecordsError, TrainingError) as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}")


def encoder_files(model: str | None, tokenizer: str | None) -> EncoderFiles:
    return EncoderFiles(model, tokenizer) if model and tokenizer else MINILM


def from_file(path: Path, snapshot: Snapshot, tiers: tuple[str, str], files: EncoderFiles | None) -> Lessons:
    labelled = read_labelled(path, snapshot, *tiers)
    for uri in (files.model, files.tokenizer) if files else ():
        fetch(uri)
    examples = examples_of(labelled.outcomes.items(), snapshot, Encoder(files) if files else None)
    return Lessons(list(counted(examples, "prompts")), labelled.skipped, files)


def from_records(state: StateDir, database_url: str | None, snapshot: Snapshot) -> Lessons:
    """Records hold no text, so the difficulty head can only be that of the router which served them."""
    current, skipped = snapshot.profile.learned_router, Counter[str]()
    head = load_head(current.uri) if current else None
    with open_archive(state, database_url) as archive:
        examples = list(counted(rated_examples(archive, snapshot, head.id if head else None, skipped), "records"))
    if not examples and not skipped:
        fail("no record has feedback yet; send it to POST /v1/feedback, or train from a file with --data")
    return Lessons(examples, skipped, head)


def described(result: Result) -> Iterator[str]:
    report = result.report
    yield f"trained on {result.trained_on:,} examples; measured on {report.held_out:,} others"
    yield from (f"left out {count:,}: {cause}" for cause, count in result.skipped.items())
    yield f"\n{'':<16}{'Brier':>8}{'log loss':>10}{'calibration error':>19}"
    for name, errors in (("learned router", report.router), ("tier priors", report.priors)):
        yield f"{name:<16}{errors.brier:>8.3f}{errors.log_loss:>10.3f}{errors.calibration_error:>19.3f}"
    yield f"{report.confident:.0%} of the predictions clear minConfidence; the rest count as the prior"
    if report.router.brier >= report.priors.brier:
        yield "The router does not beat the tier priors. Gather more examples before you use it."
    if apgr := report.apgr:
        yield f"APGR {apgr.router:.3f} (longest first {apgr.longest_first:.3f}, random {apgr.random:.3f})"
    yield f"\nqualityFloor  EUR per 1,000  {'measured' if report.measured else 'predicted'} quality"
    last = len(report.curve) - 1
    for point in dict.fromkeys(report.curve[round(at * last / (_FLOORS_SHOWN - 1))] for at in range(_FLOORS_SHOWN)):
        yield f"{point.floor:>12.2f}{point.cost_eur:>15.4f}  {point.quality:.3f}"
    yield f"\nThe plot is {result.plot}."
    yield "Set learnedRouter.enabled in a RoutingPolicy, and add to the RouterProfile's spec:\n"
    calibration = ", ".join(f"{name}: {value:.4f}" for name, value in result.calibration.items())
    yield f"  learnedRouter:\n    uri: {result.uri}\n    calibration: {{{calibration}}}"
