import subprocess
import sys
from pathlib import Path


def test_the_demo_drains_its_plan_and_leaves_nothing_behind(tmp_path):
    demo = Path(__file__).parent.parent / "examples" / "demo.py"
    shown = subprocess.run([sys.executable, demo], capture_output=True, text=True, check=True).stdout
    assert (shown.count(" takes  "), "16 completed" in shown, list(tmp_path.iterdir())) == (16, True, [])
