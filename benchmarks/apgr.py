"""How well the learned router chooses between a strong and a weak model: `python -m benchmarks.apgr SHARED_DIR`.

It runs the steps of `routedctl train router --held-out 0.5 --seed N` for ten seeds, encoding each prompt only once.
"""

import sys
from pathlib import Path
from statistics import fmean, stdev

from classifiers.learned.encoder import MINILM, Encoder
from classifiers.learned.training.examples import Example, split
from classifiers.learned.training.report import Apgr, evaluate
from classifiers.learned.training.trainer import train
from decision.snapshot import Snapshot
from routed_extproc.cli.resources import load_snapshot
from routed_extproc.offline.labelled import examples_of, read_labelled

SETS = ("gsm8k", "mmlu")
SPLITS = 10
REQUIRED = 0.62


def measure(snapshot: Snapshot, examples: list[Example], seed: int) -> Apgr:
    seen, held_out = split(examples, 0.5, seed)
    predictor = train(snapshot, seen, difficulty=MINILM).predictor(snapshot)
    result = evaluate(predictor, snapshot, held_out, list(snapshot.tiers.values())).apgr
    if result is None:
        sys.exit("the strong model is no better than the weak one on this half, so there is no gap to recover")
    return result


def main(shared: Path) -> int:
    snapshot, encoder = load_snapshot([Path(__file__).parent / "data" / "apgr-resources.yaml"]), Encoder(MINILM)
    print(f"APGR on a held-out half; the router trained on the other half. Mean (deviation) of {SPLITS} splits.")
    print(f"{'set':<8}{'prompts':>8}{'router':>16}{'longest first':>16}{'random':>16}", flush=True)
    means = []
    for name in SETS:
        labelled = read_labelled(shared / "data" / "sets" / f"router_{name}.jsonl", snapshot)
        examples = list(examples_of(labelled.outcomes.items(), snapshot, encoder))
        results = [measure(snapshot, examples, seed) for seed in range(SPLITS)]
        columns = list(zip(*((each.router, each.longest_first, each.random) for each in results), strict=True))
        cells = (f"{fmean(column):.3f} ({stdev(column):.3f})".rjust(16) for column in columns)
        print(f"{name:<8}{len(examples):>8}", *cells, sep="", flush=True)
        means.append(fmean(columns[0]))
    if min(means) < REQUIRED:
        print(f"below the required {REQUIRED}", file=sys.stderr)
        return 3
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m benchmarks.apgr SHARED_DIR")
    sys.exit(main(Path(sys.argv[1])))
