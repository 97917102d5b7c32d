import errno
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest

from coordinator.checkouts.clone import Clone
from coordinator.checkouts.job_checkout import JobCheckout
from coordinator.git.repository import GitError

# The user lands an edit of shared.txt on the branch while the job runs.
OVERTAKE = """(cd "$JETPACK_CHECKOUT"
    echo theirs >> shared.txt; git commit -qam Theirs; git branch -f jetpack/work)"""


def outcomes(project, id):
    return [attempt.outcome for attempt in project.attempts(id)]


def raising(error):
    def method(*arguments, **named):
        raise error

    return method


def test_a_task_lands_as_one_commit_with_its_result_and_without_the_users_hooks_or_key(project, land):
    [id] = project.add("Add a file")
    project.sh("""git config commit.gpgSign true; git config gpg.program false
        for hook in post-checkout reference-transaction; do
            printf '#!/bin/sh\\nexit 1' > .git/hooks/$hook
            chmod +x .git/hooks/$hook
        done""")
    land("touch new; git add new; git commit -q -m 'A step'; echo All done")
    subject, result, trailers = project.git("log", "--format=%B", "main..jetpack/work").split("\n\n")
    assert (subject, result) == ("Add a file", "All done")
    assert ("Job-Commit: A step" in trailers, f"Jetpack-Attempt: {id}-" in trailers) == (True, True)
    assert (project.tasks.get(id).commit, project.attempt_branches()) == (project.git("rev-parse", "jetpack/work"), [])


def test_each_attempt_starts_clean_at_one_path_outside_the_checkout_in_the_runs_subfolder(project, land, monkeypatch):
    project.commit({"part/old": ""})
    project.add("one")
    monkeypatch.chdir(project.repo / "part")
    land('echo $(pwd; ls) >> "$OUT/seen"; touch new; ! mkdir "$OUT/once"', verify="test -e old")
    first, second = project.written("seen").splitlines()
    assert (first, first.endswith("/part old"), first.startswith(f"{project.repo}/")) == (second, True, False)
    assert (project.files(), len(project.attempt_branches())) == (["part/new", "part/old", "shared.txt"], 1)


def test_flags_are_logged_and_conflict_markers_fail_the_attempt(project, land, cli):
    project.commit({"gate.sh": ""})
    flagged, marked = project.add("flagged", "marked", max_attempts=1)
    job = "if [ $T = 1 ]; then echo true | tee .env gate.sh; else echo '<<<<<<< ours' > shared.txt; fi"
    land(job, code=5, verify="sh gate.sh")
    logged = cli("log", flagged).out
    assert ("left_out: .env" in logged, "check_changed: gate.sh" in logged) == (True, True)
    assert "conflict markers in: shared.txt" in project.attempts(marked)[0].detail
    assert project.git("diff", "--name-only", "main", "jetpack/work") == "gate.sh"


def test_jobs_that_tick_neighbouring_boxes_do_not_conflict(project, land):
    start = project.commit({"plan.md": "# Plan\n- [ ] 1\n- [ ] 2\n"})
    project.jetpack.load(project.repo / "plan.md")
    job = """sed "s/. ] $T/[x] $T/" plan.md > ticked; mv ticked plan.md; touch $T; echo $T >> "$OUT/ran"
        until [ $(wc -l < "$OUT/ran") -ge 2 ]; do sleep 0.05; done; ! git diff --quiet plan.md"""
    land(job, "-n 2")
    assert sorted(project.written("ran").split()) == ["1", "2"]
    assert project.git("diff", "--name-only", start, "jetpack/work").split() == ["1", "2"]


def test_a_job_reads_an_uncommitted_plan_and_its_documents_and_other_files_are_named(project, land):
    documents = {"plans/plan.md": "# Plan\n- Follow design.md\n", "plans/notes.md": "", "docs/design.md": ""}
    project.write(documents | {"docs/diary.md": "", "draft.py": ""})
    project.jetpack.load(project.repo / "plans/plan.md")
    warnings = land('find . -type f ! -name .git | cut -c3- > "$OUT/seen"; touch new')
    assert set(project.written("seen").split()) == {*documents, "shared.txt"}
    assert ("uncommitted: docs/diary.md, draft.py." in warnings, project.files()) == (True, ["new", "shared.txt"])


def test_tasks_that_have_collided_on_a_file_take_turns(project, land):
    ids = project.add(*["task"] * 3, max_attempts=1)
    job = 'echo $T | tee -a shared.txt >> "$OUT/ran"; until [ $(wc -l < "$OUT/ran") -ge 3 ]; do sleep 0.05; done'
    land(job, "-n 3")
    assert sorted(project.git("show", "jetpack/work:shared.txt").split()) == ["1", "2", "3", "begun"]
    assert {tuple(outcomes(project, id)) for id in ids} == {("completed",), ("released", "completed")}


def test_conflicts_use_an_attempt_after_five(project, land):
    [id] = project.add("one", max_attempts=1)
    land(f"echo ours >> shared.txt; {OVERTAKE}", code=5)
    assert outcomes(project, id) == ["released"] * 5 + ["exhausted"]


def test_a_checkout_that_cannot_be_made_stops_the_run_and_uses_no_attempt(project, land, monkeypatch):
    [id] = project.add("one", max_attempts=1)
    monkeypatch.setattr(Clone, "check_out", raising(GitError("git read-tree failed")))
    land("true", code=1)
    assert (outcomes(project, id), project.tasks.get(id).attempts) == (["released"] * 3, 0)


