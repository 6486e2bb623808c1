"""Files that a process has open for writing, for a router that gets a lease and for one that does not."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, aclosing
from pathlib import Path

import pytest

from routed_extproc.snapshots import looks
from routed_extproc.snapshots.errors import SnapshotError
from routed_extproc.snapshots.watch import WatchedFiles
from tests.support.service import PATIENCE, as_yaml, rules, save, tier

WHOLE = as_yaml([tier("a", eu=True), *rules()])
MORE = as_yaml([tier("b", eu=True)])


@pytest.fixture(params=["lease", "no lease"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "no lease":
        monkeypatch.setattr(looks, "has_writer", lambda _: None)
    for name in ("resources", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "resources/all.yaml").write_text(WHOLE)
    (tmp_path / "elsewhere/target").write_text("")
    (tmp_path / "resources/link.yaml").symlink_to("../elsewhere/target")
    return tmp_path / "resources"


def after(folder, *steps):
    """For the offer after each step, the names of the files that it waits for, or else its tiers."""

    async def follow():
        async with asyncio.timeout(PATIENCE), aclosing(WatchedFiles([folder], 0.01).offers()) as offers:
            await anext(offers)
            seen = []
            for step in steps:
                step()
                offer = await anext(offers)
                seen.append([Path(each).name for each in offer.waiting_for] or list(offer.snapshot.tiers))
            return seen

    return asyncio.run(follow())


def stall(held, file, text):
    held.enter_context(file.open("wb", buffering=0)).write(text.encode())


@pytest.mark.parametrize(
    ("written", "text", "named", "tiers"),
    [
        ("all.yaml", WHOLE, "all.yaml", ["a"]),
        ("new.yaml", MORE, "new.yaml", ["a", "b"]),
        ("new.yaml", "", "new.yaml", ["a"]),
        ("link.yaml", MORE, "link.yaml", ["a", "b"]),
        ("../elsewhere/target", "", "link.yaml", ["a"]),
    ],
    ids=["in place", "new", "new and empty", "through a link", "a link's target, truncated"],
)
def test_a_file_loads_when_its_writer_closes(folder, written, text, named, tiers):
    with ExitStack() as held:
        assert after(folder, lambda: stall(held, folder / written, text), held.close) == [[named], tiers]


def test_a_file_that_is_renamed_while_it_is_written(folder):
    with ExitStack() as held:

        def begin():
            stall(held, folder / ".draft", MORE)
            (folder / ".draft").rename(folder / "new.yaml")

        assert after(folder, begin, held.close) == [["new.yaml"], ["a", "b"]]


def test_a_whole_file_can_replace_one_whose_writer_hangs(folder):
    file = folder / "new.yaml"
    with ExitStack() as held:
        assert after(folder, lambda: stall(held, file, "#"), lambda: save(file, MORE)) == [["new.yaml"], ["a", "b"]]


def test_readers_hard_links_and_other_files_hold_nothing_up(folder):
    with ExitStack() as held:

        def edit():
            held.enter_context((folder / "all.yaml").open())
            stall(held, folder / "notes.log", "x")
            (folder.parent / "b").write_text(MORE)
            os.link(folder.parent / "b", folder / "b.yaml")

        assert after(folder, edit) == [["a", "b"]]


AS_NOBODY = """
import asyncio, os, sys
from pathlib import Path
from routed_extproc.snapshots.watch import WatchedFiles, load

async def main(paths):
    await asyncio.to_thread(load, paths)  # imports, while the interpreter's files can still be read
    os.setuid(65534)
    offers = WatchedFiles(paths, 0.01).offers()
    for _ in range(3):
        offer = await asyncio.wait_for(anext(offers), 30)
        print(*(offer.waiting_for or offer.snapshot.tiers), flush=True)

asyncio.run(main([Path(sys.argv[1])]))
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="needs two users")
def test_an_unprivileged_router_sees_a_writer_of_another_user():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (file := Path(folder, "all.yaml")).write_text(WHOLE)
        file.chmod(0o644)
        with subprocess.Popen([sys.executable, "-c", AS_NOBODY, folder], stdout=subprocess.PIPE, text=True) as router:
            assert router.stdout.readline() == "a\n"
            with file.open("wb", buffering=0) as writer:
                writer.write(WHOLE.encode())
                assert router.stdout.readline() == f"{file}\n"
                writer.write(f"\n---\n{MORE}".encode())
            assert router.stdout.readline() == "a b\n"


ASKING = """
import sys, time
from pathlib import Path
from routed_extproc.snapshots.looks import has_writer

end = time.monotonic() + 1
while time.monotonic() < end:
    has_writer(Path(sys.argv[1]))
"""


def test_a_writer_that_breaks_the_lease_does_not_kill_the_router(tmp_path):
    (file := tmp_path / "all.yaml").touch()
    deadline = time.monotonic() + PATIENCE
    with subprocess.Popen([sys.executable, "-c", ASKING, file]) as router:
        while router.poll() is None and time.monotonic() < deadline:
            file.open("a").close()
    assert router.returncode == 0


def test_a_refused_lease_proves_nothing_on_a_network_mount(tmp_path, monkeypatch):
    with (file := tmp_path / "all.yaml").open("w"):
        assert looks.has_writer(file) is True
        monkeypatch.setattr(looks, "_file_system", lambda _: b"nfs4")
        assert looks.has_writer(file) is None


def test_a_single_reading_notices_an_edit(tmp_path):
    with pytest.raises(SnapshotError, match="changed while"), looks.whole([tmp_path]):
        (tmp_path / "all.yaml").write_text(WHOLE)
