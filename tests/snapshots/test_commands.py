import json
import shutil
import stat

import pytest

from routed_extproc.demo.process import free_ports
from routed_extproc.publisher.publishing import History, Signer
from routed_extproc.snapshots.envelope import MAX_REVISION
from routed_extproc.snapshots.keys import load_private
from tests.support.cli import routedctl
from tests.support.service import as_yaml, eventually, save
from tests.support.snapshots import LAX, STRICT, Daemon, altered


@pytest.fixture
def resources(tmp_path):
    save(tmp_path / "resources.yaml", as_yaml(LAX))
    return tmp_path / "resources.yaml"


def sign(resources, key, out, *more):
    return routedctl("snapshot", "sign", "--resources", resources, "--key", key, "--revision", 3, "--out", out, *more)


def test_keygen_sign_verify_and_validate_agree(tmp_path, resources):
    keys, out = tmp_path / "new" / "keys", tmp_path / "snapshot.json"
    made = json.loads(routedctl("snapshot", "keygen", "--out", keys, "--json").stdout)
    assert stat.S_IMODE((keys / "signing.key").stat().st_mode) == 0o600
    assert sign(resources, keys / "signing.key", out).exit_code == 0
    found = json.loads(routedctl("snapshot", "verify", out, "--key", keys / "signing.pub", "--json").stdout)
    assert (found["valid"], found["revision"], found["keyId"]) == (True, 3, made["keyId"])
    assert found["snapshotHash"] == json.loads(routedctl("validate", resources, "--json").stdout)["snapshotHash"]


@pytest.mark.parametrize("kept", ["signing.key", "signing.pub"])
def test_keygen_never_overwrites(tmp_path, kept):
    (tmp_path / kept).write_text("mine")
    result = routedctl("snapshot", "keygen", "--out", tmp_path)
    assert (result.exit_code, "never overwritten" in result.stderr) == (1, True)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {kept: "mine"}


def test_a_failed_signing_loses_nothing(tmp_path, resources, pair):
    for precious in (pair.private, resources):
        before = precious.read_bytes()
        assert "is not a signed snapshot" in sign(resources, pair.private, precious).stderr
        assert precious.read_bytes() == before
    out = tmp_path / "snapshot.json"
    assert [sign(resources, pair.private, out).exit_code for _ in range(2)] == [0, 0]
    before = out.read_bytes()
    assert "Ed25519 private key" in sign(resources, pair.public, out).stderr
    assert sign(resources, pair.private, out, "--audience", "a\nb").exit_code == 2
    save(resources, "kind: Nothing")
    assert sign(resources, pair.private, out).exit_code == 1
    assert out.read_bytes() == before


def test_verify_names_what_is_wrong(tmp_path, pair, stranger):
    file = tmp_path / "snapshot.json"
    for data, key, message in [
        (pair.sign(LAX, 1), stranger.public, "unknown key"),
        (pair.sign(LAX, 1), pair.private, "not an Ed25519 public key"),
        (pair.sign(LAX, 1, age=-3600), pair.public, "in the future"),
        (pair.sign(LAX, 1, audience="prod"), pair.public, "audience 'prod'"),
        (altered(pair.sign(LAX, 1), revision=2), pair.public, "signature does not match"),
        (b"", pair.public, "not a whole signed snapshot"),
    ]:
        file.write_bytes(data)
        result = routedctl("snapshot", "verify", file, "--key", key)
        assert (result.exit_code, message in result.stderr) == (1, True), result.stderr


def test_keys_work_as_an_editor_saves_them(tmp_path, resources, pair, stranger):
    pair.public.write_bytes(stranger.public.read_bytes() + pair.public.read_bytes())
    for file in (pair.private, pair.public):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert sign(resources, pair.private, tmp_path / "out").exit_code == 0
    assert routedctl("snapshot", "verify", tmp_path / "out", "--key", pair.public).exit_code == 0


def test_a_publisher_signs_again_only_what_it_can_vouch_for(pair, stranger):
    stored = stranger.sign(LAX, 2**30)
    signer = Signer(load_private(pair.private), "default")
    assert signer.recall(stored) == History(None, 2**30)
    snapshot = stranger.verify(stored).snapshot
    assert signer.issue(snapshot, signer.recall(stored), 1000).revision == 2**30 + 1
    rotated = Signer(signer.key, "default", stranger.pinned)
    assert pair.verify(rotated.issue(snapshot, rotated.recall(stored), 1000).data).revision == 2**30


def test_an_unverified_store_cannot_use_up_the_revisions(pair):
    good = pair.sign(LAX, 1)
    signer = Signer(load_private(pair.private), "default")
    history = signer.recall(altered(good, revision=MAX_REVISION))
    assert pair.verify(signer.issue(pair.verify(good).snapshot, history, 1000).data).revision == 1000


def test_serve_follows_edits_and_its_revisions_never_go_back(tmp_path, resources, pair):
    address, state = f"127.0.0.1:{free_ports(1)[0]}", tmp_path / "state"
    flags = ["--resources", resources, "--key", pair.private, "--listen", address, "--state-dir", state]

    def published():
        return pair.verify(publisher.get("/snapshot").content)

    def answers_304():
        etag = publisher.get("/snapshot").headers["etag"]
        return publisher.get("/snapshot", **{"if-none-match": etag}).status_code == 304

    command = ["snapshot", "serve", *flags, "--resign-seconds", 0.5]
    with Daemon("routedctl", command, address, tmp_path / "log") as publisher:
        first = published()
        eventually(answers_304)
        eventually(lambda: published().issued_at > first.issued_at)
        assert published().revision == first.revision

        save(resources, as_yaml(STRICT))
        eventually(lambda: published().revision > first.revision)
        strict = published()

        save(resources, "kind: Nothing")
        eventually(lambda: publisher.events("resources rejected"))
        assert publisher.stop() == 0
        publisher.start()
        assert (published().revision, published().snapshot.hash) == (strict.revision, strict.snapshot.hash)
        assert published().issued_at > strict.issued_at

        publisher.stop()
        shutil.rmtree(state)
        save(resources, as_yaml(LAX))
        publisher.start()
        assert published().snapshot.hash == first.snapshot.hash
        assert published().revision > strict.revision
