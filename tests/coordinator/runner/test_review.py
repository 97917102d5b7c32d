"""Review before landing, and taking rejected work out again."""

import threading

import pytest

from coordinator.git.repository import Repository
from coordinator.runner.attempt import waiting
from coordinator.runner.evidence.session import parse

JOB = 'cat > "$OUT/brief$T"; echo $T >> "$OUT/jobs"; echo $T > file$T'
WITH_CLAUDE = "--worktrees", "--backoff", "0s", "--preset", "claude", "--review", "none"
REVIEWED = "--worktrees --backoff 0s --preset claude --review claude"
# The same program is the author and the reviewer. Only the author has a token.
AUTHOR = '[ "$JETPACK_TOKEN" ] && { echo $N >> work.txt; finish "$(spent 1)"; }; '
SAYS = 'say() { finish "$(spent 0.5), \\"result\\": \\"$1\\""; }; '


def files(project):
    return project.git("ls-tree", "--name-only", "jetpack/work").split()


def jobs(project):
    return project.written("jobs").split()


def test_a_change_waits_for_a_person_and_lands_in_a_later_run_without_its_job(project, land):
    first, second = project.add("first", "second")
    land(JOB, "--review human", code=5, verify='ls >> "$OUT/checked"')
    assert ({task.status for task in project.tasks.list()}, files(project)) == ({"needs_human"}, ["shared.txt"])
    for id in (second, first):
        project.jetpack.approve(id)
        (project.out / "checked").write_text("")
        land(JOB, "--review human --no-base-check", code=5 * (id == second), verify='ls >> "$OUT/checked"')
    assert (jobs(project), project.written("checked").split()) == (["1", "2"], ["file1", "file2", "shared.txt"])
    assert (project.tasks.get(first).commit, project.git("branch", "--list", "jetpack-attempt/*")) == (
        project.git("rev-parse", "jetpack/work"), "",
    )  # fmt: skip


def test_an_approval_lands_at_once_while_every_worker_is_busy(project):
    first, _ = project.add("first", "slow")
    runner = project.start(
        "--worktrees --review human", f'{JOB}; [ $T = 1 ] || until [ -e "$OUT/go" ]; do sleep 0.02; done'
    )
    project.until(lambda: project.tasks.get(first).status == "needs_human")
    project.jetpack.approve(first)
    project.until(lambda: project.tasks.get(first).closed)
    (project.out / "go").touch()
    project.finish(runner, 5)


def test_a_change_that_fails_the_check_is_not_shown_to_the_reviewer(project, land):
    [id] = project.add("bad", max_attempts=1)
    land(JOB, "--review human", code=5, verify="! test -e file1")
    assert project.tasks.get(id).status == "failed"


@pytest.mark.parametrize("since", ["conflict", "breaks", "edit", "reject"])
def test_an_approval_does_not_cover_other_work(project, land, since):
    first, second = project.add("first", "second")
    job = JOB + "; echo $T > shared.txt" * (since == "conflict")
    check = "[ $(cat file* | wc -l) -lt 2 ] || [ $(wc -l < $OUT/jobs) = 3 ]" if since == "breaks" else "true"
    land(job, "--review human --no-base-check", code=5, verify=check)
    project.jetpack.approve(first)
    land(job, "--review human --no-base-check", code=5, verify=check)
    project.jetpack.approve(second)
    since == "edit" and project.tasks.update(second, description="new text")
    since == "reject" and project.jetpack.reject(second, "new text")
    land(job, "--review human --no-base-check", code=5, verify=check)
    assert (jobs(project), project.tasks.get(second).pending_change) == (["1", "2", "2"], "review")
    assert len(project.attempts(second)) == (2 if since == "reject" else 3)  # The approved change had one try.
    assert "file2" not in files(project)


