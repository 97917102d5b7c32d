"""Previews and loads plan.md in a scratch repository, then puts a fleet of stand-in agents on it."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent
CHECK = """import importlib, pathlib

for path in pathlib.Path("app").glob("*.py"):
    importlib.import_module(f"app.{path.stem}")
"""


def jetpack(*arguments, last_line_only=False):
    print(f"\n$ jetpack {shlex.join(arguments)}\n", flush=True)
    command = [sys.executable, "-m", "coordinator", *arguments]
    outcome = subprocess.run(command, text=True, stdout=subprocess.PIPE if last_line_only else None)
    if outcome.returncode:
        sys.exit(outcome.returncode)
    if last_line_only:
        print(f"...\n{outcome.stdout.splitlines()[-1]}", flush=True)


def make_project():
    """Returns whether it is a git repository, as it is wherever git is installed."""
    for name in ("plan.md", "stand_in_agent.py"):
        shutil.copy(EXAMPLES / name, name)
    Path("app").mkdir()
    for name, text in {"app/__init__.py": "", "check.py": CHECK, ".gitignore": "__pycache__/\n"}.items():
        Path(name).write_text(text)
    if not shutil.which("git"):
        return False
    author = ["-c", "user.name=demo", "-c", "user.email=demo@localhost"]
    for step in (["init", "-q", "-b", "main"], ["add", "."], [*author, "commit", "-q", "-m", "Begin"]):
        subprocess.run(["git", *step], check=True)
    return True


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith(("JETPACK_", "GIT_"))]:
        del os.environ[name]
    os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = os.path.join(scratch, "state")  # Where checkouts go.
        os.mkdir(project := os.path.join(scratch, "project"))
        os.chdir(project)
        worktrees = ["--worktrees"] if make_project() else []
        jetpack("load", "plan.md", "--dry-run")
        jetpack("load", "plan.md", last_line_only=True)
        print("\nThe agents are stand-ins: each writes a small module, and no model is called.")
        jetpack("run", "-n", "3", *worktrees, "--verify", "python3 check.py", "--", "python3", "stand_in_agent.py")
