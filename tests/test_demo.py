import subprocess
import sys
from pathlib import Path


def test_the_demo_drains_its_plan_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_SECONDS", "0")
    demo = Path(__file__).parent.parent / "examples" / "demo.py"
    shown = subprocess.run([sys.executable, demo], capture_output=True, text=True, check=True).stdout
    assert ("16 tasks completed, 0 attempts failed" in shown, list(tmp_path.iterdir())) == (True, [])
