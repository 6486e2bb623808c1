import itertools
import random
from datetime import UTC, datetime, timedelta

import pytest

from decision.vocabulary import Outcome
from routed_extproc.ground.refusals import Refusal
from routed_extproc.records import delegation, listing
from routed_extproc.records.ids import new_id
from routed_extproc.records.record import Kind
from routed_extproc.records.views import OUTCOME_WORDS, Filters, Reported
from tests.support.records import Store
from tests.support.service import INJECTION, PERSONAL, PLAIN

NOW = datetime.now(UTC).replace(microsecond=0)
GOOD = Reported(success=True)


def ago(**span):
    return NOW - timedelta(**span)


def pages(reader, tenant=None, filters=None, limit=3):
    before = None
    while True:
        page = reader.list(tenant, filters or Filters(), before, limit)
        yield [each.id for each in page.decisions]
        if not (before := page.next):
            return


@pytest.mark.parametrize("few_records", [0, 1000], ids=["large tenants", "small tenants"])
def test_every_pair_of_filters_pages_like_a_plain_scan(store, monkeypatch, few_records):
    monkeypatch.setattr(listing, "_FEW_RECORDS", few_records)
    mix = itertools.product(("a", "b", ""), (PLAIN, PERSONAL, INJECTION), ("auto", "eu-model"), ("false", "true"))
    records = [
        store.decide(
            prompt,
            model,
            tenant=tenant,
            dry_run=dry,
            at=ago(minutes=n * 7 % 36),
            session=f"s{n % 2}",
            instance=f"i{n % 3}",
            step=f"t{n % 5}",
        )
        for n, (tenant, prompt, model, dry) in enumerate(mix)
    ]
    tests = {
        ("session", "s1"): lambda r: r.session == "s1",
        ("instance", "i2"): lambda r: r.instance == "i2",
        ("step", "t0"): lambda r: r.step == "t0",
        ("outcomes", OUTCOME_WORDS["selected"]): lambda r: r.decision.outcome is not Outcome.BLOCK,
        ("outcomes", OUTCOME_WORDS["BLOCK"]): lambda r: r.decision.outcome is Outcome.BLOCK,
        ("policy", "all"): lambda r: r.decision.policy == "default/all",
        ("policy", "other/all"): lambda r: False,
        ("tier", "us"): lambda r: r.decision.selected_tier == "us",
        ("data_class", "personal"): lambda r: r.decision.data_class == "personal",
        ("kind", Kind.DRY_RUN): lambda r: r.decision.dry_run,
        ("since", ago(minutes=20)): lambda r: r.time >= ago(minutes=20),
        ("until", ago(minutes=10)): lambda r: r.time < ago(minutes=10),
    }
    records.sort(key=lambda record: record.time, reverse=True)
    for tenant, pair in itertools.product((None, "a", ""), itertools.combinations_with_replacement(tests, 2)):
        chosen = dict(pair)
        expected = [r.id for r in records if tenant in (None, r.tenant) and all(tests[f](r) for f in chosen.items())]
        assert list(itertools.chain(*pages(store.reader, tenant, Filters(**chosen), 7))) == expected, (tenant, chosen)


