"""Runs stand-in agents on plan.md in a scratch repository. The check refuses one change, and its agent repairs it."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from coordinator.sandbox import choice

EXAMPLES = Path(__file__).resolve().parent
HAS_GIT = bool(shutil.which("git"))


def explain(text):
    print(f"\n=== {text}", flush=True)


def show(*command):
    print(f"\n$ {shlex.join(command)}\n", flush=True)
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def isolate(scratch):
    """Keeps the user's stores and git settings out of the demo, and the demo out of their home folder."""
    for name in [name for name in os.environ if name.startswith(("JETPACK_", "GIT_")) and name != choice.VARIABLE]:
        del os.environ[name]
    os.environ.update(
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_PAGER="cat",
        PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        XDG_CACHE_HOME=str(scratch / "cache"),
        XDG_STATE_HOME=str(scratch / "state"),
    )
    (scratch / "project").mkdir()
    os.chdir(scratch / "project")


def make_project():
    for name in ("plan.md", "check.py", "stand_in_agent.py"):
        shutil.copy(EXAMPLES / name, name)
    Path("app").mkdir()
    Path("app/__init__.py").touch()
    Path(".gitignore").write_text("__pycache__/\n")
    if HAS_GIT:
        author = ["-c", "user.name=demo", "-c", "user.email=demo@localhost"]
        for step in (["init", "-q", "-b", "main"], ["add", "."], [*author, "commit", "-q", "-m", "Begin"]):
            subprocess.run(["git", *step], check=True)


def look_for_sandbox():
    try:
        choice.choose()
    except choice.NoSandbox:
        explain("Left out: the sandbox, since this machine has none. A real run would refuse to start.")
        os.environ[choice.VARIABLE] = choice.OFF


def demonstrate():
    explain("Load a markdown plan. jetpack works out what can start now, and how many agents will help.")
    show("jetpack", "load", "plan.md")

    explain("Run the agents. They are scripts, so no model is called. One will get the passwords wrong.")
    # Without worktrees the agents share a folder, where one's mistake would fail the others' checks.
    workers = ["-n", "3", "--worktrees", "--backoff", "1s"] if HAS_GIT else ["--backoff", "0s"]
    show("jetpack", "run", *workers, "--verify", "python3 check.py", "--", "python3", "stand_in_agent.py")

    if HAS_GIT:
        explain("The check refused one change, and its agent was told why. Here is the refused code, and the repair.")
        listing = ["git", "branch", "--list", "--format=%(refname:short)", "jetpack-attempt/*"]
        [refused] = subprocess.check_output(listing, text=True).split()
        show("git", "diff", refused, "jetpack/work", "--", "app/hash_passwords.py")

    explain("This is the report that you would read in the morning.")
    show("jetpack", "report")
    explain("The demo's repository is now deleted. To try the steps yourself, follow docs/tutorial.md.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        isolate(Path(folder))
        make_project()
        look_for_sandbox()
        demonstrate()
