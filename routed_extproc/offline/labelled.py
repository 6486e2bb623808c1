"""Examples for the learned router from a file of prompts with each tier's outcome."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec

from classifiers.jsonl import json_lines
from classifiers.learned.encoder import Encoder
from classifiers.learned.features import Prompt
from classifiers.learned.training.examples import Example
from decision.snapshot import Snapshot
from decision.value import Probability
from routed_extproc.ground.refusals import Refusal
from routed_extproc.offline.inputs import DEFAULT_PATH, InputError, post
from routed_extproc.offline.router import OfflineRouter

_Outcome = bool | Probability | None
# Training has no caller waiting, and a missed deadline would change the features.
_PATIENT_MS = 30_000


class _Row(msgspec.Struct, frozen=True):
    text: str
    outcomes: dict[str, _Outcome] = {}
    strong: _Outcome = None
    weak: _Outcome = None
    contaminated: bool = False


class Labelled(NamedTuple):
    # By prompt, then by tier.
    outcomes: dict[str, dict[str, float]]
    # Why rows were left out, and how many.
    skipped: Counter[str]


def read_labelled(path: Path, snapshot: Snapshot, strong: str = "strong", weak: str = "weak") -> Labelled:
    """Rows with one text are averaged, so that no prompt is both trained on and held out. Raises `InputError`."""
    seen: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    skipped: Counter[str] = Counter()
    for where, row in _rows(path):
        if row.contaminated:
            skipped["marked contaminated"] += 1
            continue
        pairs = [*row.outcomes.items(), (strong, row.strong), (weak, row.weak)]
        given = [(tier, float(outcome)) for tier, outcome in pairs if outcome is not None]
        if not given or not row.text.strip():
            raise InputError(f"{where}: a row needs a `text`, and either `outcomes` or `strong` and `weak`")
        for tier, outcome in given:
            if tier not in snapshot.tiers:
                hint = "" if tier in row.outcomes else "; name the two tiers with --strong and --weak"
                raise InputError(f"{where}: there is no tier {tier[:64]!r} among {', '.join(snapshot.tiers)}{hint}")
            seen[row.text][tier].append(outcome)
    means = {text: {tier: fmean(values) for tier, values in tiers.items()} for text, tiers in seen.items()}
    return Labelled(means, skipped)


def examples_of(
    rows: Iterable[tuple[str, dict[str, float]]], snapshot: Snapshot, encoder: Encoder | None
) -> Iterator[Example]:
    """Each prompt takes the path of a real request, so training sees what serving will. Raises `SetupError`."""
    with OfflineRouter(_for_training(snapshot)) as router:
        for text, outcomes in rows:
            body = msgspec.json.encode({"model": "auto", "messages": [{"role": "user", "content": text}]})
            try:
                ruling = router.decide(post(DEFAULT_PATH, (), body))
            except Refusal as refusal:
                raise InputError(f"the router would refuse one of the prompts: {refusal}") from None
            if ruling.findings.degraded:
                raise InputError(f"the profile's classifier failed ({', '.join(ruling.findings.degraded)})")
            encoded = encoder.encode(ruling.reading.texts.user_turns[-1]) if encoder else None
            yield Example(Prompt.of(ruling.facts.request, ruling.findings), outcomes, encoded)


def _for_training(snapshot: Snapshot) -> Snapshot:
    replace, profile = msgspec.structs.replace, snapshot.profile
    profile = replace(profile, learned_router=None, classifier=replace(profile.classifier, timeout_ms=_PATIENT_MS))
    return Snapshot(replace(snapshot.content, profile=profile))


def _rows(path: Path) -> Iterator[tuple[str, _Row]]:
    for where, value in json_lines(path, InputError):
        try:
            yield where, msgspec.convert(value, _Row)
        except msgspec.ValidationError as error:
            raise InputError(f"{where}: {error}") from None
