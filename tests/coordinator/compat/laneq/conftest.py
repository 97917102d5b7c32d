import os
import sys
from functools import partial
from pathlib import Path

import pytest

from coordinator.service.operations import Service


@pytest.fixture(autouse=True)
def laneq_command(tmp_path, monkeypatch):
    """None of the user's settings, and a `laneq` on the PATH."""
    for name in [name for name in os.environ if name.startswith(("LANEQ_", "CODEX_Q_"))]:
        monkeypatch.delenv(name)
    command = tmp_path / "bin" / "laneq"
    command.parent.mkdir()
    command.write_text('#!/bin/sh\nexec jetpack laneq "$@"\n')
    command.chmod(0o755)
    monkeypatch.setenv("PATH", f"{command.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.fixture
def laneq(cli, db, clock, monkeypatch):
    """Runs in this process, on each kind of store, by the test's clock."""
    monkeypatch.setenv("LANEQ_DB", db)
    monkeypatch.setattr(Service, "open", partial(Service.open, clock=clock))
    return partial(cli, "laneq")
