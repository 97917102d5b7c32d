import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

IDENTITY = "-c", "user.name=t", "-c", "user.email=t@example.com"
HANG = 'echo $PWD > "$OUT/at$T"; exec tail -f /dev/null'
ASK = "jetpack ask $JETPACK_TASK_ID -r why"


@pytest.fixture
def clean(project, cli, monkeypatch):
    monkeypatch.setattr(os, "environ", project.env)
    return lambda *options: cli("clean", "--json", *options).json


def names(items, kind):
    return [item["name"] for item in items if item["kind"] == kind]


def branches(project):
    """By the number of their task."""
    listed = project.git("branch", "--format=%(refname:short)", "--list", "jetpack-attempt/bd-*").split()
    return {int(name.split("-")[2]): name for name in listed}


def logs(project):
    return sorted(path.name.split("-")[1][-1] + path.suffix for path in project.repo.glob(".jetpack/logs/bd-*"))


def killed_run(project, clean, job):
    """Returns the job's checkout."""
    runner = project.start("--worktrees", f"{job}; {HANG}")
    checkout = Path(project.written("at1"))
    runner.kill(), runner.communicate()
    project.until(lambda: "is using" not in str(clean("--dry-run")))  # Its watchdog holds the lock a moment longer.
    return checkout


def test_merged_branches_and_the_logs_of_closed_tasks_go_and_the_rest_stays(project, clean, cli):
    ids = project.add("lands later", "dropped", "waits for a person", "taken by hand")
    project.run("--worktrees --branch mine", f"echo $T > file$T; [ $T != 1 ] || echo key > .env; {ASK}", code=5)
    before = branches(project)
    cli("retry", ids[0]), cli("drop", ids[1]), cli("drop", ids[3])
    project.run("--worktrees --branch mine", "echo 1 > file1; touch more", code=5)
    project.git("checkout", before[3], "--", "file3"), project.git("checkout", before[4], "--", "file4")
    project.git(*IDENTITY, "commit", "-qm", "Take two by hand")
    project.git("branch", "jetpack-attempt/my-own", "main")
    for log in list(project.repo.glob(".jetpack/logs/bd-*")):
        log.with_suffix(".jsonl").write_text("{}")
    foreseen, all_logs = clean("--dry-run"), logs(project)
    assert (branches(project), len(all_logs)) == (before, 10)
    of_no_task = [it for it in foreseen["removed"] if it["kind"] in ("lock", "checkout") or "/logs/run-" in it["name"]]
    assert clean("--db", "other.db")["removed"] == of_no_task
    done = clean()
    assert done["removed"] == [it for it in foreseen["removed"] if it not in of_no_task]
    assert (branches(project), logs(project)) == ({2: before[2], 3: before[3]}, ["3.jsonl", "3.log"])
    assert names(done["kept"], "branch") == [before[2], before[3], "jetpack-attempt/my-own"]
    assert [project.git("show", f"{ref}:.env") for ref in names(done["kept"], "ref")] == ["key"]
    assert done["freedBytes"] > 0
    assert "removed" in cli("show", ids[0]).out


def test_what_another_store_has_under_the_same_id_stays(project, clean, cli):
    project.add("theirs")
    project.run("--worktrees", "true")
    cli("add", "ours", "--db", "other.db"), cli("done", "1", "-r", "done", "--db", "other.db")
    clean("--db", "other.db")
    assert logs(project) == ["1.log"]


def test_a_merge_driver_that_takes_one_side_does_not_make_work_look_merged(project, clean, cli):
    (project.repo / ".git/info/attributes").write_text("shared.txt merge=ours\n")
    project.git("config", "merge.ours.driver", "true")
    [id] = project.add("one")
    project.run("--worktrees", f"echo theirs > shared.txt; {ASK}", code=5)
    (project.repo / "shared.txt").write_text("mine\n")
    project.git(*IDENTITY, "commit", "-qam", "Mine"), cli("drop", id)
    assert "never merged" in " ".join(cli("clean").out.split())
    assert list(branches(project)) == [1]


