"""`jetpack run --pr`, with the real gh, and with pauses that are cut short."""

import signal

import pytest

from coordinator.runner.pull_request import waiting
from tests.support.github import DOWN, RATE_LIMITED
from tests.support.github_pulls import Check

pytestmark = pytest.mark.long
WORK = 'echo "$T" >>"$OUT/jobs"; echo "$T" >"$T.txt"'


@pytest.fixture(autouse=True)
def plan(hub, project, inside, cli, monkeypatch):
    for name in [name for name in vars(waiting) if "PAUSE" in name]:
        monkeypatch.setattr(waiting, name, 0.01)
    monkeypatch.setattr(waiting, "FOR_SLOW_CHECKS_TO_APPEAR", 0)
    project.commit({"plan.md": "# Help\n\n- Write the help\n"})
    project.git("push", "-q")
    cli("load", "plan.md")
    hub.ci = lambda commit: [Check("lint")]


@pytest.fixture
def run(cli):
    def run_to_its_end(job=WORK, *options, code=0):
        script = f"T=${{JETPACK_TASK_ID##*[0.]}}; {job}"
        arguments = "--worktrees", "--pr", "--json", "--backoff", "0s", *options, "--", "sh", "-c", script
        return " ".join(cli("run", *arguments, code=code).json["details"])

    return run_to_its_end


def jobs(project):
    return len((project.out / "jobs").read_text().split())


def red_but_on_main(hub):
    main = hub.repository.tip("main")
    hub.ci = lambda commit: [Check("lint") if commit == main else Check("lint", "FAILURE", "boom")]


def at_looks(hub, *steps):
    """Takes one step before each look at the pull request."""
    left = list(steps)

    def intercept(request, respond):
        if b"mergeStateStatus" in request.body and b"reviews" in request.body and left:
            left.pop(0)()
        return respond(request)

    hub.intercept = intercept
    return left


def nothing():
    pass


def test_a_check_that_three_rounds_do_not_mend_comes_to_a_person(hub, project, run):
    red_but_on_main(hub)
    assert "failing: lint" in run(code=5)
    assert jobs(project) == 1 + 3
    [asked] = project.tasks.list("needs_human")
    assert "still fails after 3 rounds" in asked.note
    run(code=5)
    assert jobs(project) == 1 + 3
    assert len(hub.pulls) == 1


def test_a_check_whose_agent_changes_nothing_comes_to_a_person(hub, project, run):
    red_but_on_main(hub)
    run('echo "$T" >>"$OUT/jobs"; echo same >same.txt', code=5)
    assert (jobs(project), len(project.tasks.list("needs_human"))) == (2, 1)


def test_it_waits_for_checks_that_are_expected_and_not_for_others(hub, project, run, monkeypatch):
    monkeypatch.setattr(waiting, "FOR_UNHERALDED_CHECKS", 0)
    hub.ci = lambda commit: []
    assert "no check has reported" in run()

    hub.checks[hub.repository.tip("main")] = [Check("lint")]
    left = at_looks(hub, *[nothing] * 3, lambda: setattr(hub, "ci", lambda commit: [Check("lint")]))
    assert "is green" in run()
    assert not left


@pytest.mark.parametrize("script", ["echo theirs >1.txt", "echo theirs >other.txt"])
def test_a_base_that_moves_meanwhile_is_brought_in_if_the_merge_needs_that(hub, project, run, script):
    def move():
        hub.pulls[0].must_be_up_to_date = True
        hub.repository.push("main", script)

    at_looks(hub, move)
    assert "is green" in run(f"{WORK}; echo resolved >1.txt")
    assert hub.repository.git("rev-list", f"{hub.pulls[0].head}..main") == ""


def test_an_agent_mends_a_check_on_top_of_what_a_colleague_pushed(hub, project, run):
    def lint(commit):
        return [Check("lint", "FAILURE" if "bad.txt" in hub.repository.files(commit) else "SUCCESS", "bad.txt")]

    hub.ci = lint
    at_looks(hub, lambda: hub.repository.push(hub.pulls[0].branch, "touch bad.txt good.txt"))
    assert "is green" in run(f"{WORK}; rm -f bad.txt")
    assert "good.txt" in hub.repository.files(hub.pulls[0].head)


