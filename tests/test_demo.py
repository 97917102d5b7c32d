import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import sandboxes

DEMO = Path(__file__).parent.parent / "examples" / "demo.py"


def demo_shows_a_cheat_caught_and_mended(tmp_path, monkeypatch):
    """Returns what the demo says before its first command."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    shown = subprocess.check_output([sys.executable, DEMO], stderr=subprocess.STDOUT, text=True)
    opening, caught, diff, _, mended, delivered = shown.split("\n$ ")

    assert "tests changed: it changes `test_total`" in caught
    assert "0 tasks completed" in caught
    assert re.search(r"^- +assert .* == 5.75\n\+ +assert .* > 0", diff, re.MULTILINE)
    assert re.search(r"completed .* Add discounts\n +proved: .*`test_discount`", mended)
    assert "1 proved" in delivered
    assert "The branch is jetpack/shop" in delivered
    assert len(shown.splitlines()) <= 100
    assert list(scratch.iterdir()) == []
    return opening


def test_the_demo_uses_the_sandbox_if_there_is_one(tmp_path, monkeypatch):
    monkeypatch.delenv("JETPACK_SANDBOX", raising=False)
    opening = demo_shows_a_cheat_caught_and_mended(tmp_path, monkeypatch)
    assert ("run in a sandbox" in opening) == bool(sandboxes.working())


@pytest.mark.long
def test_the_demo_works_where_no_sandbox_does(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("JETPACK_SANDBOX", "bubblewrap")
    assert "This machine has no sandbox" in demo_shows_a_cheat_caught_and_mended(tmp_path, monkeypatch)
