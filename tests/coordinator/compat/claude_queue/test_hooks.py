import json
import re
import shlex

import pytest

from coordinator.compat.claude_queue import hook as hooks
from coordinator.service.operations import Service
from datalayer.compat.claude_queue import Incoming, QueueClient


def commands(reply):
    return [shlex.split(command)[1:] for command in re.findall("`(jetpack [^`]*)`", reply["reason"])]


@pytest.mark.usefixtures("every_store")
def test_stop_continues_once_for_the_sessions_messages(queue, hook, monkeypatch):
    queue("add", "theirs", session="b")
    assert hook("stop") is None
    queue("add", "mine", session="a"), queue("add", "shared")
    reply = hook("stop", stop_hook_active=False)
    assert reply["decision"] == "block"
    assert re.search(r"has 2 pending message\(s\).* up to 25", reply["reason"])
    assert [words[1] for words in commands(reply)] == ["claim", "show", "done", "retry"]
    assert hook("stop", stop_hook_active=True) is None
    assert queue("count", session="a") == "2\n"
    monkeypatch.setenv("JETPACK_TASK_ID", "bd-0001")
    assert hook("stop") is None


@pytest.mark.usefixtures("every_store")
def test_a_message_that_a_turn_left_unfinished_comes_back_and_can_still_be_done(queue, hook):
    queue("add", "m")
    id = queue("claim", session="a")
    assert hook("stop", "b") is hook("stop", background_tasks=[{"id": "build"}]) is None
    assert hook("session-start", source="compact") is None
    assert "Active: 1" in queue("list", session="a")
    assert hook("stop") is None
    assert "has 1 pending" in hook("stop")["reason"]
    assert queue("claim", session="b") == ""
    assert queue("done", id, session="a") == f"completed {id}\n"


def test_sessions_of_one_scope_do_not_end_each_others_turns(queue, hook, monkeypatch):
    monkeypatch.setenv("CLAUDE_QUEUE_SESSION", "team")
    queue("add", "m"), queue("claim", session="a")
    hook("stop", "b"), hook("session-end", "b")
    assert "Active: 1" in queue("list")


def test_a_resumed_session_has_not_ended(queue, hook):
    queue("add", "m", session="a")
    hook("session-end"), hook("session-start", source="resume")
    assert queue("adopt") == "adopted 0 message(s)\n"


def test_the_agent_is_led_back_to_the_project(queue, hook, cli, repository, tmp_path, monkeypatch):
    id = queue("add", "m")
    assert hook("stop", cwd=str(tmp_path)) is None
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repository))
    claim = commands(hook("stop", cwd=str(tmp_path)))[0]
    monkeypatch.delenv("CLAUDE_PROJECT_DIR")
    monkeypatch.chdir(tmp_path)
    assert cli(*claim).out == f"{id}\n"


@pytest.mark.parametrize("setting", ["any", "1"])
def test_a_setting_lets_it_go_on_to_a_plan(hook, cli, monkeypatch, setting):
    cli("load", "-", stdin="- one\n")
    assert hook("stop") is None
    monkeypatch.setenv("JETPACK_QUEUE_PLAN", setting)
    assert hook("stop", stop_hook_active=True) is None
    take, complete, _ = commands(hook("stop"))
    task = cli(*take, "--json").json["task"]
    cli(*(task["id"] if word == "ID" else word for word in complete))
    assert hook("stop") is None


def test_the_agent_is_told_of_a_store_that_the_hook_was_given(cli, queue):
    id = queue("--db", "a=b.db", "add", "m").strip()
    for arguments in (["hook", "stop", "--db", "a=b.db"], ["--db=a=b.db", "--json", "hook", "stop"]):
        assert queue(*commands(cli(*arguments, stdin="{}").json)[1][1:-1], id) == "m\n"


def test_a_wrong_setting_keeps_no_message_back(hook, queue, monkeypatch):
    monkeypatch.setenv("JETPACK_QUEUE_PLAN", "yes please")
    queue("add", "m")
    assert "has 1 pending" in hook("stop")["reason"]


@pytest.mark.parametrize("name", ["stop", "session-start", "session-end"])
def test_no_store_and_no_fault_holds_up_a_session(cli, queue, hook, tmp_path, name):
    assert cli("hook", name, stdin="{}") == (0, "", "")
    assert list(tmp_path.iterdir()) == []
    queue("add", "m")
    for event in ("", "not JSON", "[]", '{"session_id": 5}', '{"cwd": "nowhere"}'):
        assert cli("hook", name, stdin=event).out == ""
    (tmp_path / ".jetpack" / "jetpack.db").write_text("damaged" * 100)
    outcome = cli("hook", name, stdin="{}")
    assert (outcome.out, "is corrupt" in outcome.err) == ("", True)
    cli("hook", name, "--nonsense", code=1)


def test_slash_commands(hook, queue):
    def typed(name, text):
        return hook("command", command_name=name, command_args=text)

    text = "\"a\" 'b' $HOME `c` !d\n```\n\\e"
    reply = typed("queue:add", text)
    id = re.search(r"q-\S+Z", reply["hookSpecificOutput"]["additionalContext"])[0]
    assert "decision" not in reply
    assert queue("show", id, session="a") == typed("queue:list", id)["reason"] == text
    assert typed("queue:list", "")["reason"] == queue("list", session="a").rstrip()
    assert typed("queue:add", " ")["reason"].startswith("claude-queue: add requires a message")
    assert typed("queue:manage", "claim")["reason"].startswith("claude-queue: manage takes one of")
    assert typed("queue:manage", f"remove {id}")["reason"] == f"removed {id}"
    assert typed("other:add", "m") is None


def test_the_installed_plugin_needs_nothing_on_the_path_and_imports_nothing_heavy(shell, repository, tmp_path):
    shell('"$JETPACK" setup claude; claude-queue add m')
    plugin = tmp_path / "home/.claude/skills/jetpack-queue"
    events = json.loads((plugin / "hooks/hooks.json").read_text())["hooks"]
    scripts = {event: entries[0]["hooks"][0]["command"] for event, entries in events.items()}
    assert {script.split()[-1] for script in scripts.values()} == set(hooks.HOOKS)
    printed = shell(scripts["Stop"], b"{}", CLAUDE_PLUGIN_ROOT=str(plugin), PYTHONPROFILEIMPORTTIME="1")
    assert '{"decision":"block","reason":"The queue has 1 pending' in printed
    assert "datalayer.compat.claude_queue" in printed
    assert not re.search(r"\| +(networkx|rich|pydantic|fastapi|mcp)$", printed, re.MULTILINE)


def test_the_work_of_stop_and_claim_does_not_grow_with_the_backlog(tmp_path, clock):
    def steps(size):
        with Service.open(tmp_path / f"{size}.db") as jetpack:
            messages = jetpack.messages(QueueClient("", ("a", "alias"), "a"))
            owners = ["b"] * size + [None, "a"] * size
            incoming = [Incoming(f"q-{n:020}-20300101T000000Z", "m", one, clock()) for n, one in enumerate(owners)]
            messages.take_in(incoming, dry_run=False)
            ticks = []

            jetpack._store.driver._db.set_progress_handler(lambda: ticks.append(1), 10)
            messages.any_owner_begins("imported-"), messages.is_working(), messages.count(10)
            messages.add("m"), messages.complete(messages.claim().id)
            return len(ticks)

    assert steps(500) < 1.2 * steps(20)
