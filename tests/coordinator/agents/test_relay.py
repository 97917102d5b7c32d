"""An agent's `jetpack`, which the runner runs for it."""

import asyncio
import json
import os
import re
import subprocess
from datetime import timedelta

import pytest
import typer

from coordinator.agents import mailbox
from coordinator.agents.mailbox import Request
from coordinator.agents.relay import ALLOWED, READING, RELAYABLE, TOOL_CALL, Assignment, Relay
from coordinator.cli.app import build
from tests.support.mcp_clients import call, over_stdio


def test_an_agent_can_add_note_split_and_ask_on_every_store(project, claude, db, jetpack, tasks, load):
    project.env |= {name: value for name, value in os.environ.items() if name == "JETPACK_DB_TOKEN"}
    ids = load("# Plan\n- First\n")
    claude("""case $JETPACK_TASK_ID in
        *1.1.1.1) jetpack ask $JETPACK_TASK_ID -r "$(grep -c 'Use cents' "$OUT/prompt$T.$N") note?";;
        *) jetpack add "Found" --inbox; jetpack note 1 "Use cents"; echo '- Part' | jetpack split 1.1.1 -f -;;
        esac; finish""")
    project.run(["--no-worktrees", "--preset", "claude", "--db", db], code=5)
    found, part = tasks.get("1.2"), tasks.get("1.1.1.1")
    assert (found.title, found.plan_id, found.follows) == ("Found", ids["First"][:7], ids["First"])
    assert (part.status, part.note) == ("needs_human", "1 note?")


@pytest.mark.parametrize("name", ["backoff", "delay"])
@pytest.mark.parametrize(("asked", "given"), [(None, None), (300, 300), (301, 300), (10**7, 300)])
def test_a_job_cannot_put_its_task_off_for_the_night(name, asked, given):
    assignment = Assignment("bd-0001", "token", None, "store", "org", ALLOWED)
    options = assignment.narrow("fail", {name: asked and timedelta(seconds=asked)})
    assert options[name] == (given and timedelta(seconds=given))


def test_the_runner_does_the_work_and_the_agents_process_never_opens_the_store(project, claude):
    [id] = project.add("task")
    claude("""python=$(grep -o '/[^ ]*python[^ ]*' "$(command -v jetpack)" | head -1)
        "$python" -c 'import sys; sys.modules["sqlite3"] = None; import coordinator.cli as c; c.main()' done $T -r mine
        finish""")
    project.run("--no-worktrees --preset claude")
    assert project.tasks.get(id).result == "mine"


def test_an_agent_cannot_claim_force_approve_or_report_on_another_task(project, claude):
    own, other = project.add("own"), project.add("gate", assignee="human")
    project.add("spare", lane="other")
    tries = ["next --lane other", "claim 3", "done 1 -r x --next", "done 1 -r x --force", "approve 2", "retry 2"]
    tries += ["done 2 -r x --token=", "--json fail 3 -r x"]
    claude("".join(f'jetpack {words}; echo $? >> "$OUT/codes"; ' for words in tries) + "finish")
    project.run("--no-worktrees --preset claude", code=5)
    assert project.written("codes").split() == ["4"] * len(tries)
    assert [project.tasks.get(id).status for id in (*own, *other, "3")] == ["completed", "ready", "ready"]


def test_another_store_is_the_jobs_own_business(project, claude):
    project.add("task")
    claude('export JETPACK_DB="$OUT/own.db"; jetpack add scratch; jetpack next > "$OUT/claimed"; finish')
    project.run("--no-worktrees --preset claude")
    assert ("scratch" in project.written("claimed"), len(project.tasks.list())) == (True, 1)


def test_allow_grants_more_and_the_runners_jetpack_is_on_the_path(project, claude):
    project.add("own"), project.add("parked", place="inbox", lane="other")
    claude("jetpack retry 2; finish")
    (project.bin / "jetpack").rename(project.bin / "runner")
    project.started.append(runner := subprocess.Popen(
        ["runner", "run", "--no-worktrees", "--preset", "claude", "--allow", "jetpack retry", "--verify", "true && :"],
        env=project.env,
    ))  # fmt: skip
    assert (runner.wait(60), project.tasks.get("2").status) == (0, "ready")
    assert all(rule in project.written("arguments") for rule in ("Bash(jetpack retry", "Bash(jetpack ask", "Bash(true"))


