"""The real client, installed from npm. Set JETPACK_TEST_CLAUDE=1. It needs Linux, to be cut off from the network."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from coordinator.setup.tools import PLUGIN

VERSION = "2.1.358"
QUIET = {"DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
# Taken before each test gets a scratch HOME, so that npm finds its registry. The client sees none of it.
NPM_ENVIRONMENT = dict(os.environ)

pytestmark = pytest.mark.skipif(not os.environ.get("JETPACK_TEST_CLAUDE"), reason="JETPACK_TEST_CLAUDE is not set")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder]
    subprocess.run([*install, f"@anthropic-ai/claude-code@{VERSION}"], env=NPM_ENVIRONMENT, check=True)
    return min(folder.glob("node_modules/@anthropic-ai/claude-code-linux-*/claude"), key=lambda path: len(str(path)))


@pytest.fixture
def claude(client, home, repository, tmp_path):
    log = tmp_path / "requests.jsonl"

    def run(*arguments):
        log.write_text("")
        model = ["unshare", "-rn", sys.executable, Path(__file__).with_name("scripted_model.py"), log]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 100}
        done = subprocess.run([*model, client, *arguments], env=home | QUIET, **options)
        assert done.returncode == 0, done
        run.heard = log.read_text()
        return done.stdout

    return run


@pytest.fixture
def turn(claude, shell):
    shell('"$JETPACK" setup claude')
    return lambda prompt: claude("-p", prompt, "--allowedTools", "Bash")


def tasks(shell):
    return sorted(json.loads(shell('"$JETPACK" list --all --json')), key=lambda task: task["id"])


def test_the_plugin_is_valid_and_installs_from_its_marketplace(claude):
    for manifest in (PLUGIN / ".claude-plugin").iterdir():
        assert "Validation passed" in claude("plugin", "validate", "--strict", manifest)
    claude("plugin", "marketplace", "add", PLUGIN)
    claude("plugin", "install", "queue@jetpack")
    assert "queue@jetpack" in claude("plugin", "list")


def test_three_messages_drain_in_order_after_the_turn(turn, claude, shell, repository):
    assert "queue@skills-dir" in claude("plugin", "list")
    shell("claude-queue add 'echo one >> log'; claude-queue add 'echo two >> log'")
    turn("Please run: claude-queue add 'echo three >> log'; echo turn >> log")
    assert (repository / "log").read_text().split() == ["turn", "one", "two", "three"]
    assert [task["status"] for task in tasks(shell)] == ["completed"] * 3
    assert "This project keeps its tasks in jetpack" in claude.heard
    assert "mcp__jetpack__get_next_task" in claude.heard


def test_add_stores_its_text_exactly_and_a_blocked_message_stops_the_queue(turn, claude, shell, repository):
    shell("claude-queue add false")
    text = "\"a\" 'b' $HOME $1 $(touch ran) !`touch ran` !c \\n\n```\n\tü\n```\nend"
    turn(f"/queue:add {text}")
    blocked, added = tasks(shell)
    assert (blocked["status"], added["status"], added["description"]) == ("ready", "ready", text)
    assert shell('"$JETPACK" log').count("claimed by") == 1
    assert "The message is queued as q-" in claude.heard
    assert not (repository / "ran").exists()

    assert "(ended)" in turn("/queue:list sessions")
    assert "adopted 2 message(s)" in turn("/queue:manage adopt")
    assert claude.heard == ""


def test_run_takes_a_message(turn, claude, shell, repository):
    shell("claude-queue add 'echo one >> log'")
    turn("/queue:run all")
    assert (repository / "log").read_text() == "one\n"
    assert "Stop hook feedback" not in claude.heard


def test_the_documented_settings_work(claude, shell, repository):
    shell('"$JETPACK" setup claude; claude-queue add pwd; echo "- one" | "$JETPACK" load -')
    (repository / ".claude").mkdir()
    (repository / ".claude/settings.local.json").write_text('{"env": {"JETPACK_QUEUE_PLAN": "bd-0002"}}')
    claude("-p", "Hello", "--permission-mode", "default", "--allowedTools", "Bash(jetpack queue *)")
    assert tasks(shell)[0]["status"] == "completed"
    assert "the plan has ready tasks" in claude.heard


def test_the_guide_does_not_hide_an_agents_file(claude, shell, repository):
    (repository / "AGENTS.md").write_text("Always be brief.\n")
    shell('"$JETPACK" setup claude')
    claude("-p", "Hello")
    assert "Always be brief." in claude.heard
    assert "This project keeps its tasks in jetpack" in claude.heard
