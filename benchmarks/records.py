"""The record store at size: what a record costs to write, load and keep, and how fast it is read.

python benchmarks/records.py [--records 1000000] [--database-url URL] [--state-dir FOLDER] [--only-report]

The examples are decided once. Their records are then written over the 28 days that began last month, for 20 tenants of
very unequal size, with sessions of ten steps. Each step after the first is a child of the first. With --only-report
the report has its hardest case: every agent has a daily budget, and every request is observed, and so an exception.
Then only one batch goes through the loader, and the rest are copies of it, which fills several times quicker.
The database must be empty, unless --state-dir names the folder of an earlier run, whose records are then read again.
"""

import argparse
import asyncio
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import select, update

from decision.snapshot import Snapshot
from routed_extproc.ground.traffic import Incoming
from routed_extproc.records.chain import Writer, chain_end, sign_link
from routed_extproc.records.database import Database
from routed_extproc.records.delivery import Delivery
from routed_extproc.records.ids import new_id
from routed_extproc.records.keys import load_keys
from routed_extproc.records.loader import Loader
from routed_extproc.records.outcome import Answer, CostKind
from routed_extproc.records.reader import Reader
from routed_extproc.records.record import Attestation, Kind, ParentLink
from routed_extproc.records.report.month import Month
from routed_extproc.records.schema import decisions, outcomes, writers
from routed_extproc.records.spending import add_outcomes
from routed_extproc.records.spool import Spool
from routed_extproc.records.state import StateDir
from routed_extproc.records.sums import HOUR
from routed_extproc.records.views import OUTCOME_WORDS, Filters
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.pipeline import Pipeline, Ruling
from routed_extproc.serving.recorder import Recorder
from routed_extproc.snapshots.files import load

EXAMPLES = Path(__file__).parents[1] / "examples"
SPAN = timedelta(days=28)
MONTH = Month.parse(f"{datetime.now(UTC).replace(day=1) - timedelta(1):%Y-%m}")
NOW = MONTH.since + SPAN
# As at 2,000 requests a second.
BATCH = 2000
TENANTS = [f"tenant-{number}" for number in range(20)]
# Forked from a large process, a child's peak starts at its parent's, so a small one stands in between.
PEAK_OF = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "usage = resource.getrusage(resource.RUSAGE_CHILDREN); print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime)"
)


async def example_rulings(only_report: bool) -> list[Ruling]:
    plain = load([EXAMPLES / "resources.yaml"]).snapshot
    assert plain
    document = json.loads(plain.canonical)
    for policy in document["policies"] if only_report else ():
        policy |= {"observes": True, "budget": {"amount": 10**9, "period": "day", "per": "agent"}}
    snapshot = Snapshot.restore(json.dumps(document).encode())
    pipeline, rulings = Pipeline(snapshot), []
    for request in sorted(EXAMPLES.glob("*/request.json")):
        path = json.loads(request.with_name("scenario.json").read_text()).get("path", "/v1/chat/completions")
        rulings.append(await pipeline.decide(Incoming("POST", path, (), request.read_bytes()), Identity("header")))
    return rulings


def traffic(rulings: list[Ruling], count: int) -> Iterator[tuple[Ruling, datetime]]:
    chance, weights = random.Random(1), [2.0**-rank for rank in range(len(TENANTS))]
    tenant, parent = "", None
    for number in range(count):
        ruling, at = chance.choice(rulings), NOW - SPAN + SPAN * (number / count)
        decision, (session, step) = replace(ruling.decision, id=new_id(at)), divmod(number, 10)
        if step == 0:
            # The rarest values are the oldest, where a scan from the newest would find them last.
            tenant, parent = chance.choices(TENANTS, weights)[0] if number else "rare", None
        caller = replace(ruling.facts.caller, tenant=tenant, agent=f"agent-{session % 10}")
        facts = replace(ruling.facts, caller=caller)
        name = f"{session * 2654435761 % 2**32:08x}"
        run = replace(ruling.run, session=f"session-{name}", instance=f"run-{name}", step=f"step-{step}")
        yield replace(ruling, decision=decision, facts=facts, run=run, parent=parent), at
        parent = parent or ParentLink(Attestation.VERIFIED, decision.id)


def answer(ruling: Ruling, at: datetime) -> Answer:
    decision = ruling.decision
    whose = decision.id, ruling.facts.caller.tenant, decision.selected_tier or "", int(at.timestamp())
    if at.second == 0:
        return Answer(*whose, "unreachable", 30)
    return Answer(*whose, "succeeded", 30, 200, 1.5, 2.5, 9, 8, 17, CostKind.EXACT)


def fill(state: StateDir, database: Database, count: int, only_report: bool) -> None:
    keys = load_keys(state.key, None, create=True)
    spool, loader = Spool(state.spool, keys.signing), Loader(database, keys, state.spool, state.rejected)
    recorder, source = Recorder(spool, keys), traffic(asyncio.run(example_rulings(only_report)), count)
    loader.prepare()
    writing = loading = 0.0
    for start in range(0, count, BATCH):
        batch = [each for _, each in zip(range(BATCH), source, strict=False)]
        began = time.process_time()
        for number, (ruling, at) in enumerate(batch, start):
            recorder.token(ruling)
            recorder.record(ruling, Kind.TRAFFIC if number else Kind.PROBE, at)
        spool.append_outcomes([answer(ruling, at) for ruling, at in batch if ruling.decision.selected_tier])
        written = time.process_time()
        loader.drain()
        writing, loading = writing + written - began, loading + time.process_time() - written
    spool.close()
    loader.drain()
    print(f"CPU per record: {writing / count * 1e6:.1f} us to write, {loading / count * 1e6:.1f} us to load")