@pytest.fixture
def relay(project, tmp_path):
    store = str(project.repo / ".jetpack" / "jetpack.db")
    assignment = Assignment(project.add("own")[0], "token", None, store, "default", [*ALLOWED, "export"])
    return Relay(tmp_path, assignment, project.bin / "jetpack", project.env)


def test_the_runner_trusts_nothing_in_the_mailbox(project, relay, tmp_path):
    relay.open()
    requests = ["{", "[]", [["export"], ""], [["edit", "1", "--top"], ""], [["add", 1], ""], [["add", "\0"], ""]]
    requests += [[["add", "x", "--db", "elsewhere.db"], ""], [["list", "--org", "other"], ""]]
    for number, request in enumerate(requests):
        (relay.mailbox / f"{number}.request").write_text(request if isinstance(request, str) else json.dumps(request))
    os.mkfifo(relay.mailbox / "pipe.request")
    (tmp_path / "outside").write_text(json.dumps([["list"], ""]))
    (relay.mailbox / "link.request").symlink_to(tmp_path / "outside")
    (relay.mailbox / "folder.request").mkdir()
    (relay.mailbox / "0.reply").symlink_to(target := tmp_path / "precious")
    relay.answer_requests()
    project.until(lambda: sum(file.is_file() for file in relay.mailbox.glob("*.reply")) == len(requests) + 2)
    assert all(json.loads(reply.read_text())[0] for reply in relay.mailbox.glob("*.reply"))
    assert (target.exists(), (project.repo / "elsewhere.db").exists()) == (False, False)


def test_the_runner_opens_no_file_that_a_job_names(project, relay, tmp_path):
    (tmp_path / "private").write_text("The user's own")
    with relay.serving():
        reply = mailbox.send(relay.mailbox, Request(["add", "Found", f"--file={tmp_path}/private"], "What it sent"))
    assert project.tasks.get(reply.output.strip()).description == "What it sent"


def test_no_command_that_the_runner_runs_takes_a_path_or_a_program_but_for_one_file_to_read():
    root = typer.main.get_command(build())
    for name in (*RELAYABLE, TOOL_CALL):
        command = root.commands[name]
        for each in getattr(command, "commands", {name: command}).values():
            risky = [it for it in each.params if re.search("FILE|DIR|PATH|CMD", it.metavar or "") and it.name != "db"]
            risky = [it for it in risky if it.name != "check"]  # It is only stored, and later runs as a check does.
            assert [(it.name, it.metavar) for it in risky] in ([], [("file", "FILE")]), name


def test_what_a_job_may_read_shows_no_token_and_no_other_organisation(project, cli):
    project.add("held")
    token = project.jetpack.claim("1", "another").token
    cli("org", "add", "other")
    cli("add", "held foreign", "--org", "other")
    for name in READING:
        words = {"search": ["held"]}.get(name, ["1"] if name in ("show", "why", "diff") else [])
        assert not re.search(f"{token}|foreign", cli(name, *words, "--json").out), name


def test_over_mcp_a_job_is_offered_only_its_own_task(project, tmp_path):
    (tmp_path / "plan.md").write_text("# Plan\n- Own\n- Other\n")
    project.jetpack.load(tmp_path / "plan.md")
    claim, store = project.jetpack.claim("1.1.1", "worker-1", gated=True), str(project.repo / ".jetpack" / "jetpack.db")
    Relay(tmp_path, Assignment(claim.task.id, claim.token, "bd-0001", store, "default", []), tmp_path, {}).open()

    async def work():
        async with over_stdio(store, JETPACK_JOB=str(tmp_path)) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert {"get_next_task", "update_task", "triage_task", "approve_task"}.isdisjoint(tools)
            assert tools["flag_needs_human"].annotations.destructive_hint is False
            assert (await call(client, "complete_task", id="1.1.2", result="x"))["error"]["code"] == "refused"
            await call(client, "create_task", title="Found")
            await call(client, "flag_needs_human", id="1.1.1", reason="How?")

    asyncio.run(work())
    assert (project.tasks.get("1.2").follows, project.tasks.get("1.1.1").note) == (claim.task.id, "How?")
