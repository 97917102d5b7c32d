"""Going on from what runs of format 1 have left. The released code made it, with `make_format_1_runs.sh`."""

import json
from pathlib import Path

import pytest

from coordinator.git import commits
from coordinator.git.repository import Repository
from coordinator.service.operations import Service
from tests.formats.test_from_format_2 import EXPIRED, HERE, LIVE, Upgraded

# It ends with status 5, since other tasks wait for a person.
RUN = f'jetpack run --worktrees --branch night --keep-work --verify true -- sh "{HERE}/job.sh" || [ $? = 5 ]'


@pytest.fixture
def upgraded(tmp_path, monkeypatch):
    return Upgraded(tmp_path / "home", str(tmp_path / "new.db"), monkeypatch, version=1)


def shown(cli, upgraded, title):
    found = cli("diff", upgraded.ids[title], "--json", "--db", upgraded.address, code=None)
    return [(part["place"], *(it["path"] for it in part["files"])) for part in json.loads(found.out)["parts"]]


def test_diff_shows_all_of_a_kept_branch_and_nothing_of_other_tasks(upgraded, cli):
    with upgraded.open() as jetpack:
        assert jetpack.data.doctor() == []
    assert shown(cli, upgraded, "asked") == [("not_landed", "asked.txt")]
    assert shown(cli, upgraded, "failed") == [("not_landed", "failed-commit.txt", "failed.txt")]
    assert shown(cli, upgraded, "in-place") == []
    upgraded.sh("git branch -D night")
    assert shown(cli, upgraded, "killed-in-job") == []  # Its branch is still at another task's commit.


def test_outside_git_no_attempt_is_said_to_have_left_work(upgraded, tmp_path, monkeypatch):
    with upgraded.open() as jetpack:
        assert upgraded.ids["failed"] in [change.task for change in jetpack.report().work.not_landed]
        monkeypatch.chdir(tmp_path)
        assert jetpack.report().work.not_landed == []


def test_kept_work_goes_on_and_passes_to_subtasks(upgraded, cli):
    with upgraded.open() as jetpack:
        for title in ("failed", "left", "right"):
            jetpack.data.tasks.update(upgraded.ids[title], lane="default")
            jetpack.data.tasks.retry(upgraded.ids[title])
    upgraded.sh(RUN)
    once = "landed killed-landing failed-commit split split-commit left right"
    assert upgraded.files("night") == {**dict.fromkeys(once.split(), "1"), "failed": "1 2", "shared": "begun"}
    assert shown(cli, upgraded, "landed") == [("landed", "landed.txt")]


def test_what_landed_on_the_default_branch_is_delivered_as_its_task(upgraded, cli):
    upgraded.sh("git branch -m night jetpack/work")
    upgraded.open().close()
    delivery = cli("deliver", upgraded.ids["landed"], "--json", "--db", upgraded.address).json
    assert upgraded.files(delivery["branch"]) == {"landed": "1", "shared": "begun"}
    assert upgraded.sh(f"git log --format=%s main..{delivery['branch']}") == "landed\n"


def test_the_work_of_a_split_task_is_the_same_commit_whenever_it_is_read(upgraded, monkeypatch):
    """Subtasks know by that commit whether a sibling has landed it."""
    with upgraded.open() as jetpack:
        [change] = jetpack.changes(upgraded.ids["split"])
    found = []
    for day in ("2030-01-01", "2030-01-02"):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T00:00:00")
        repository = Repository(Path.cwd(), "night")
        found.append(commits.kept_commit(repository, change, repository.kept_branches()))
    assert found[0] == found[1] is not None


@pytest.mark.parametrize(("lease_until", "first"), [(EXPIRED, "jetpack clean"), (LIVE, "true")])
def test_killed_runs_lose_nothing_and_land_nothing_twice(upgraded, cli, lease_until, first):
    ids = upgraded.ids
    for title in ("killed-in-job", "killed-landing"):
        upgraded.alter(title, f"UPDATE items SET lease_until = {lease_until}, lane = 'default' WHERE id = :id")
    upgraded.open().close()
    said = upgraded.sh(f"{first}; exec 2>&1; {RUN}")
    with Service.open(upgraded.address) as jetpack:
        [flag] = [flag for flag in jetpack.report().flags if flag.kind != "unproved"]
        task = jetpack.data.tasks.get(ids["killed-landing"])
    [kept] = Path.cwd().glob(".jetpack/kept/*/tree")
    assert (flag.id, flag.kind, str(kept) in flag.detail) == (ids["killed-in-job"], "work_kept", True)
    assert kept.parent.name in said
    assert upgraded.sh(f"git -C '{kept}' status --short") == "?? killed-in-job.txt\n"
    assert "prunable" not in upgraded.sh("git worktree list")
    assert list(Path.cwd().glob(".jetpack/runs/*")) == []
    assert (task.status, task.result) == ("completed", "the result of killed-landing")
    assert (upgraded.home / "out/jobs").read_text().count("killed-landing") == 1
    assert shown(cli, upgraded, "killed-landing") == [("landed", "killed-landing.txt")]


def test_a_landing_counts_though_its_lease_expired_in_the_last_attempt(upgraded):
    upgraded.alter(
        "killed-landing",
        """INSERT INTO events (item_id, org, happened_at, actor, kind, detail, request)
        SELECT id, org, updated_at + 1, 'jetpack', 'exhausted', 'the lease of ada expired', 0
        FROM items WHERE id = :id""",
        "UPDATE items SET status = 'failed', attempts = 1, lease_until = NULL, lane = 'default' WHERE id = :id",
    )
    upgraded.open().close()
    upgraded.sh(RUN)
    assert upgraded.sh(f"jetpack show {upgraded.ids['killed-landing']}").count("the result of killed-landing")
    assert (upgraded.home / "out/jobs").read_text().count("killed-landing") == 1


def test_clean_spares_a_killed_jobs_files_after_its_task_is_dropped(upgraded):
    upgraded.open().close()
    for title in ("killed-in-job", "killed-landing"):
        upgraded.sh(f"jetpack drop {upgraded.ids[title]}")
    upgraded.sh("jetpack clean")
    [tree] = Path.cwd().glob(".jetpack/runs/*/*/tree")
    assert (tree / "killed-in-job.txt").exists()
    assert "prunable" not in upgraded.sh("git worktree list")