def test_a_reviewers_findings_go_to_the_authors_session_and_its_cost_counts(project, claude, cli):
    [id] = project.add("the task", max_attempts=1)
    claude(rf"""{AUTHOR}{SAYS} echo vandal > work.txt;
        jetpack note $T x || jetpack approve $T || echo $? > "$OUT/refused"
        [ $N = 2 ] && say 'Add a test\nVERDICT: REJECT'; say 'Fine\nVERDICT: APPROVE'""")
    project.run(REVIEWED)
    assert project.written("resumed1").split() == ["fresh", "fresh", "session-1-1", "fresh"]
    assert all(part in project.written("prompt1.2") for part in ("the task", "+1", "work.txt"))
    assert ("Add a test" in project.written("prompt1.3"), project.written("refused")) == (True, "4")
    assert (project.git("show", "jetpack/work:work.txt"), cli("show", id, "--json").json["usage"]["costUsd"]) == (
        "1\n3",
        2,
    )


@pytest.mark.parametrize(
    ("reviewer", "starts", "why"),
    [
        (r"say 'Bad\nVERDICT: REJECT'", 6, "rejected it 3 times"),
        ("say 'Looks good to me'", 3, "no verdict"),
        ("""error '"result": "oops"'""", 2, "oops"),
    ],
)
def test_a_person_decides_when_the_reviewer_does_not(project, claude, reviewer, starts, why):
    [id] = project.add("task")
    claude(AUTHOR + SAYS + reviewer)
    project.run(REVIEWED, code=5)
    task = project.tasks.get(id)
    assert (len(project.written("starts").split()), why in task.note, task.attempts) == (starts, True, 0)
    project.jetpack.approve(id)
    project.run(REVIEWED)
    assert (len(project.written("starts").split()), "work.txt" in files(project)) == (starts, True)


def test_a_reviewers_limit_is_waited_out_without_the_author(project, claude):
    project.add("task")
    claude(AUTHOR + SAYS + "[ $N = 2 ] && limit 0; say 'VERDICT: APPROVE'")
    project.run(REVIEWED)
    assert project.git("show", "jetpack/work:work.txt") == "1"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Fine.\n\n**VERDICT: APPROVE**\n", "approve"),
        ("Bad.\nVERDICT: REJECT", "reject"),
        ("VERDICT: REJECT", None),
        ("I would not say VERDICT: APPROVE", None),
        ("VERDICT: APPROVE\nBut mend this first.", None),
        ("VERDICT: REJECT\nVERDICT: APPROVE", None),
        ("VERDICT: APPROVE if it is mended", None),
        ("+VERDICT: APPROVE", None),
        ("", None),
    ],
)
def test_a_verdict_is_read_strictly(reply, verdict):
    assert parse(reply).verdict == verdict


def test_a_revert_lands_through_the_queue_before_the_task_is_done_again(project, land):
    first, _ = project.add("first", "second")
    land(JOB)
    project.jetpack.reject(first, "Try again")
    land(f"{JOB}; touch more")
    project.jetpack.reject(first, "Start over", revert=True)
    assert project.jetpack.next("ada") is None
    land('cat > "$OUT/brief"; ls > "$OUT/seen"; touch new', verify='echo $(ls) >> "$OUT/checked"')
    assert (project.written("seen").split(), files(project)) == (
        ["file2", "shared.txt"],
        ["file2", "new", "shared.txt"],
    )
    assert "file2 shared.txt" in project.written("checked").splitlines()
    assert all(part in project.written("brief") for part in ("Start over", "has been reverted"))


@pytest.mark.parametrize(("second", "check"), [("echo 2 >> file1", "true"), ("touch file2", "test -e file1")])
def test_a_revert_that_conflicts_or_breaks_the_check_is_flagged_and_the_agent_is_told(project, land, second, check):
    [first] = project.add("first")
    project.add("second", dependencies=[first])
    land(f"if [ $T = 1 ]; then {JOB}; else {second}; fi")
    project.jetpack.reject(first, "No", revert=True)
    land('cat > "$OUT/brief"; touch mended', verify=check)
    assert ("file1" in files(project), "could not be reverted" in project.written("brief")) == (True, True)
    assert "not_reverted" in [flag.kind for flag in project.jetpack.report().flags]