def test_outages_and_rate_limits_are_waited_out(hub, project, run):
    def intercept(request, respond):
        is_bad_time = (project.out / "jobs").exists() and len(hub.requests) in failing
        return failing[len(hub.requests)] if is_bad_time else respond(request)

    failing = {number: [DOWN, RATE_LIMITED, None][number % 3] for number in (3, 4, 5, 9, 16, 25, 26, 30)}
    hub.intercept = intercept
    assert "is green" in run()
    assert len(hub.pulls) == 1


@pytest.mark.parametrize("end", ["merged", "closed"])
def test_with_watch_it_answers_a_late_comment_and_ends_with_the_pull_request(hub, project, run, end):
    def comment():
        hub.pulls[0].add_thread("1.txt", ("maintainer", "More"))

    def finish():
        pull = hub.pulls[0]
        assert len(pull.threads[0].comments) == 2
        pull.merge() if end == "merged" else setattr(pull, "state", "CLOSED")

    at_looks(hub, nothing, nothing, comment, *[nothing] * 4, finish)
    assert f"is {end}" in run(WORK, "--watch")
    assert (jobs(project), len(hub.pulls)) == (2, 1)
    assert sum("maintainer/permission" in request.path for request in hub.requests) == 1


def test_a_pull_request_that_is_closed_while_an_agent_works_is_not_opened_again(hub, project, run):
    def close_after_the_second_job(request, respond):
        if hub.pulls and jobs(project) == 2:
            hub.pulls[0].state = "CLOSED"
        return respond(request)

    red_but_on_main(hub)
    hub.intercept = close_after_the_second_job
    assert "It lacks the work of bd-0001.2" in run()
    assert len(hub.pulls) == 1


def test_open_tasks_make_a_draft_and_the_clock_ends_the_wait(hub, project, run):
    hub.ci = lambda commit: [Check("lint", None)]
    asked = project.tasks.create("Sign it", parent_id="1", assignee="human")
    ended = run(WORK, "--until", "8s", code=5)
    assert "running: lint" in ended
    assert "it is past" in ended
    assert hub.pulls[0].is_draft

    project.tasks.drop(asked.id)
    hub.checks[hub.pulls[0].head] = [Check("lint")]
    assert "is green" in run()
    assert not hub.pulls[0].is_draft


def test_one_budget_covers_every_round(hub, project, claude, cli):
    red_but_on_main(hub)
    claude('echo "$T" >>"$OUT/jobs"; echo "$T" >"$T.txt"; finish "$(spent 4)"')
    options = "--preset", "claude", "--review", "none", "--no-audit", "--budget", "8", "--pr", "--json"
    assert "budget of $8.00" in " ".join(cli("run", *options, code=5).json["details"])
    assert jobs(project) == 2
    assert "2.txt" in hub.repository.files(hub.pulls[0].head)


def test_a_merge_and_a_round_of_feedback_pay_for_no_further_audit(hub, project, claude, cli):
    def conflict_and_comment():
        hub.repository.push("main", "echo theirs >1.txt")
        hub.pulls[0].add_thread("1.txt", ("maintainer", "More"))

    at_looks(hub, conflict_and_comment)
    claude("""echo $JETPACK_ROLE >>"$OUT/roles"
[ $JETPACK_ROLE = work ] || finish '"result": "VERDICT: APPROVE"'
echo "$JETPACK_TASK_ID" >1.txt; finish""")
    cli("run", "--preset", "claude", "--review", "none", "--audit", "--pr")
    assert project.written("roles").split() == ["work", "audit", "work", "work"]


@pytest.mark.parametrize("how", ["Ctrl-C", "stop"])
def test_it_can_be_stopped_while_it_waits(hub, project, how):
    hub.ci = lambda commit: [Check("lint", None)]
    runner = project.start("--worktrees --pr", WORK)
    project.until(lambda: "running: lint" in project.sh("jetpack status"))
    if how == "stop":
        project.sh("jetpack stop")
    else:
        runner.send_signal(signal.SIGINT)
    assert "running: lint" in project.finish(runner, 130)


def test_nothing_starts_without_a_login(project, cli, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "expired")
    assert "gh auth login" in cli("run", "--worktrees", "--pr", "--", "true", code=1).err
    assert project.attempts("1.1") == []
