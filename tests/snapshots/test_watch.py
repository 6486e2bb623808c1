import asyncio
import shutil
from contextlib import aclosing

import pytest

from routed_extproc.snapshots import watch
from routed_extproc.snapshots.watch import WatchedFiles
from tests.support.service import PATIENCE, as_yaml, rules, save, tier


def text(*names):
    return as_yaml([*(tier(name, eu=True) for name in names), *rules()])


def offered(path, *edits):
    """The tiers of the first offer, and of the one after each edit; None for an offer without a snapshot."""

    async def follow():
        async with asyncio.timeout(PATIENCE), aclosing(WatchedFiles([path], 0.01).offers()) as offers:
            seen = [await anext(offers)]
            for edit in edits:
                edit()
                seen.append(await anext(offers))
        assert all(offer.snapshot or offer.errors for offer in seen)
        return [offer.snapshot and list(offer.snapshot.tiers) for offer in seen]

    return asyncio.run(follow())


def relink(link, target):
    link.with_name("..new").symlink_to(target)
    link.with_name("..new").replace(link)


@pytest.fixture
def file(tmp_path):
    (file := tmp_path / "all.yaml").write_text(text("a"))
    return file


def test_a_file_written_in_place_then_by_rename(file):
    assert offered(file, lambda: file.write_text(text("bb")), lambda: save(file, text("c"))) == [["a"], ["bb"], ["c"]]


def test_a_file_that_goes_and_comes_back(file):
    assert offered(file, file.unlink, lambda: file.write_text(text("b"))) == [["a"], None, ["b"]]


def test_files_added_to_and_removed_from_a_folder(file):
    nested = file.parent / "more"

    def add():
        nested.mkdir()
        (nested / "b.yml").write_text(as_yaml([tier("b", eu=True)]))

    assert offered(file.parent, add, lambda: shutil.rmtree(nested)) == [["a"], ["a", "b"], ["a"]]


@pytest.mark.parametrize("watched", [".", "all.yaml", "..data"])
def test_a_config_map_swap(tmp_path, watched):
    def publish(name):
        (version := tmp_path / f"..{name}").mkdir()
        (version / "all.yaml").write_text(text(name))
        relink(tmp_path / "..data", version.name)

    publish("a")
    (tmp_path / "all.yaml").symlink_to("..data/all.yaml")
    assert offered(tmp_path / watched, lambda: publish("b"), lambda: publish("c")) == [["a"], ["b"], ["c"]]


def test_a_loop_of_links_is_a_bad_edit_like_any_other(file):
    loop = file.with_name("loop.yaml")
    assert offered(file.parent, lambda: loop.symlink_to(loop), loop.unlink) == [["a"], None, ["a"]]


def test_files_that_change_while_they_are_read_are_read_again(file, monkeypatch):
    load, edits = watch.load, ["bb"]

    def load_then_edit(paths):
        compiled = load(paths)
        if edits:
            save(file, text(edits.pop()))
        return compiled

    monkeypatch.setattr(watch, "load", load_then_edit)
    assert offered(file) == [["bb"]]
