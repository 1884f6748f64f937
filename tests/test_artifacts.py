import errno
import multiprocessing
import os
import shutil
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from knnmt_exp.artifacts.budget import Cost, available_ram
from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.artifacts.files import new_file, new_folder, write_text
from knnmt_exp.artifacts.housekeeping import PruneSettings, contents, export, prune
from knnmt_exp.artifacts.step import Step
from knnmt_exp.errors import UserError

EVERYTHING = PruneSettings(days=0)


@dataclass(frozen=True)
class Note(Step[str]):
    """Its text differs at each build, and each build is counted in the cache's `builds` file."""

    kind = "note"
    title: str
    parent: "Note | None" = None
    mishap: str = field(default="", compare=False)
    needs: Cost = field(default=Cost(), compare=False)

    @property
    def name(self):
        return self.title

    def cost(self, cache):
        return self.needs

    def build(self, folder, cache):
        with (cache.root / "builds").open("a") as log:
            log.write(f"{self.title}\n")
        (folder / "text").write_text(os.urandom(8).hex())
        if self.mishap == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mishap == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        if self.mishap == "slow":
            time.sleep(0.3)

    def read(self, folder):
        return (folder / "text").read_text()


def load(root, step):
    with Cache(root) as cache:
        return cache.load(step)


def built(root):
    return (root / "builds").read_text().split()


def in_processes(count, root, step):
    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=load, args=(root, step)) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def test_only_counted_fields_and_the_version_tell_artefacts_apart(tmp_path, monkeypatch):
    first = load(tmp_path, Note("a"))
    assert load(tmp_path, Note("a", needs=Cost(disk=1))) == first
    assert load(tmp_path, Note("b")) != first
    monkeypatch.setattr(Note, "version", 2)
    assert load(tmp_path, Note("a")) != first


def test_a_path_cannot_be_part_of_a_recipe(tmp_path):
    with pytest.raises(TypeError):
        load(tmp_path, Note(Path("corpus.txt")))


def test_a_rebuilt_parent_rebuilds_its_children(tmp_path):
    child = Note("child", Note("parent"))
    load(tmp_path, child)
    with Cache(tmp_path) as cache:
        shutil.rmtree(cache.folder(child.parent))
    load(tmp_path, child)
    assert built(tmp_path) == ["parent", "child", "parent", "child"]


@pytest.mark.parametrize("file", ["text", "manifest.json"])
def test_a_damaged_artefact_is_rebuilt(tmp_path, file):
    with Cache(tmp_path) as cache:
        (cache.folder(Note("a")) / file).write_text("cut")
    assert len(load(tmp_path, Note("a"))) == 16
    assert built(tmp_path) == ["a", "a"]


def test_parallel_jobs_build_once(tmp_path):
    assert in_processes(3, tmp_path, Note("child", Note("parent", mishap="slow"))) == [0, 0, 0]
    assert built(tmp_path) == ["parent", "child"]


@pytest.mark.parametrize(("mishap", "status"), [("kill", -signal.SIGKILL), ("full", 1)])
def test_a_broken_build_leaves_nothing_loadable_and_loses_nothing(tmp_path, mishap, status):
    earlier = load(tmp_path, Note("earlier"))
    assert in_processes(1, tmp_path, Note("a", mishap=mishap)) == [status]
    with Cache(tmp_path) as cache:
        assert cache.missing(Note("a"), Note("earlier")) == [Note("a")]
    load(tmp_path, Note("a"))
    assert load(tmp_path, Note("earlier")) == earlier
    assert not list(tmp_path.glob("note/*.tmp-*"))


def die_while_writing(folder):
    with new_file(folder / "de.po"), new_file(folder / "fr.po"), new_folder(folder / "store"):
        os.kill(os.getpid(), signal.SIGKILL)


def test_the_next_write_deletes_a_killed_jobs_drafts_and_no_others(tmp_path):
    with new_file(tmp_path / "de.po") as live, new_folder(tmp_path / "live") as live_folder:
        job = multiprocessing.get_context("fork").Process(target=die_while_writing, args=[tmp_path])
        job.start()
        job.join()
        users_own = {"de.po.tmp-20240131", "notes.tmp-0123abcd"}
        for name in (*users_own, "de.po.tmp-0123abcd"):  # the last is an earlier release's
            (tmp_path / name).touch()
        write_text(tmp_path / "de.po", "first")
        for name in ("store", "live"):
            with new_folder(tmp_path / name):
                pass
        live.write(b"second")
        (live_folder / "text").touch()
    assert {path.name for path in tmp_path.iterdir()} == {"de.po", "store", "live", *users_own}
    assert (tmp_path / "de.po").read_text() == "second" and (tmp_path / "live" / "text").exists()


@pytest.mark.parametrize(
    ("needs", "message"),
    [(Cost(disk=2e15), "2.00PB of disk"), (Cost(ram=3e15), "3.00PB of memory")],
)
def test_a_job_that_cannot_fit_is_refused_before_any_of_it_is_built(tmp_path, needs, message):
    with Cache(tmp_path) as cache, pytest.raises(UserError, match=message):
        cache.prepare(Note("huge", Note("small"), needs=needs))
    assert not (tmp_path / "builds").exists()


def test_pruning_spares_what_is_in_use_recent_exported_or_not_ours(tmp_path):
    root = tmp_path / "cache"
    with Cache(root) as cache:
        export(cache.folder(Note("idle")), tmp_path / "mine")
    (root / "note" / "thesis").mkdir()
    in_processes(1, root, Note("killed", mishap="kill"))
    assert prune(root, PruneSettings(days=1)) == []
    with Cache(root) as running:
        running.load(Note("in use", Note("its parent")))
        assert len(prune(root, EVERYTHING, dry_run=True)) == 2
        assert {gone.name for gone in prune(root, EVERYTHING)} == {"idle", "unfinished"}
    assert {kept.name for kept in contents(root)} == {"in use", "its parent"}
    assert [file.name for file in (tmp_path / "mine").iterdir()] == ["text"]
    assert (root / "note" / "thesis").is_dir()


def test_using_an_artefact_makes_it_recent_again(tmp_path):
    for title in ("used", "forgotten"):
        load(tmp_path, Note(title))
    for lease in tmp_path.glob("note/*.lease"):
        os.utime(lease, (0, 0))
    load(tmp_path, Note("used"))
    assert [gone.name for gone in prune(tmp_path, PruneSettings())] == ["forgotten"]


@pytest.mark.parametrize(
    ("listing", "folder", "limit", "usage", "prefix"),
    [
        ("0::/job/step", "job", "max", "current", ""),
        ("5:cpu:/\n4:memory:/job/step", "memory/job", "limit_in_bytes", "usage_in_bytes", "total_"),
    ],
)
def test_a_containers_limit_counts(listing, folder, limit, usage, prefix, tmp_path):
    group = tmp_path / "sys/fs/cgroup" / folder
    files = {
        tmp_path / "proc/self/cgroup": listing,
        group / "step" / f"memory.{limit}": "max",
        group / f"memory.{limit}": "1000",
        group / f"memory.{usage}": "700",
        group / "memory.stat": f"anon 450\n{prefix}active_file 50\n{prefix}inactive_file 200",
    }
    assert available_ram(tmp_path) > 10**6
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert available_ram(tmp_path) == 550
