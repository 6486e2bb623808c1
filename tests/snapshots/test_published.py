import asyncio
import socket
import time
from contextlib import contextmanager

import pytest

from routed_extproc.demo.process import free_ports
from routed_extproc.snapshots import fetching
from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.published import PublishedSnapshots
from routed_extproc.snapshots.source import Subscription
from routed_extproc.snapshots.storage import MAX_BYTES
from tests.support.service import PATIENCE
from tests.support.snapshots import LAX, STRICT, altered


@pytest.fixture
def following(tmp_path, pair):
    """One run of a router's source. Calling what it yields gives the next offer, and serves it unless told not to."""

    @contextmanager
    def run(location, keys=(pair.public,)):
        offers = PublishedSnapshots(Subscription(str(location), keys, poll_seconds=0.01), tmp_path / "state").offers()

        async def take(serve):
            offer = await asyncio.wait_for(anext(offers), PATIENCE)
            if serve and offer.served:
                await offer.served()
            return offer

        with asyncio.Runner() as runner:
            yield lambda serve=True: runner.run(take(serve))

    return run


def refusal(offer):
    assert offer.snapshot is None
    return offer.errors[0]


def test_a_resigning_brings_a_new_lease_and_a_revision_new_rules(following, shelf, pair):
    shelf.data = pair.sign(LAX, 5, age=100)
    with following(shelf.url) as take:
        first = take()
        shelf.data = pair.sign(LAX, 5)
        resigned = take()
        shelf.data = pair.sign(STRICT, 6)
        revised = take()
    assert resigned.snapshot.hash == first.snapshot.hash != revised.snapshot.hash
    assert resigned.lease.issued_at >= first.lease.issued_at + 100
    assert [offer.lease.revision for offer in (first, resigned, revised)] == [5, 5, 6]


def test_an_unchanged_snapshot_is_not_downloaded_again(shelf):
    async def fetch():
        fetcher = fetching.fetcher_for(shelf.url)
        found = [await fetcher.fetch(again=again) for again in (False, False, True)]
        await fetcher.close()
        return found

    shelf.data = b"bytes"
    assert asyncio.run(fetch()) == [b"bytes"] * 3
    assert shelf.answered == [200, 304, 200]


def test_each_bad_snapshot_is_refused_and_moves_nothing(following, shelf, pair, stranger):
    shelf.data = good = pair.sign(STRICT, 5, age=10)
    bad = {
        "lower than revision 5": pair.sign(LAX, 4),
        "with other content": pair.sign(LAX, 5),
        "with a later issue time": pair.sign(STRICT, 5, age=200),
        "in the future": pair.sign(LAX, 9, age=-3600),
        "for the audience 'staging'": pair.sign(LAX, 9, audience="staging"),
        "unknown key": stranger.sign(LAX, 9),
        "signature does not match": altered(good, revision=9),
        "not a whole signed snapshot": b"<html>Sign in</html>",
        "larger than 16 MiB": b" " * (MAX_BYTES + 1),
    }
    with following(shelf.url) as take:
        take()
        for message, data in bad.items():
            shelf.data = data
            assert message in refusal(take())
        shelf.data = good
        assert take().lease.revision == 5


@pytest.mark.parametrize(("sized", "message"), [(True, "was cut"), (False, "not a whole signed snapshot")])
def test_a_cut_download_is_fetched_again_under_the_same_etag(following, shelf, pair, sized, message):
    shelf.data, shelf.cut, shelf.sized = pair.sign(LAX, 1), True, sized
    with following(shelf.url) as take:
        assert message in refusal(take())
        shelf.cut = False
        assert take().lease.revision == 1


def test_a_restart_in_an_outage_serves_the_cache_at_its_true_age(following, shelf, pair):
    shelf.data = pair.sign(LAX, 5, age=400)
    with following(shelf.url) as take:
        before = take()
    shelf.status = 503
    with following(shelf.url) as take:
        after = take()
        assert "answered 503" in refusal(take())
    assert (after.snapshot.hash, after.lease) == (before.snapshot.hash, before.lease)
    assert after.lease.freshness(time.time()).degraded


def test_a_restart_prefers_the_publisher_to_the_cache(following, shelf, pair):
    for revision, resources in enumerate((LAX, STRICT)):
        shelf.data = pair.sign(resources, revision)
        with following(shelf.url) as take:
            assert take().lease.revision == revision