def test_work_that_cannot_be_saved_stays_in_its_folder_until_it_can(project, land, monkeypatch, tmp_path):
    [id] = project.add("one", max_attempts=1)
    with monkeypatch.context() as full:
        full.setattr(JobCheckout, "save", raising(OSError(errno.ENOSPC, "No space left on device")))
        land("touch hours", code=1)
    [file] = tmp_path.glob(".local/state/jetpack/**/hours")
    assert str(file.parent) in project.attempts(id)[0].detail
    land("true", "--keep-work")
    assert project.files() == ["hours", "shared.txt"]


class TestKeepWork:
    def test_after_a_failed_check_the_job_has_its_files_and_the_output(self, project, land):
        [id] = project.add("one")
        job = 'cat > "$OUT/brief"; if [ -e half ]; then touch rest; else touch half; fi'
        land(job, "--keep-work --no-base-check", verify="test -e rest || { printf '\\033[31mno%s' where; false; }")
        assert (project.files(), outcomes(project, id)) == (["half", "rest", "shared.txt"], ["failed", "completed"])
        assert ("\nnowhere" in project.written("brief"), project.attempt_branches()) == (True, [])
        assert project.git("rev-list", "--count", "main..jetpack/work") == "1"

    def test_after_a_conflict_the_job_has_markers_to_resolve(self, project, land):
        project.add("one", max_attempts=1)
        job = f"""if [ -e half ]; then cp shared.txt "$OUT/marked"; grep -v '^[<=>|]' "$OUT/marked" > shared.txt
            else touch half; echo ours >> shared.txt; {OVERTAKE}; fi"""
        land(job, "--keep-work")
        assert "\n=======\n" in project.written("marked")
        assert project.git("show", "jetpack/work:shared.txt").split() == ["begun", "theirs", "ours"]

    def test_after_a_timeout(self, project, land):
        [id] = project.add("one")
        # On a busy machine the job may be stopped before it has written.
        while not project.attempt_branches():
            land("touch half; sleep 200", "--keep-work --timeout 1s --attempts 1", code=5)
            assert "timed out" in project.attempts(id)[-1].detail
            project.tasks.retry(id)
        land("mv half whole", "--keep-work")
        assert project.files() == ["shared.txt", "whole"]

    def test_after_a_question_on_top_of_what_has_landed_since(self, project, land):
        asks, _ = project.add("asks", "lands")
        land("touch $T; [ $T = 2 ] || jetpack ask $T -r how", "--keep-work", code=5)
        project.tasks.retry(asks, "like so")
        land("cat 1 2 > both", "--keep-work")
        assert (project.files(), outcomes(project, asks)) == (["1", "2", "both", "shared.txt"], ["asked", "completed"])

    def test_subtasks_start_from_the_split_tasks_work_which_lands_once(self, project, land):
        project.add("big")
        job = """if [ ! -e half ]; then echo half | tee half >> shared.txt
                printf -- '- a\\n- b\\n' | jetpack split $T -f -
            else touch part$T; echo $T >> "$OUT/ran"; [ $T = 2 ] || echo more >> half
                until [ $(wc -l < "$OUT/ran") -ge 2 ]; do sleep 0.05; done; fi"""
        land(job, "--keep-work -n 2")
        assert (project.files(), len(project.written("ran").split())) == (["half", "part1", "part2", "shared.txt"], 2)
        shown = project.git("show", "jetpack/work:shared.txt", "jetpack/work:half")
        assert shown.split() == ["begun", "half", "half", "more"]


@contextmanager
def store_locked(project):
    with closing(sqlite3.connect(project.repo / ".jetpack/jetpack.db", timeout=30, isolation_level=None)) as store:
        store.execute("BEGIN IMMEDIATE")
        yield


HANG = 'echo $$ > "$OUT/pid$T"; exec sleep 200'


@pytest.mark.long
def test_timeouts_and_signals_are_acted_on_while_the_store_is_locked_and_the_work_is_kept(project):
    signalled = project.add("in its job", "in its check")
    [slow] = project.add("slow", max_attempts=1, lane="slow")
    options = ["-n", "3", "--worktrees", "--no-base-check", "--verify", f"T=2; {HANG}"]
    runner = project.start(options, f"touch half; [ $T = 2 ] || {{ {HANG}; }}")
    pids = project.written("pid1"), project.written("pid2")
    timed = project.start("--worktrees --lane slow --timeout 3s", HANG)
    slow_pid = project.written("pid3")
    with store_locked(project):
        project.wait_until_dead(slow_pid)  # By now the first runner's idle workers are waiting for the store.
        runner.send_signal(signal.SIGTERM)
        for pid in pids:
            project.wait_until_dead(pid)
    project.finish(runner, code=130), project.finish(timed, code=5)
    assert "timed out" in project.attempts(slow)[0].detail
    assert [outcomes(project, id) for id in signalled] == [["released"]] * 2
    assert [project.files(branch) for branch in project.attempt_branches()] == [["half", "shared.txt"]] * 2


def test_status_follows_an_attempt_through_its_stages(project, land):
    project.add("one")
    look = 'jetpack status --json | tr -d " \\n" | grep -o \'"phase":"[a-z]*\' | cut -c10- >> "$OUT/stages"'
    land(look, "--no-base-check", setup=f'! mkdir "$OUT/once" || {look}', verify=look)
    assert project.written("stages").split() == ["prepare", "work", "check"]
