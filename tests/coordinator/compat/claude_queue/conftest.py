import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from coordinator.service.operations import Service

JETPACK = Path(sys.executable).with_name("jetpack")


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def outside_any_session(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "XDG_", "CODEX_", "GEMINI_", "LANEQ_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The current folder, with a worktree beside it."""
    git("init", "shop")
    git("-C", "shop", "commit", "--allow-empty", "-m", "Begin")
    git("-C", "shop", "worktree", "add", "../worktree")
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture
def every_store(db, clock, monkeypatch):
    """The commands use each store in turn, on the test's clock."""
    monkeypatch.setenv("JETPACK_DB", db)
    real = Service.open
    monkeypatch.setattr(Service, "open", lambda *db, **options: real(*db, **{**options, "clock": clock}))


@pytest.fixture
def queue(cli, monkeypatch):
    """`jetpack queue`, in a session or in a plain terminal. Returns stdout, or stderr after an error."""

    def run(*arguments, session=None, code=0, stdin=""):
        with monkeypatch.context() as patch:
            if session:
                patch.setenv("CLAUDE_CODE_SESSION_ID", session)
            outcome = cli("queue", *arguments, code=code, stdin=stdin)
        assert not (outcome.out if code else outcome.err)
        return outcome.err if code else outcome.out.strip() if arguments[0] in ("add", "claim") else outcome.out

    return run


@pytest.fixture
def hook(cli):
    def run(name, session="a", **event):
        outcome = cli("hook", name, stdin=json.dumps({"session_id": session, **event}))
        return outcome.json if outcome.out else None

    return run


@pytest.fixture
def home(tmp_path):
    """The whole environment of a user who has only just installed jetpack."""
    (tmp_path / "home").mkdir()
    return {"HOME": str(tmp_path / "home"), "PATH": f"{tmp_path}/home/.local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}


@pytest.fixture
def shell(home):
    """Runs a script in real processes, and returns all that it printed."""

    def run(script, stdin=None, **variables):
        environment = home | {"JETPACK": str(JETPACK)} | variables
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "timeout": 100}
        return subprocess.run(["sh", "-c", script], env=environment, input=stdin, **options).stdout.decode()

    return run
