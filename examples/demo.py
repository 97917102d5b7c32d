"""Previews and loads plan.md in a scratch store, then has three processes drain it through the command line.

The agents are stand-ins: each sleeps in proportion to a task's estimate, and writes no code.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FLEET = {"ada": "database,python", "bob": "python,frontend", "cy": "frontend,python"}
SECONDS_PER_MINUTE = 0.015
NOTHING_TO_CLAIM = 3


def jetpack(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "coordinator", *arguments], text=True, **options)


def show(*arguments, last_line_only=False):
    print(f"\n$ jetpack {' '.join(arguments)}\n", flush=True)
    outcome = jetpack(*arguments, check=True, capture_output=last_line_only)
    if last_line_only:
        print(f"...\n{outcome.stdout.splitlines()[-1]}", flush=True)


def work(agent):
    """The whole of an agent's loop."""
    while (asked := jetpack("next", "--agent", agent, "--wait", "--json", capture_output=True)).returncode == 0:
        claim = json.loads(asked.stdout)
        task = claim["task"]
        sys.stdout.write(f"  {agent:<4} takes  {task['id']}  {task['title']}\n")
        sys.stdout.flush()
        time.sleep(task["estimatedMinutes"] * SECONDS_PER_MINUTE)
        result = f"{agent}, a stand-in, slept through this task"
        jetpack("done", task["id"], "--token", claim["token"], "-r", result, check=True, capture_output=True)
    sys.exit(0 if asked.returncode == NOTHING_TO_CLAIM else asked.stderr)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(Path(__file__).with_name("plan.md"), scratch)
        script = Path(__file__).resolve()
        os.chdir(scratch)
        for name in [name for name in os.environ if name.startswith("JETPACK_")]:
            del os.environ[name]
        os.environ["JETPACK_DB"] = f"{scratch}/demo.db"

        show("load", "plan.md", "--dry-run")
        show("load", "plan.md", last_line_only=True)
        show("why", "1.1.2.4")
        print("\nThree stand-in agents, each a process that loops on `jetpack next` and `jetpack done`:\n", flush=True)
        for agent, skills in FLEET.items():
            jetpack("agent", "add", agent, "--skills", skills, check=True, capture_output=True)
        workers = [subprocess.Popen([sys.executable, script, agent]) for agent in FLEET]
        if any([worker.wait() for worker in workers]):  # noqa: C419 - every worker is waited for
            sys.exit("A worker failed.")
        show("status")
        show("doctor")


if __name__ == "__main__":
    work(sys.argv[1]) if sys.argv[1:] else main()
