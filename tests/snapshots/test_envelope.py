import base64
import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from decision.facts import Freshness
from routed_extproc.snapshots import envelope, keys
from routed_extproc.snapshots.ageing import AgeLimits, Lease
from routed_extproc.snapshots.errors import SnapshotError
from tests.support.snapshots import LAX, STRICT, altered


def test_the_signature_is_over_the_documented_lines(pair):
    fields = json.loads(pair.sign(LAX, 7, audience="prod"))
    statement = f"routed.io/snapshot/v1\n{fields['contentHash']}\n7\n{fields['issuedAt']}\nprod"
    pair.pinned[fields["keyId"]].verify(base64.b64decode(fields["signature"]), statement.encode())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"revision": 8}, "signature does not match"),
        ({"issuedAt": "2031-01-01T00:00:00.000000Z"}, "signature does not match"),
        ({"audience": "other"}, "signature does not match"),
        ({"contentHash": "sha256:00"}, "signature does not match"),
        ({"signature": ""}, "signature does not match"),
        ({"keyId": "0" * 16}, "unknown key"),
        ({"format": "routed.io/snapshot/v2"}, "this version reads"),
        ({"content": {}}, "content does not match"),
        ({"revision": "7"}, "not a whole signed snapshot"),
        ({"expiresAt": "never"}, "not a whole signed snapshot"),
    ],
)
def test_a_changed_field_is_rejected(pair, change, message):
    with pytest.raises(SnapshotError, match=message):
        pair.verify(altered(pair.sign(LAX, 7), **change))


def test_content_cannot_move_to_another_signature(pair):
    lax, strict = json.loads(pair.sign(LAX, 7)), pair.sign(STRICT, 7)
    with pytest.raises(SnapshotError, match="content does not match"):
        pair.verify(altered(strict, content=lax["content"]))
    with pytest.raises(SnapshotError, match="signature does not match"):
        pair.verify(altered(strict, content=lax["content"], contentHash=lax["contentHash"]))


def test_a_rule_of_a_newer_version_is_not_dropped(pair):
    newer = pair.verify(pair.sign(LAX, 1)).snapshot
    newer.canonical = newer.canonical.replace(b'"rank":', b'"newRule":true,"rank":')
    newer.hash = "sha256:" + "1" * 64
    with pytest.raises(SnapshotError, match="needs a newer router"):
        pair.verify(envelope.sign(newer, keys.load_private(pair.private), 2, "default", 0).data)


def test_a_file_saved_by_an_editor_still_verifies(pair):
    data = pair.sign(LAX, 7)
    saved = codecs.BOM_UTF8 + json.dumps(json.loads(data), indent=2).replace("\n", "\r\n").encode()
    assert pair.verify(saved).snapshot.hash == pair.verify(data).snapshot.hash


def test_no_damage_gives_another_snapshot_or_another_error(pair):
    data = pair.sign(STRICT, 7)
    good = pair.verify(data)

    @given(st.integers(0, len(data)), st.integers(0, 3) | st.just(len(data)), st.binary(max_size=3))
    def check(start, dropped, inserted):
        try:
            signed = pair.verify(data[:start] + inserted + data[start + dropped :])
        except SnapshotError:
            return
        assert (signed.snapshot.canonical, signed.position) == (good.snapshot.canonical, good.position)

    check()


@pytest.mark.parametrize(
    ("age", "freshness", "holds"),
    [
        (-61, Freshness(3, 0, False), False),
        (-5, Freshness(3, 0, False), True),
        (300, Freshness(3, 300, False), True),
        (301, Freshness(3, 301, True), True),
        (1800, Freshness(3, 1800, True), True),
        (1801, Freshness(3, 1801, True), False),
    ],
)
def test_the_three_ages(age, freshness, holds):
    lease = Lease(3, 10_000, AgeLimits())
    assert (lease.freshness(10_000 + age), lease.holds(10_000 + age)) == (freshness, holds)