def repeat(state: StateDir, database: Database, count: int) -> None:
    """Copies the stored batch under new ids until there are `count`, signed but without the sums of the overview."""
    key = load_keys(state.key, None, create=False).signing
    with database.reading() as connection:
        models = connection.execute(select(decisions).order_by(decisions.c.sequence)).all()
        answers = {row.decision: Answer(*row) for row in connection.execute(select(outcomes))}
    writer, head, mac = Writer(models[0].writer, key.id), len(models), models[-1].mac
    parts = [(row[1:-4], row.body.encode().split(row.id.encode()), answers.get(row.id)) for row in models]
    while head < count:
        rows, answered = [], []
        for sequence in range(head + 1, min(count, head + 10 * BATCH) + 1):
            at = NOW - SPAN + SPAN * (sequence / (count + 1))
            (indexed, pieces, answer), name, previous = parts[sequence % len(parts)], new_id(at), mac
            mac = sign_link(key, writer.id, sequence, previous, body := name.encode().join(pieces))
            rows.append((name, *indexed, sequence, previous, mac, body.decode()))
            if answer:
                answered.append(replace(answer, decision=name, time=int(at.timestamp()) // HOUR * HOUR))
        head += len(rows)
        with database.writing(math.inf) as connection:
            database.insert_rows(connection, decisions, rows)
            add_outcomes(database, connection, answered)
            seal = key.sign("head", chain_end(writer, head, mac))
            connection.execute(update(writers).values(head=head, head_mac=mac, head_seal=seal))


def stored_bytes(database: Database) -> int:
    postgres = "SELECT pg_database_size(current_database())"
    sqlite = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with database.reading() as connection:
        return int(connection.exec_driver_sql(postgres if database.shared else sqlite).scalar_one())


def timed(name: str, work: Callable[[], object]) -> None:
    seconds = []
    for _ in range(7):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    print(f"{name:<52}{statistics.median(seconds) * 1e3:8.1f} ms, slowest {max(seconds) * 1e3:.1f}")


def read(reader: Reader) -> None:
    newest, oldest = reader.list(None).decisions[0], reader.list("rare").decisions[-1]
    personal = reader.list(None, Filters(data_class="personal")).decisions[0]
    plain = next(each for each in reader.list(None).decisions if each.selected_tier and not each.data_class)
    filters = {
        "no filter": Filters(),
        "session": Filters(session=oldest.session_id),
        "instance": Filters(instance=oldest.instance_id),
        "step": Filters(step="step-3"),
        "outcome": Filters(outcomes=OUTCOME_WORDS["selected"]),
        "policy": Filters(policy=newest.policy),
        "tier": Filters(tier=personal.selected_tier),
        "class": Filters(data_class="personal"),
        "jurisdiction": Filters(jurisdiction="US"),
        "forbidden today": Filters(forbidden_today=True),
        "unreachable": Filters(delivery=Delivery.UNREACHABLE),
        "an hour long ago": Filters(since=NOW - timedelta(days=27, hours=1), until=NOW - timedelta(days=27)),
        "one in a million": Filters(kind=Kind.PROBE),
        "class and tier that never meet": Filters(data_class="personal", tier=plain.selected_tier),
        "step and one in a million": Filters(step="step-0", kind=Kind.PROBE),
    }
    for tenant in (None, TENANTS[0], "rare"):
        for name, chosen in filters.items():
            timed(f"page, {tenant or 'all tenants'}: {name}", lambda t=tenant, f=chosen: reader.list(t, f))
    timed("trace with nine children", lambda: reader.trace("rare", oldest.id))
    timed("session", lambda: reader.steps("rare", "session", oldest.session_id))
    for hours in (1, 24, 24 * 7, 24 * 28):
        timed(f"overview of {hours} hours", lambda h=hours: reader.overview(None, NOW - timedelta(hours=h), NOW))


def command(*arguments: str) -> None:
    routedctl = "from routed_extproc.cli.ctl import main; main()"
    run = [sys.executable, "-c", PEAK_OF, sys.executable, "-c", routedctl, *arguments]
    began = time.perf_counter()
    output = subprocess.run(run, check=True, capture_output=True, text=True).stdout
    passed, (summary, *_, usage) = time.perf_counter() - began, output.splitlines()
    peak, seconds = map(float, usage.split())
    name = " ".join(takewhile(lambda word: word != "--state-dir", arguments))
    print(f"{name}: {summary[:60]}; peak {peak / 1024:.0f} MB, {seconds:.1f} s of CPU, {passed:.1f} s in all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--database-url")
    parser.add_argument("--state-dir")
    parser.add_argument("--only-report", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.state_dir or scratch
        state = StateDir(Path(folder))
        filled = state.key.exists()
        state.create()
        database = state.open_database(options.database_url)
        if not filled:
            fill(state, database, BATCH if options.only_report else options.records, options.only_report)
            if options.only_report:
                repeat(state, database, options.records)
        print(f"{stored_bytes(database) / options.records:.0f} bytes per record, with indexes")
        where = ["--state-dir", folder, *(["--database-url", options.database_url] if options.database_url else [])]
        for form in ([], ["--json"], ["--csv"], ["--html"], ["--tenant", TENANTS[0]]):
            command("report", "--month", str(MONTH), *form, *where)
        if not options.only_report:
            read(Reader(database))
            command("replay", *where, "--since", (NOW - SPAN / 20).isoformat())
            command("replay", *where)
            command("audit", "verify", *where)
        database.close()


if __name__ == "__main__":
    main()