def test_paging_neither_skips_nor_repeats_while_two_routers_deliver_late(tmp_path, postgres, key_file):
    url = postgres.new_database()
    with Store(tmp_path / "a", url, key_file=key_file) as one, Store(tmp_path / "b", url, key_file=key_file) as two:
        stored = {router.decide(at=ago(seconds=n // 2)).id for n in range(20) for router in (one, two)}
        two.loader.drain()
        seen = []
        for turn, page in enumerate(pages(one.reader)):
            seen += page
            if turn < 8:
                one.decide()
                two.decide(at=ago(seconds=turn // 2))
                stored.add(two.decide(at=ago(seconds=8)).id)  # late, and still ahead of the cursor
                two.loader.drain()
        assert seen == sorted(set(seen), reverse=True)
        assert stored <= set(seen)
        assert one.command("audit", "verify", "--record-key-file", key_file)[1]["records"] == 64


def test_a_trace_has_the_record_its_snapshot_and_its_feedback(store):
    record = store.decide(PERSONAL, tenant="a", agent="bot", session="O'Brien \\ 100% ü")
    assert store.reader.add_feedback("a", record.id, GOOD, "app\x00")  # while it is still in the spool
    trace = store.reader.trace("a", record.id)
    assert (trace.record, trace.snapshot.hash) == (record, store.snapshot.hash)
    assert [(each.outcome, each.source) for each in trace.feedback] == [(GOOD, "app\x00")]
    assert store.ids(session=record.session) == [record.id]


def test_a_tenant_sees_nothing_of_another(store):
    theirs = store.decide(PERSONAL, tenant="a", session="s")
    own = store.decide(tenant="b", session="s", parent=theirs.id)
    reader = store.reader
    for stranger in ("b", "", "A", "%", "a\x00", "all"):
        assert reader.trace(stranger, theirs.id) is None
        reader.add_feedback(stranger, theirs.id, GOOD)
        assert theirs.id not in store.ids(stranger) + store.ids(stranger, session="s")
    assert reader.trace("a", theirs.id).feedback == ()
    assert [each.record.id for each in reader.steps("b", "session", "s").steps] == [own.id]
    assert [reader.overview(tenant, ago(hours=1)).total.requests for tenant in (None, "b", "all", "")] == [2, 1, 0, 0]
    # Not even the operator is shown a link across tenants.
    assert reader.trace(None, own.id).parent is None
    assert reader.trace(None, theirs.id).children.children == reader.ancestors(None, own.id) == ()


def test_feedback_waits_for_a_decision_in_another_routers_spool(tmp_path, postgres, key_file):
    url = postgres.new_database()
    with Store(tmp_path / "a", url, key_file=key_file) as one, Store(tmp_path / "b", url, key_file=key_file) as two:
        record = two.decide(tenant="a")
        assert one.reader.add_feedback("a", record.id, GOOD, "own")
        one.reader.add_feedback("b", record.id, GOOD, "stranger")
        assert not one.reader.add_feedback("a", new_id(ago(days=9)), GOOD)
        assert [each.source for each in two.reader.trace(None, record.id).feedback] == ["own"]


def test_feedback_does_not_tell_a_tenant_which_ids_others_have(store):
    for at in (NOW, ago(days=9)):
        ids = (store.decide(tenant="a", at=at).id, new_id(at))
        expected = store.database.shared and at == NOW
        assert [store.reader.add_feedback("b", each, GOOD) for each in ids] == [expected, expected]
        assert store.reader.trace(None, ids[0]).feedback == ()


def test_children_steps_and_ancestors_are_paged(store):
    root = store.decide(session="s")
    children = [store.decide(parent=store.tokens[root.id], session="s").id for _ in range(3)]
    grandchild = store.decide(parent=children[0].lower())
    first = store.reader.trace(None, root.id, limit=2).children
    rest = store.reader.trace(None, root.id, first.next, limit=2).children
    assert ([each.id for each in first.children + rest.children], rest.next) == (children, None)
    chain = store.reader.ancestors(None, grandchild.id)
    assert [(each.id, each.attestation) for each in chain] == [(children[0], "claimed"), (root.id, "verified")]
    steps = store.reader.steps(None, "session", "s", root.id, limit=2)
    assert ([each.record.id for each in steps.steps], steps.next) == (children[:2], children[1])


def flattened(children, level=1):
    for each in children:
        yield level, each
        yield from flattened(each.children, level + 1)


@pytest.mark.parametrize(("levels", "siblings", "deeper"), [(99, 99, 99), (3, 99, 99), (99, 2, 99), (99, 99, 5)])
def test_a_tree_stays_in_its_bounds_and_says_where_it_was_cut(store, monkeypatch, levels, siblings, deeper):
    for name, value in (("MOST_LEVELS", levels), ("MOST_SIBLINGS", siblings), ("MOST_DEEPER", deeper)):
        monkeypatch.setattr(delegation, name, value)
    root, choose = store.decide(tenant="a").id, random.Random(1).choice
    born = {root: []}
    for _ in range(40):
        parent = choose(list(born))
        child = store.decide(tenant="a", parent=store.tokens[parent]).id
        born[parent].append(child)
        born[child] = []
        store.decide(tenant="b", parent=child)
    tree = list(flattened(store.reader.trace(None, root).children.children))
    assert (len(tree) == 40) == (levels == siblings == deeper)
    assert max(level for level, _ in tree) <= levels
    assert sum(level > 1 for level, _ in tree) <= deeper
    for _, each in tree:
        shown = [child.id for child in each.children]
        assert shown == born[each.id][: min(len(shown), siblings)]
        assert each.more_children == (shown != born[each.id])


def test_a_cycle_in_an_edited_database_ends(local):
    root = local.decide().id
    child = local.decide(parent=root).id
    local.sql("UPDATE decisions SET parent = :child WHERE id = :root", child=child, root=root)
    assert [each.id for _, each in flattened(local.reader.trace(None, root).children.children)] == [child, root]


@pytest.mark.parametrize(("hours", "width"), [(1, 60), (24, 3600), (24 * 30, 86400), (24 * 900, 5 * 86400)])
def test_the_overview_counts_traffic_only(store, hours, width):
    counted = []
    for prompt in (PLAIN, PLAIN, PERSONAL, INJECTION):
        counted.append(store.decide(prompt, at=ago(minutes=5)))
        store.decide(prompt, dry_run="true")
        store.decide(prompt, kind=Kind.DECIDE)
        store.loader.drain()
    store.decide(at=ago(days=1000))
    overview = store.reader.overview(None, ago(hours=hours))
    total = overview.total
    assert (overview.bucket_seconds, total.requests, total.blocked) == (width, 4, 1)
    assert total.by_jurisdiction == {"US": 2, "EU": 1}
    assert total.cost_eur == pytest.approx(sum(each.decision.estimated_cost_eur or 0 for each in counted))
    assert total.savings_eur == pytest.approx(sum(each.decision.estimated_savings_eur or 0 for each in counted))
    (busy,) = (bucket for bucket in overview.buckets if bucket.requests)
    assert busy.start <= ago(minutes=5) < busy.start + timedelta(seconds=width)


def test_odd_queries_are_refused_or_find_nothing(store):
    store.decide()
    for arguments in ({"before": "x"}, {"limit": 0}, {"limit": 10**9}):
        with pytest.raises(Refusal):
            store.reader.list(None, **arguments)
    assert (
        store.ids(session="\x00") == store.ids(tier="\ud800") == store.ids(since=datetime.max.replace(tzinfo=UTC)) == []
    )
    assert store.reader.trace(None, "'; --") is None
    widest = store.reader.overview(None, datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
    assert widest.total.requests == 1
