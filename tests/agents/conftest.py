"""These tests start the real agents, so only `make test-agents` collects them."""

import os

import pytest

from tests.agents.model import Model
from tests.agents.programs import CONFIGURE
from tests.agents.project import Project
from tests.support import sandboxes

AGENTS_PATH = os.environ.get("AGENTS_PATH")
collect_ignore_glob = [] if AGENTS_PATH else ["test_*.py"]


@pytest.fixture
def model():
    with open("/proc/net/route") as routes:
        assert routes.readlines()[1:] == [], "the agents must have no network"
    with Model() as server:
        yield server
        server.shutdown()


@pytest.fixture
def environment(agent, model, sandbox, tmp_path):
    """All that the agent is given. `check` and `other` are commands that say how they were run."""
    home, commands = tmp_path / "home", tmp_path / "bin"
    for folder in (home, commands, tmp_path / "temporary"):
        folder.mkdir()
    for name in ("check", "other"):
        (commands / name).write_text(f'#!/bin/sh\necho "{name} ran: $*"\n')
        (commands / name).chmod(0o755)
    programs = f"{os.environ['OPENCODE_2_PATH']}:{AGENTS_PATH}" if agent == "opencode2" else AGENTS_PATH
    return CONFIGURE[agent](home, model.url) | {
        "HOME": str(home),
        "PATH": f"{commands}:{programs}:/usr/bin:/bin",
        "TMPDIR": str(tmp_path / "temporary"),
        "JETPACK_SANDBOX": sandbox,
        "TZ": "UTC",
        "NODE_COMPILE_CACHE": str(tmp_path.parent / "compiled"),
    }


@pytest.fixture
def project(agent, environment, tmp_path):
    made = Project(tmp_path / "project", agent, environment)
    yield made
    if made.runner and made.runner.poll() is None:
        made.runner.kill()
        made.runner.wait()
    assert made.jetpack.data.doctor() == []
    made.jetpack.close()


@pytest.fixture
def sandbox():
    """The one that JETPACK_SANDBOX names, or else the one that a run would choose."""
    return os.environ["AGENTS_SANDBOX"] or sandboxes.working()[0]
