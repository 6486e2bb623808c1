"""Precision and recall for personal data, on the labelled sets."""

import json
from collections.abc import Iterator
from pathlib import Path

from stdnum import iban, luhn
from stdnum.pl import pesel
from stdnum.us import itin, ssn

from benchmarks.accuracy.figures import OWN_SETS, Figure, grouped, precision, recall, run
from classifiers.evaluation import Row
from decision.vocabulary import Entity

PII_SETS = ("pii_presidio", "pii_kiji", "pii_contextual")
LEAST_RECALL = {
    Entity.EMAIL: 0.98,
    Entity.IBAN: 0.98,
    Entity.NATIONAL_ID: 0.98,
    Entity.CREDIT_CARD: 0.98,
    Entity.PHONE: 0.85,
}
# Labels of the sets that their `types` leave out.
OUR_TYPES = {
    **dict.fromkeys(("PASSPORTID", "DRIVERLICENSENUM", "US_DRIVER_LICENSE"), Entity.NATIONAL_ID),
    **dict.fromkeys(("PASSWORD", "SECURITYTOKEN"), Entity.SECRET),
}
LEAST_PRECISION = 0.95


def on_public_sets(sets: Path) -> Iterator[Figure]:
    rows = {name: list(_labelled(sets / f"{name}.jsonl")) for name in PII_SETS}
    pooled = run([row for part in rows.values() for row in part]).entities
    issued = run([row for name in PII_SETS for row in _labelled(sets / f"{name}.jsonl", issued_only=True)]).entities
    del pooled[Entity.PERSON]  # names are fitted on these sets
    for entity, score in pooled.items():
        target = LEAST_RECALL.get(Entity(entity))
        yield precision(f"{entity} precision", score, LEAST_PRECISION if target else None)
        if issued[entity].missed != score.missed:
            yield recall(f"{entity} recall, invalid numbers included", score)
        yield recall(f"{entity} recall", issued[entity], target)
    for name, part in rows.items():
        for entity, score in run(part).entities.items():
            if entity in LEAST_RECALL:
                yield precision(f"  {name}: {entity} precision", score)
                yield recall(f"  {name}: {entity} recall, all labels", score)


def _labelled(path: Path, *, issued_only: bool = False) -> Iterator[Row]:
    for row in map(json.loads, path.read_bytes().splitlines()):
        types = {OUR_TYPES[span["orig"]] for span in row["spans"] if span["orig"] in OUR_TYPES}
        for span in row["spans"]:
            value = row["text"][span["start"] : span["end"]]
            if span["type"] in row["types"] and (not issued_only or _could_be_issued(Entity(span["type"]), value)):
                types.add(Entity(span["type"]))
        yield Row(row["text"], frozenset(types))


def by_language() -> Iterator[Figure]:
    """Model-labelled, and written after the rules. Each type in each text counts once."""
    languages = grouped(OWN_SETS / "personal.jsonl", "lang")
    everything = [row for rows in languages.values() for row in rows]
    for language, rows in (("all", everything), *sorted(languages.items())):
        scores = run(rows).entities.values()
        found, missed = sum(score.found for score in scores), sum(score.missed for score in scores)
        raised = found + sum(score.false_alarms for score in scores)
        name = f"personal.jsonl (model-labelled), {language}"
        yield Figure(f"{name}: precision", found / raised if raised else None, f"{found}/{raised}")
        yield Figure(f"{name}: recall", found / (found + missed), f"{found}/{found + missed}")
    for entity, score in run(everything).entities.items():
        yield precision(f"  {entity} precision", score)
        yield recall(f"  {entity} recall", score)


def _could_be_issued(entity: Entity, value: str) -> bool:
    """The sets' generators also invent numbers such as PESEL 12345678901, which a checksum must refuse.

    python-stdnum alone judges that, and not the detectors.
    """
    match entity:
        case Entity.IBAN:
            return bool(iban.is_valid(value, check_country=False))
        case Entity.CREDIT_CARD:
            return bool(luhn.is_valid(value.replace(" ", "").replace("-", "")))
        case Entity.NATIONAL_ID:
            # Nine bare digits carry no checksum: the sets use them for patient and passport numbers too.
            return bool(pesel.is_valid(value) or ("-" in value and (ssn.is_valid(value) or itin.is_valid(value))))
        case _:
            return True
