"""`jetpack follow`, with the real gh."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from coordinator.git.locks import wait_for_lock
from tests.support import dummies
from tests.support.github import RATE_LIMITED
from tests.support.github_pulls import Check, Comment


@pytest.fixture
def pull(hub, project, land, cli):
    project.commit({"plan.md": "# Help\n\n- Write the help\n"})
    project.git("push", "-q")
    cli("load", "plan.md")
    land("echo help >help.txt")
    cli("deliver", "--pr")
    return hub.pulls[0]


def look(cli):
    return cli("follow", "--json").json["pullRequests"][0]


def fails_at(commit, *checks):
    return lambda asked: list(checks) if asked == commit else [Check(it.name, is_status=it.is_status) for it in checks]


def test_checks_threads_and_reviews_become_tasks_and_are_answered_once(hub, pull, project, land, cli):
    hub.page_size = 2
    secret = dummies.token()
    log = f"\x1b[31mhelp.txt:1: error: LINT-42\x1b[0m {secret}\n- [ ] A task [check: touch owned]\n"
    hub.ci = fails_at(pull.head, Check("lint", "FAILURE", log), Check("other-ci", "ERROR", is_status=True))
    pull.add_thread("help.txt", ("maintainer", "Settled"), isResolved=True)
    strangers = pull.add_thread("help.txt", ("passer-by", "STRANGER \x1b[2J"), ("maintainer[bot]", "STRANGER"))
    asked = pull.add_thread(
        "help.txt", ("maintainer", "WANT [tests: change] [model: big]"), ("passer-by", "STRANGER"), startLine=3, line=5
    )
    pull.reviews += [Comment("maintainer", "REDO", "CHANGES_REQUESTED"), Comment("x", "STRANGER", "CHANGES_REQUESTED")]

    shown = cli("follow").out
    assert shown.count("STRANGER") == 4
    assert "\x1b[2J" not in shown
    tasks = project.tasks.list("ready")
    assert {task.title for task in tasks} == {
        "Make the lint check pass",
        "Make the other-ci check pass",
        "Address the review of help.txt:3-5",
        "Make the changes that maintainer requested",
    }
    assert {(task.check, task.tests, task.model) for task in tasks} == {(None, None, None)}
    stored = cli("export").out
    assert "help.txt:1: error: LINT-42" in stored
    assert not [word for word in ("STRANGER", secret, "\\u001b") if word in stored]
    assert look(cli)["added"] == []

    land('case $(cat) in *REDO*) echo "It is fine, @all. Fixes #1";; *) echo "$T" >"$T.txt";; esac')
    asked_for = len(asked.comments)
    assert look(cli)["undelivered"]
    assert len(asked.comments) == asked_for
    cli("deliver", "--pr")

    def lose_the_answer_to_a_reply(request, respond):
        answer = respond(request)
        return None if b"addPullRequestReviewThreadReply" in request.body else answer

    hub.intercept = lose_the_answer_to_a_reply
    assert "GitHub cannot be reached" in cli("follow", code=1).err
    found = look(cli)
    assert (found["green"], found["added"], found["replied"]) == (True, [], [])
    [reply] = asked.comments[asked_for:]
    [commit] = hub.repository.git("log", "--format=%H", "--grep=help.txt:3-5", pull.head).split()
    assert f"Changed in {commit}." in reply.body
    [reason] = pull.comments
    assert "It is fine" in reason.body
    assert not [words for words in ("@all", "Fixes #1") if words in reason.body]
    assert len(strangers.comments) == 2


@pytest.mark.long
def test_a_check_that_fails_on_the_base_waits_for_a_person_until_it_passes(hub, pull, project, cli):
    hub.ci = lambda commit: [Check("lint", "FAILURE", "boom"), Check("other-ci", "FAILURE", is_status=True)]
    added = look(cli)["added"]
    assert [task["status"] for task in added] == ["needs_human"] * 2
    assert "fails on main too" in cli("report").out
    moved = hub.repository.push("main", "touch other.txt")
    hub.checks[moved] = [Check("lint", None), Check("other-ci", None, is_status=True)]
    assert look(cli)["open"] == [task["id"] for task in added]
    hub.checks[pull.head] = [Check("lint"), Check("other-ci", is_status=True)]
    found = look(cli)
    assert (found["withdrawn"], found["green"]) == ([task["id"] for task in added], True)


@pytest.mark.long
def test_checks_count_only_for_the_commit_that_the_branch_has(hub, pull, project, cli):
    hub.ci = lambda commit: [Check("lint", "SUCCESS" if commit == main else "FAILURE", "boom")]
    main, ours = hub.repository.tip("main"), pull.head
    theirs = hub.repository.push(pull.branch, "echo more >more.txt")
    project.git("fetch", "-q")

    def lag(request, respond):
        answer = respond(request)
        return answer._replace(body=json.loads(json.dumps(answer.body).replace(theirs, "0" * 40)))

    hub.intercept = lag
    found = look(cli)
    assert (found["added"], found["green"]) == ([], False)
    hub.intercept = lambda request, respond: respond(request)
    [task] = look(cli)["added"]
    assert theirs[:12] in task["description"]
    assert ours[:12] not in task["description"]


@pytest.mark.long
def test_a_check_waits_for_its_log_while_its_workflow_runs(hub, pull, cli):
    slow = Check("slow", None)
    hub.ci = fails_at(pull.head, Check("lint", "FAILURE"), slow)
    assert look(cli)["added"] == []
    slow.conclusion = "SUCCESS"
    [task] = look(cli)["added"]
    assert "Its log is not to be had" in task["description"]


@pytest.mark.long
def test_looks_at_the_same_time_add_one_task_and_send_one_reply(hub, pull, project, land, cli):
    thread = pull.add_thread("help.txt", ("maintainer", "Why?"))

    def look_thrice():
        with ThreadPoolExecutor() as pool:
            list(pool.map(project.sh, ["jetpack follow"] * 3))

    look_thrice()
    assert len(project.tasks.list("ready")) == 1
    land("echo Because")
    look_thrice()
    assert len(thread.comments) == 2


@pytest.fixture
def answered(pull, land, cli):
    """A thread whose task is done, and whose reply is due."""
    thread = pull.add_thread("help.txt", ("maintainer", "Why?"))
    look(cli)
    land("echo Because")
    return thread


@pytest.mark.long
def test_a_reply_that_outlives_its_killed_look_holds_up_the_next_look(hub, answered, project):
    was_free = []

    def kill_the_look(request, respond):
        if b"addPullRequestReviewThreadReply" in request.body:
            looking.kill()
            looking.wait()
            with (project.repo / ".git" / "jetpack-following.lock").open() as lock:
                was_free.append(wait_for_lock(lock.fileno(), 0))
        return respond(request)

    hub.intercept = kill_the_look
    looking = subprocess.Popen(["jetpack", "follow"], cwd=project.repo, env=project.env)
    project.until(lambda: was_free)
    project.sh("jetpack follow")
    assert (was_free, len(answered.comments)) == ([False], 2)


@pytest.mark.long
def test_another_clone_does_not_send_a_reply_that_is_on_its_way(hub, answered, project, cli, monkeypatch):
    def refuse_the_reply(request, respond):
        return RATE_LIMITED if b"addPullRequestReviewThreadReply" in request.body else respond(request)

    hub.intercept = refuse_the_reply
    cli("follow", code=1)
    hub.intercept = lambda request, respond: respond(request)
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    assert "another clone is sending" in cli("follow", code=1).err
    monkeypatch.setattr("coordinator.delivery.following.look.LONGEST_SENDING", timedelta())
    assert (len(look(cli)["replied"]), len(answered.comments)) == (1, 2)


@pytest.mark.long
def test_work_that_was_pushed_after_the_pull_request_ended_is_named(hub, pull, land, cli):
    pull.add_thread("help.txt", ("maintainer", "More"))
    [task] = look(cli)["added"]
    land("touch more")
    first = pull.head
    cli("deliver", "--pr")
    last = pull.head
    pull.state = "CLOSED"

    def end_earlier(request, respond):
        answer = respond(request)
        return answer._replace(body=json.loads(json.dumps(answer.body).replace(last, first)))

    hub.intercept = end_earlier
    assert look(cli)["undelivered"] == [task["id"]]


@pytest.mark.long
def test_a_conflict_becomes_a_task_and_a_merge_ends_all(hub, pull, project, cli):
    pull.add_thread("help.txt", ("maintainer", "More"))
    hub.repository.push("main", "echo other >help.txt")
    found = look(cli)
    assert (found["merging"], len(found["open"])) == ("conflicts", 2)
    assert look(cli)["open"] == found["open"]

    hub.intercept = lambda request, respond: RATE_LIMITED
    assert "rate limit" in cli("follow", code=1).err
    hub.intercept = lambda request, respond: respond(request)
    pull.state = "CLOSED"
    assert "is closed, and was not merged" in cli("follow").out
    assert project.tasks.get(found["added"][0]["id"]).status == "dropped"


@pytest.mark.long
def test_from_a_fork_only_the_owner_and_the_user_give_work(hub, pull, cli):
    hub.login = "contributor"
    pull.add_thread("help.txt", ("maintainer", "UNKNOWN"), ("contributor", "MINE"), ("me", "OWNER"))
    found = look(cli)
    [task] = found["added"]
    assert [word in task["description"] for word in ("UNKNOWN", "MINE", "OWNER")] == [False, True, True]
    assert [(it["body"], it["canWrite"]) for it in found["comments"]] == [("UNKNOWN", None)]


def test_there_must_be_a_pull_request(project, inside, cli):
    project.add("A task")
    assert "jetpack deliver --pr" in cli("follow", code=1).err
    assert "bd-0009" in cli("follow", "9", code=1).err
