import re
import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parent.parent / "examples" / "demo.py"


def test_the_demo_shows_a_refusal_its_repair_and_the_report_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_SECONDS", "0")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shown = subprocess.run([sys.executable, DEMO], stdout=subprocess.PIPE, text=True, check=True).stdout
    _, run, repair, report = shown.split("\n$ ")[1:]

    assert re.findall(r"(failed|completed) +\S+ +Hash passwords", run) == ["failed", "completed"]
    assert "FAILED: the password is stored in plain text" in run
    assert "16 tasks completed, 1 attempt failed" in run
    assert re.search(r"^- +return password\n\+.*\n\+.*pbkdf2", repair, re.MULTILINE)
    assert re.match(r"jetpack report\s+Landed on jetpack/work +16 tasks", report)
    assert "left out: .env" in report
    assert list(tmp_path.iterdir()) == []
