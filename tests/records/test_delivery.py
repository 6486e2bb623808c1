import asyncio
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from routed_extproc.records.delivery import Delivery
from routed_extproc.records.facets import add_facets, facet_id, facet_of
from routed_extproc.records.store import RecordStore
from tests.support.records import answer_to
from tests.support.service import PERSONAL


def reach(store):
    return store.reader.overview(None, datetime.now(UTC) - timedelta(hours=1)).reach


def test_a_record_and_its_outcome_may_be_loaded_in_any_order(store):
    late, failed, silent = store.decide(), store.decide(), store.decide()
    assert reach(store).by_delivery == {"unknown": 3}
    early = replace(late, decision=replace(late.decision, id=late.id[:-4] + "0000"))
    store.spool.append_outcomes([answer_to(early), answer_to(late), replace(answer_to(failed), ending="failed")])
    store.loader.drain()
    store.put(early)
    assert reach(store).by_delivery == {"answered": 2, "failed": 1, "unknown": 1}
    assert set(store.ids(delivery=Delivery.ANSWERED)) == {early.id, late.id}
    assert (store.ids(delivery=Delivery.FAILED), store.ids(delivery=Delivery.UNKNOWN)) == ([failed.id], [silent.id])
    assert store.sql("SELECT count(*) FROM unanswered") == [(2,)]


def test_rows_that_an_older_router_loads_get_their_place_while_this_one_runs(store):
    def load_as_the_older_one():
        old = facet_of(store.decide(PERSONAL), None)
        with store.database.writing() as connection:
            add_facets(store.database, connection, [old])
        store.sql("UPDATE rollups SET facet = :id", id=facet_id(old))
        store.sql("DELETE FROM unanswered")
        store.sql("UPDATE decisions SET snapshot = NULL, facet = :id", id=facet_id(old))

    async def run_router():
        async with RecordStore(store.state, store.keys, store.url, None):
            load_as_the_older_one()

    asyncio.run(run_router())
    assert [(row.jurisdiction, counts) for row, counts in reach(store).rows] == [("EU", {"unknown": 1})]
    assert store.command("audit", "verify")[0] == 0


def test_costs_that_an_older_router_adds_to_the_sums_count_as_estimates(store):
    record = store.decide()
    store.spool.append_outcomes([answer_to(record)])

    def kinds():
        spend = store.reader.overview(None, record.time - timedelta(hours=1)).spend_by_tier["us"]
        (reported,) = store.command("report", "--month", f"{record.time:%Y-%m}")[1]["spend"]
        return {(spend.cost_kind, spend.estimates), (reported["costKind"], reported["estimates"])}

    assert kinds() == {("exact", 0)}
    store.sql("UPDATE spending SET answers = answers + 1, estimated = estimated + 30, actual = actual + 17")
    assert kinds() == {("estimate", 1)}
