"""Compares our decisions with routeD's golden cases: `python -m benchmarks.compat SHARED_DIR`."""

import json
import sys
from pathlib import Path

import msgspec

from decision.findings import Findings
from routed_extproc.offline.inputs import flatten, post
from routed_extproc.serving.pipeline import Given
from routed_extproc.testing import Resources

COMPARED = ("outcome", "policy", "selectedTier", "gatewayModel", "dataClass", "fallback", "candidates")
MONEY = ("estimatedCostEUR", "estimatedSavingsEUR")


def comparable(decision: dict, with_money: bool) -> dict:
    kept = {key: decision.get(key) for key in COMPARED + (MONEY if with_money else ())}
    if not with_money:
        kept["candidates"] = [{**each, "estimatedCostEUR": None, "score": None} for each in kept["candidates"]]
    return kept


def differences(folder: Path, case: dict) -> dict:
    findings = msgspec.convert(case["findings"], Findings) if "findings" in case else None
    incoming = post(case["path"], flatten(case["headers"]), json.dumps(case["request"]).encode())
    with Resources(folder / case["resources"]) as resources:
        decision = resources.decide(incoming, Given(findings, case.get("inputTokens"))).decision
    # routeD leaves a top-level `system` out of its token count, so its amounts are lower there.
    with_money = "system" not in case["request"]
    ours = comparable(json.loads(msgspec.json.encode(decision)), with_money)
    theirs = comparable(case["expected"], with_money)
    return {key: {"ours": ours[key], "routeD": theirs[key]} for key in ours if ours[key] != theirs[key]}


def main(shared: Path) -> int:
    folder = shared / "data" / "routed-decisions"
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    agreed = 0
    for case in cases:
        found = differences(folder, case)
        agreed += not found
        print("DIFFERS" if found else "agrees ", case["name"], json.dumps(found) if found else "")
    print(f"{agreed} of {len(cases)} cases agree")
    return 0 if cases and agreed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