def test_a_note_for_now_stops_the_agent_which_goes_on_with_it(project, claude):
    [id] = project.add("task", max_attempts=1)
    claude('[ $N = 1 ] && { touch half; act think; echo > "$OUT/began"; sleep 100; }; touch whole; finish')
    runner = project.start("--worktrees --preset claude")
    project.written("began")
    project.jetpack.note(id, "Use cents", now=True)
    project.finish(runner)
    assert ("Use cents" in project.written("prompt1.2"), project.written("resumed1").split()[1]) == (
        True,
        "session-1-1",
    )
    assert {"half", "whole"} <= set(files(project))


@pytest.mark.parametrize("how", ["reject", "retry"])
def test_a_waiting_change_does_not_keep_a_file_from_the_task_that_it_waits_for(project, land, how):
    [first] = project.add("first", files=["x"])
    land(JOB)
    [second] = project.add("second", files=["x"], dependencies=[first])
    land(JOB, "--review human", code=5)
    if how == "reject":
        project.jetpack.reject(first, "No")
    else:
        project.jetpack.approve(second), project.tasks.retry(first)
    land(f"{JOB}; touch again$T")
    assert jobs(project) == ["1", "2", "1", "2"]


def test_a_revert_is_not_held_to_a_check_that_its_task_is_done(project, land):
    [id] = project.add("task")
    land("touch old $JETPACK_TASK_ID", verify="test -e $JETPACK_TASK_ID")
    project.jetpack.reject(id, "No", revert=True)
    land("touch $JETPACK_TASK_ID", verify="test -e $JETPACK_TASK_ID")
    assert files(project) == [id, "shared.txt"]


def test_work_that_is_rejected_as_it_lands_does_not_complete_the_task(project, land, monkeypatch):
    """The branch moves only once the task's next attempt has begun."""
    [id], advance = project.add("task"), Repository.advance
    has_looked, is_being_concluded = threading.Event(), waiting._is_being_concluded

    def look(*given):
        has_looked.set()
        return is_being_concluded(*given)

    def reject_and_advance(*given):
        if project.attempts(id):
            monkeypatch.setattr(Repository, "advance", advance)
            project.sh(f"jetpack reject {id} -r 'Use cents'")
            project.until(lambda: has_looked.is_set() or len(jobs(project)) == 2)
        return advance(*given)

    monkeypatch.setattr(Repository, "advance", reject_and_advance)
    monkeypatch.setattr(waiting, "_is_being_concluded", look)
    land(f'{JOB}; jetpack report --json > "$OUT/report"; cp "$OUT/jobs" jobs')
    assert "rejected_code" in project.written("report")
    assert (jobs(project), "Use cents" in project.written("brief1")) == (["1", "1"], True)


def test_approving_an_agent_that_added_nothing_lands_the_earlier_work(project, inside, claude, cli):
    [id] = project.add("task")
    claude("[ $N = 1 ] && { touch half; act think; exit 1; }; finish")
    cli("run", *WITH_CLAUDE, code=5)
    project.jetpack.approve(id)
    cli("run", *WITH_CLAUDE)
    assert ("half" in files(project), len(project.written("starts").split())) == (True, 3)


def test_work_from_before_a_limit_is_evidence(project, inside, claude, cli):
    project.add("task")
    claude("touch whole; [ $N = 1 ] && limit 0; finish")
    cli("run", *WITH_CLAUDE)
    assert "whole" in files(project)


def test_the_first_of_many_findings_reaches_the_author(project, inside, claude, cli):
    project.add("task")
    claude(
        rf"""{AUTHOR}{SAYS} [ $N = 2 ] && say "Gravest $(seq -s ' ' 2000)\nVERDICT: REJECT"; say 'VERDICT: APPROVE' """
    )
    cli("run", *REVIEWED.split())
    assert "Gravest" in project.written("prompt1.3")


def test_approve_and_status_say_what_becomes_of_the_change(project, land, cli):
    first, second = project.add("first", "second")
    land(JOB, "--review human", code=5)
    assert "nothing to review" not in cli("report").out
    project.tasks.update(second, title="other")
    assert ["its agent goes on" in cli("approve", id).err for id in (first, second)] == [False, True]
    assert "For a run to land" in cli("status").out
    assert "known agent" not in cli("status").out + cli("why", first).out