def test_a_cache_too_old_to_serve_still_stops_a_rollback(following, shelf, pair):
    shelf.data = pair.sign(STRICT, 5, age=86400)
    with following(shelf.url) as take:
        take()
    shelf.data = pair.sign(LAX, 4)
    with following(shelf.url) as take:
        assert not take().lease.holds(time.time())
        assert "lower than revision 5" in refusal(take())


def test_a_snapshot_that_the_router_refused_bars_older_ones_but_does_not_replace_the_cache(following, shelf, pair):
    shelf.data = pair.sign(LAX, 5)
    with following(shelf.url) as take:
        take()
        shelf.data = pair.sign(STRICT, 6)
        take(serve=False)
    with following(shelf.url) as take:
        assert [take(serve=False).lease.revision, take().lease.revision] == [6, 5]
    shelf.data = pair.sign(LAX, 5)
    with following(shelf.url) as take:
        assert [take(serve=False).lease.revision, take().lease.revision] == [6, 5]
        assert "lower than revision 6" in refusal(take())


@pytest.mark.parametrize("served_before", [True, False])
def test_a_restart_in_an_outage_serves_a_newer_snapshot_that_had_not_served_yet(following, shelf, pair, served_before):
    shelf.data = pair.sign(LAX, 5)
    with following(shelf.url) as take:
        take(serve=served_before)
        shelf.data = pair.sign(STRICT, 6)
        take(serve=False)
    shelf.status = 503
    with following(shelf.url) as take:
        assert take().lease.revision == 6
        assert "answered 503" in refusal(take())


def test_the_cache_is_verified_again(following, shelf, pair, stranger, tmp_path):
    shelf.data = pair.sign(STRICT, 5)
    with following(shelf.url) as take:
        take()
    shelf.status = 503
    with following(shelf.url, [stranger.public]) as take:
        assert take().snapshot is None
    for file in (tmp_path / "state" / "snapshots").iterdir():
        file.write_bytes(file.read_bytes().replace(b'"EU"', b'"US"'))
    with following(shelf.url) as take:
        assert take().snapshot is None


def test_keys_rotate_without_a_gap(following, shelf, pair, stranger):
    shelf.data = pair.sign(LAX, 5, age=10)
    with following(shelf.url, [pair.public, stranger.public]) as take:
        take()
        shelf.data = stranger.sign(LAX, 5)
        assert take().lease.revision == 5
    shelf.status = 503
    with following(shelf.url, [stranger.public]) as take:
        assert take().lease.revision == 5


def test_a_cache_that_cannot_be_written_keeps_no_rules_out(following, shelf, pair, tmp_path, caplog):
    (tmp_path / "state").write_text("not a folder")
    shelf.data = pair.sign(STRICT, 5)
    with following(shelf.url) as take:
        assert take().lease.revision == 5
    assert "snapshot not cached" in caplog.messages


@pytest.mark.parametrize("as_location", [str, lambda path: path.as_uri()])
def test_a_file_is_followed_too(following, pair, tmp_path, as_location):
    file = tmp_path / "signed snapshot.json"
    with following(as_location(file)) as take:
        assert "No such file" in refusal(take())
        file.write_bytes(pair.sign(LAX, 1))
        assert take().lease.revision == 1


def test_a_silent_publisher_is_given_up_on(following, monkeypatch):
    monkeypatch.setattr(fetching, "DEADLINE_SECONDS", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        following(f"http://127.0.0.1:{silent.getsockname()[1]}") as take,
    ):
        assert "did not send the snapshot" in refusal(take())


def test_no_error_repeats_a_secret_in_the_address(following):
    with following(f"http://user:hunter2@127.0.0.1:{free_ports(1)[0]}/s?token=hunter2") as take:
        message = refusal(take())
    assert "cannot connect" in message
    assert "hunter2" not in message


def test_a_file_of_authorities_that_cannot_be_used_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(SnapshotError, match="SSL_CERT_FILE"):
        fetching.fetcher_for("https://127.0.0.1:1/snapshot")


@pytest.mark.parametrize("location", ["", "s3://bucket/key", "http://", "http://localhost:port/", "localhost:8090/s"])
def test_a_location_that_cannot_be_one_is_refused_at_once(location):
    with pytest.raises(SnapshotError, match="must start with"):
        fetching.fetcher_for(location)
