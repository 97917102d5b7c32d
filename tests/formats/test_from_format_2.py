"""Going on from what runs of format 2 have left. The released code made it, with `make_format_2_runs.sh`."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from coordinator.git import commits
from coordinator.git.repository import Repository
from coordinator.service.operations import Service
from datalayer import Proof
from datalayer.engine import drivers
from datalayer.model.flags import Flag
from datalayer.model.records import from_millis
from tests.formats import packing
from tests.formats.test_formats import copy_tables, query

HERE = Path(__file__).parent
EXPIRED, LIVE = 1, 10**13


class Upgraded:
    """A repository and its store, as the new release finds them. Tasks are known by their titles."""

    def __init__(self, home, address, monkeypatch, version=2):
        self.home, self.address, self.version = home, address, version
        (home / "bin").mkdir(parents=True)
        (home / "bin/jetpack").write_text(
            f'#!/bin/sh\nPYTHONPATH="{HERE.parents[1]}" exec "{sys.executable}" -m coordinator "$@"\n'
        )
        (home / "bin/jetpack").chmod(0o755)
        with closing(drivers.connect(address)) as driver:
            packing.unpack(home, driver.name, version)
        self.old = home / packing.STORE
        self.ids = dict(query(self.old, "SELECT title, id FROM items"))
        monkeypatch.chdir(home / "repo")

    def alter(self, title, *statements):
        with closing(sqlite3.connect(self.old, isolation_level=None)) as db:
            for sql in statements:
                db.execute(sql, {"id": self.ids[title]})

    def open(self):
        """At the moment when the last command of the old release had ended."""
        copy_tables(self.old, self.address, self.version)
        now = from_millis(query(self.old, "SELECT max(happened_at) FROM events")[0][0])
        return Service.open(self.address, clock=lambda: now, actor="person")

    def sh(self, script):
        environment = {
            "HOME": str(self.home),
            "OUT": str(self.home / "out"),
            "JETPACK_SANDBOX": "off",
            "PATH": f"{self.home}/bin:/usr/bin:/bin",
            "JETPACK_DB": self.address,
        }
        done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def files(self, branch):
        found = {}
        for line in self.sh(f"git grep . {branch}").splitlines():
            _, name, text = line.split(":")
            found.setdefault(name.removesuffix(".txt"), []).append(text.removeprefix("turn "))
        return {name: " ".join(lines) for name, lines in found.items()}


@pytest.fixture
def upgraded(tmp_path, new_store, monkeypatch):
    return Upgraded(tmp_path / "home", new_store(), monkeypatch)


def states(jetpack, id):
    return " ".join(change.state for change in jetpack.changes(id))


def test_each_change_has_its_state(upgraded):
    with upgraded.open() as jetpack:
        assert jetpack.data.doctor() == []
        assert {task.title: (states(jetpack, task.id), task.pending_change) for task in jetpack.list()} == {
            **dict.fromkeys(["landed", "nothing", "flagged", "built-on", "rival"], ("landed", None)),
            **dict.fromkeys(["failed", "asked", "split", "part", "idle", "killed-in-job"], ("unfinished", None)),
            **dict.fromkeys(["killed-in-check", "killed-landing"], ("proposed", "proposed")),
            **dict.fromkeys(["rejected", "turned-down"], ("rejected", None)),
            "redone": ("landed landed", None),
            "reverted": ("rejected landed unfinished", None),
            "to-revert": ("rejected", "revert"),
            "review": ("proposed", "review"),
            "approved": ("approved", "approved"),
            "extended": ("landed rejected", None),
            "conflict": ("unfinished unfinished", None),
            "by-hand": ("unfinished", None),
        }


def test_its_flags_hold(upgraded):
    ids = upgraded.ids
    with upgraded.open() as jetpack:
        assert {(flag.id, flag.kind) for flag in jetpack.report().flags} == {
            (ids["rejected"], "rejected_code"),
            (ids["to-revert"], "rejected_code"),
            (ids["flagged"], "left_out"),
            (ids["built-on"], "built_on_rejected"),
            (ids["nothing"], "no_change"),
            (ids["idle"], "no_change"),
        }
        assert jetpack.report().run.ending == "died"
        assert jetpack.flags_of(jetpack.changes(ids["flagged"])[0]) == [Flag("left_out", "it looks secret", (".env",))]


@pytest.mark.parametrize(
    ("logged", "path"),
    [
        ("not_reverted: its code is still on the branch", "flagged.txt"),
        ("work_kept: the files of an earlier attempt were moved to /state/kept/repo", "/state/kept/repo"),
    ],
)
def test_a_flag_gains_the_path_that_it_ends_with(upgraded, logged, path):
    upgraded.alter("flagged", f"UPDATE events SET detail = '{logged}' WHERE item_id = :id AND kind = 'flagged'")
    with upgraded.open() as jetpack:
        stored = [json.loads(record["paths"]) for record in jetpack.data.export() if record["type"] == "flag"]
    assert [path] in stored


def test_a_claim_that_a_person_took_after_a_run_had_stopped_is_still_theirs(upgraded):
    with upgraded.open() as jetpack:
        assert jetpack.complete(Proof(upgraded.ids["by-hand"], "ada"), "mine").status == "completed"


def test_work_that_a_later_attempt_found_on_the_branch_does_not_wait_again(upgraded):
    upgraded.alter(
        "landed",
        """INSERT INTO attempts (item_id, number, agent, started_at, ended_at, phase, outcome, commit_id, branch)
        SELECT item_id, 2, agent, ended_at, ended_at, 'prepare', outcome, commit_id, branch
        FROM attempts WHERE item_id = :id""",
        "UPDATE attempts SET outcome = 'released' WHERE item_id = :id AND number = 1",
        "UPDATE items SET status = 'ready', closed_at = NULL WHERE id = :id",
    )
    id = upgraded.ids["landed"]
    with upgraded.open() as jetpack:
        assert (states(jetpack, id), jetpack.data.tasks.get(id).pending_change) == ("landed", None)


def test_a_task_that_a_person_completed_as_it_was_to_land_has_not_landed(upgraded):
    upgraded.alter(
        "landed",
        "UPDATE attempts SET commit_id = NULL WHERE item_id = :id",
        "UPDATE events SET kind = 'forced' WHERE item_id = :id AND kind = 'completed'",
    )
    with upgraded.open() as jetpack:
        assert states(jetpack, upgraded.ids["landed"]) == "unfinished"


def test_diff_shows_each_tasks_own_files(upgraded, cli):
    upgraded.open().close()

    def places(title):
        found = cli("diff", upgraded.ids[title], "--json", "--db", upgraded.address, code=None)
        return [(part["place"], *(it["path"] for it in part["files"])) for part in json.loads(found.out)["parts"]]

    assert places("redone") == [("landed", "redone.txt")]
    assert places("approved") == [("waiting", "approved.txt")]
    assert places("failed") == [("not_landed", "failed.txt")]
    assert places("extended") == [("landed", "extended.txt"), ("not_landed", "extended.txt")]
    assert places("killed-in-job") == []  # Its branch is still at another task's commit.


def test_the_branch_of_a_killed_job_that_saved_nothing_is_not_its_work(upgraded):
    with upgraded.open() as jetpack:
        repository = Repository(Path.cwd(), "jetpack/work")
        branches = repository.kept_branches()
        [killed], [failed] = (jetpack.changes(upgraded.ids[title]) for title in ("killed-in-job", "failed"))
    assert repository.is_ancestor(branches[commits.branch_of(killed)], repository.tip())
    assert commits.kept_commit(repository, killed, branches) is None
    assert commits.kept_commit(repository, failed._replace(commit=""), branches) == branches[commits.branch_of(failed)]


def test_clean_removes_the_packages_that_it_kept_for_checks(upgraded):
    with upgraded.open() as jetpack:
        waiting = "waiting-" + jetpack.changes(upgraded.ids["review"])[0].name
    [root] = upgraded.home.glob(".local/state/jetpack/*")
    made = ["installed-x1", "ignored-bd-0001-1", waiting, "waiting-bd-0001-1", "mine"]
    for name in made:
        (root / name / "node_modules").mkdir(parents=True, exist_ok=True)
    upgraded.sh("jetpack clean")
    assert [name for name in made if (root / name).exists()] == ["waiting-bd-0001-1", "mine"]  # Another store's stays.


@pytest.mark.timeout(180)
@pytest.mark.parametrize(
    ("new_store", "lease_until", "first"),
    [("file", EXPIRED, "true"), ("file", LIVE, "jetpack clean"), ("postgres", LIVE, "true")],
    indirect=["new_store"],
)
def test_a_run_finishes_the_work(upgraded, lease_until, first):
    ids = upgraded.ids
    for title in ("killed-in-job", "killed-in-check", "killed-landing"):
        upgraded.alter(title, f"UPDATE items SET lease_until = {lease_until} WHERE id = :id")
    with upgraded.open() as jetpack:
        for task in jetpack.list(leaves_only=True):
            if not task.closed:
                jetpack.data.tasks.update(task.id, lane="default")
        for title in ("reverted", "failed", "asked", "part", "idle", "conflict"):
            jetpack.data.tasks.retry(ids[title])
        jetpack.approve(ids["review"])
        jetpack.complete(Proof(ids["by-hand"], "ada"), "mine")
    jobs = upgraded.home / "out/jobs"
    before = len(jobs.read_text().split())
    upgraded.sh(f'{first}; jetpack run --worktrees --keep-work -n 2 --verify true -- sh "{HERE}/job.sh"')
    assert sorted(jobs.read_text().split()[before:]) == [
        "asked", "conflict", "extended", "failed", "idle", "killed-in-job", "part", "rejected", "reverted",
        "to-revert", "turned-down",
    ]  # fmt: skip
    # Each job adds the number of its turn to its task's file.
    once = "landed flagged built-on review approved split idle rival killed-in-check killed-landing"
    assert upgraded.files("jetpack/work") == {
        **dict.fromkeys(once.split(), "1"),
        **dict.fromkeys(["redone", "rejected", "failed", "asked", "turned-down", "part", "killed-in-job"], "1 2"),
        "reverted": "2 3",
        "to-revert": "2",
        "extended": "1 2 3",
        "conflict": "2 3",
        "shared": "both",
    }
    assert upgraded.sh("git log --format=%s jetpack/work").count("killed-landing") == 1
    assert len(upgraded.sh("git worktree list").splitlines()) == 1
    upgraded.sh("jetpack clean; jetpack doctor; jetpack deliver --branch delivered")
    assert upgraded.files("delivered") == upgraded.files("jetpack/work")
    assert list(upgraded.home.glob("repo/.jetpack/runs/*")) == []