def test_nothing_of_a_live_run_is_touched(project, clean):
    project.add("earlier")
    project.run("--worktrees", "true")
    project.add("lands", "hangs")
    runner = project.start("--worktrees --verify true", f"touch file$T; [ $T = 2 ] && exit; {HANG}")
    checkout = Path(project.written("at3"))
    project.until(lambda: len(project.tasks.list("completed")) == 2)
    done = clean()
    assert [Path(it["name"]).name.rpartition("-")[0] for it in done["removed"]] == ["bd-0001", "run"]
    assert ((checkout / "file3").exists(), logs(project)) == (True, ["2.log", "3.log"])
    runner.terminate(), project.finish(runner, 130)


def test_a_dead_runs_work_is_saved_before_its_checkout_goes(project, clean):
    [id] = project.add("one")
    checkout = killed_run(project, clean, "echo precious > work")
    assert (checkout / "work").exists()
    assert names(clean()["kept"], "branch") == [branches(project)[1]]
    assert (checkout.exists(), project.git("show", f"{branches(project)[1]}:work")) == (False, "precious")
    assert "recovered" in project.run("--worktrees", "true")
    assert project.tasks.get(id).status == "completed"


def test_work_that_no_commit_can_hold_stays_where_it_is(project, clean):
    (project.repo / ".gitmodules").write_text('[submodule "inner"]\npath = inner\n')
    link = f"160000,{project.git('rev-parse', 'HEAD')},inner"
    project.git("add", "."), project.git("update-index", "--add", "--cacheinfo", link)
    project.git(*IDENTITY, "commit", "-qm", "Add a submodule")
    project.add("one")
    checkout = killed_run(project, clean, "mkdir inner; touch inner/work")
    [kept] = names(clean()["kept"], "checkout")
    project.run("--worktrees", "true")
    assert (names(clean()["kept"], "checkout"), checkout.exists()) == ([kept], False)
    assert (Path(kept).name[:5], len(list(Path(kept).rglob("work")))) == ("kept-", 1)
    assert [flag.kind for flag in project.jetpack.report().flags if kept in flag.detail] == ["work_kept"]
    shutil.rmtree(kept)
    assert "work_kept" not in [flag.kind for flag in project.jetpack.report().flags]


def test_the_records_of_a_run_whose_folders_were_deleted_go_and_the_users_own_stay(project, clean, cli):
    [id] = project.add("one")
    project.git("worktree", "add", "-q", "--detach", project.out / "mine")
    shutil.rmtree(killed_run(project, clean, "true").parents[1]), shutil.rmtree(project.out / "mine")
    cli("drop", id)
    assert clean()["kept"] == []
    assert [line.split()[0] for line in project.git("worktree", "list").splitlines()[1:]] == [str(project.out / "mine")]
    project.git("worktree", "prune")


def test_with_nothing_to_clean_nothing_is_made(cli, tmp_path):
    assert (cli("clean").out, list(tmp_path.iterdir())) == ("There is nothing to remove.\n", [])


def test_a_held_ref_whose_checkout_has_gone_goes(project, clean):
    project.add("task")
    project.git("update-ref", "refs/jetpack/held/bd-0001-1", "HEAD")
    clean()
    assert project.git("for-each-ref", "refs/jetpack") == ""


def test_a_dead_runs_record_stays_while_it_can_give_a_task_its_last_attempt_back(project, clean):
    [id] = project.add("one")
    project.tasks.update(id, max_attempts=1)
    killed_run(project, clean, "true")
    with closing(sqlite3.connect(project.repo / ".jetpack/jetpack.db", isolation_level=None)) as db:
        db.execute("UPDATE items SET lease_until = 1")
    assert project.jetpack.next("anyone") is None
    assert project.tasks.get(id).status == "failed"
    assert len(names(clean()["kept"], "record")) == 1
    project.run("--worktrees", "true")
    assert project.tasks.get(id).status == "completed"
