"""The `jetpack` of a job, a setup and a check from inside a real sandbox."""

import sys
from urllib.parse import urlsplit

import pytest

from coordinator.sandbox import choice
from coordinator.service.operations import Service
from tests.coordinator.conftest import ROOT

MCP_CLIENT = """
import asyncio, os
from mcp import Client, StdioServerParameters

async def work():
    server = StdioServerParameters(command="jetpack", args=["mcp", "--admin"], env=dict(os.environ))
    async with Client(server) as client:
        for name, sent in (
            ("create_task", {"title": "Found", "subtasks": [f"Part {n}" for n in range(11)], "lane": "later"}),
            ("list_tasks", {"organisationId": "other"}),
            ("add_note", {"id": "1", "text": "Stop", "now": True}),
            ("flag_needs_human", {"id": "1", "reason": "How?"}),
        ):
            print((await client.call_tool(name, sent)).structured_content.get("error", {}).get("code"), flush=True)

asyncio.run(work())
"""


@pytest.fixture(params=["landlock", pytest.param("bubblewrap", marks=pytest.mark.long)])
def run(request, project, monkeypatch):
    """Runs a script as a plain command in the sandbox, where it may write to $OUT."""
    monkeypatch.setenv("JETPACK_SANDBOX", request.param)
    try:
        choice.choose()
    except choice.NoSandbox:
        pytest.skip(f"{request.param} does not work on this machine")
    project.env["JETPACK_SANDBOX"] = request.param

    def run_job(job, *options, code=0):
        grants = ["--writable", str(project.out), "--readable", str(ROOT)]
        return project.run(["--worktrees", "--attempts", "1", *grants, *options], job, code=code)

    return run_job


def test_a_plain_command_works_on_its_own_task_and_a_setup_and_a_check_only_read(project, run):
    own, other = project.add("own") + project.add("other", lane="other")
    job = """set -e; echo "From a file" > body
        jetpack touch $T --token "$JETPACK_TOKEN" --db "$JETPACK_DB"
        jetpack add Found -f body --lane other --agent person
        jetpack edit 2 --title renamed
        jetpack add scratch --db "$TMPDIR/own.db"
        jetpack done $T -r mine
        set +e; for words in "done 2 -r x" export "drop 2"; do jetpack $words; echo $? >> "$OUT/codes"; done"""
    check = 'jetpack show $JETPACK_TASK_ID | grep own && ! jetpack note 1 "From a check" 2> "$OUT/refusal"'
    run(job, "--allow", "jetpack edit", "--allow", "jetpack export", "--setup", "jetpack list", "--verify", check)
    assert project.written("codes").split() == ["4"] * 3
    assert "only read" in project.written("refusal")
    assert (project.tasks.get(own).result, project.tasks.get(other).title) == ("mine", "renamed")
    assert (project.tasks.get("3").description, len(project.tasks.list())) == ("From a file\n", 3)
    assert {event.actor for event in project.jetpack.data.events.list("3")} == {"worker-1"}
    assert project.files() == ["body", "shared.txt"]


@pytest.mark.long
def test_a_run_ends_although_each_job_splits_its_task(project, run):
    project.add("task")
    shown = run('echo "- Part" > parts.md; jetpack split $JETPACK_TASK_ID -f parts.md', code=5)
    assert project.tasks.get("1.1.1.1.1").status == "pending"
    assert all(words in shown for words in ("in the inbox", "jetpack retry 1.1.1.1.1", "added by agent"))


def test_a_job_is_not_told_the_stores_password(project, run, postgres):
    address = postgres.new_store()
    with Service.open(address) as jetpack:
        jetpack.data.tasks.create("task")
    project.env["JETPACK_DB_TOKEN"] = "hush-hush"
    job = """env > "$OUT/seen"; cat "$JETPACK_JOB"/*.json >> "$OUT/seen"; jetpack status --json >> "$OUT/seen"
        echo {} | jetpack hook command > "$OUT/hook" 2>&1; jetpack queue list 2> "$OUT/queue"; true"""
    run(job, "--db", address)
    seen = project.written("seen")
    assert ('"held": [{' in seen, "hush" in seen, urlsplit(address).password in seen) == (True, False, False)
    assert ((project.out / "hook").read_text(), "hidden in this sandbox" in project.written("queue")) == ("", True)


@pytest.mark.long
def test_the_tools_of_mcp_go_through_the_run(project, run):
    project.add("task")
    (project.out / "client.py").write_text(MCP_CLIENT)
    run(f'"{sys.executable}" "$OUT/client.py" > "$OUT/codes"', code=5)
    assert (project.out / "codes").read_text().split() == ["None", "not_found", "forbidden", "None"]
    assert [project.tasks.get(id).status for id in ("1", "2.10", "2.11")] == ["needs_human", "ready", "pending"]
