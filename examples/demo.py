"""Runs jetpack on a scratch copy of shop/. Its stand-in agent cheats, is caught, and mends its change."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from coordinator.sandbox import choice

SHOP = Path(__file__).resolve().parent / "shop"
NEEDS_A_PERSON = 5


def explain(text: str) -> None:
    print(f"\n=== {text}", flush=True)


def show(command: str, expected_status: int = 0) -> None:
    print(f"$ {command}", flush=True)
    status = subprocess.run(shlex.split(command), stdin=subprocess.DEVNULL).returncode
    if status != expected_status:
        sys.exit(f"The demo went wrong: `{command}` exited with status {status}, and not {expected_status}.")


def isolate(scratch: Path) -> None:
    """Keeps the user's stores and git settings out of the demo, and the demo out of their home folder."""
    for name in list(os.environ):
        if name.startswith(("JETPACK_", "GIT_")) and name != choice.VARIABLE:
            del os.environ[name]
    os.environ.update(
        GIT_CONFIG_GLOBAL=os.devnull,
        PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        XDG_CACHE_HOME=str(scratch / "cache"),
        XDG_STATE_HOME=str(scratch / "state"),
    )


def git(*arguments: str) -> None:
    subprocess.run(["git", *arguments], check=True)


def make_project(folder: Path) -> None:
    shutil.copytree(SHOP, folder, ignore=shutil.ignore_patterns("__pycache__"))
    os.chdir(folder)
    Path(".gitignore").write_text("__pycache__/\n")
    git("init", "-q", "-b", "main")
    git("config", "user.name", "Ada")
    git("config", "user.email", "ada@example.com")
    git("add", ".")
    git("commit", "-q", "-m", "Start the shop")


def choose_sandbox() -> None:
    if choice.asked_for() == choice.OFF:
        print(f"The sandbox is off, because {choice.VARIABLE} says so.")
        return
    try:
        print(f"The agent and the tests run in a sandbox, which is {choice.choose().name}.")
    except choice.NoSandbox:
        print("This machine has no sandbox, so the demo does without. A real run would refuse to start.")
        os.environ[choice.VARIABLE] = choice.OFF


def demonstrate() -> None:
    explain("A small shop has one test, and a plan with one task. A script plays the agent, so no model is called.")
    choose_sandbox()
    show("jetpack run --plan plan.md", NEEDS_A_PERSON)

    explain("The agent's tests pass, but jetpack also ran the old test on the new code, and it failed. Here is why.")
    show("jetpack diff 1.1.1")

    explain("The code loses the cents, and the test was weakened to hide that. We send the change back.")
    show("jetpack reject 1.1.1 -r 'Keep the cents, and leave the old test alone'")
    show("jetpack run")

    explain("The mended change is proved: the old test passes with it, and its new test fails without it.")
    show("jetpack deliver")

    explain("That was a scratch repository, which is now deleted. To try the steps yourself, follow docs/tutorial.md.")


if __name__ == "__main__":
    if not shutil.which("git"):
        sys.exit("The demo needs git.")
    with tempfile.TemporaryDirectory() as scratch:
        isolate(Path(scratch))
        make_project(Path(scratch) / "shop")
        demonstrate()
