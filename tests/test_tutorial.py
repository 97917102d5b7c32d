"""Follows docs/tutorial.md. Each `sh` block must print what the `text` block after it shows, or else nothing."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import sandboxes

PAGE = Path(__file__).parent.parent / "docs" / "tutorial.md"
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
# Times of day, the times in attempts' names, durations and commits.
VARYING = re.compile(r"\d\d:\d\d:\d\d|\d{13}|\d+\.\d+ s\b|\b[0-9a-f]{7}\b")
END_OF_STEP = "-- end of step --"


def matches(shown, printed):
    """A line of three dots stands for any lines."""
    lines = VARYING.sub("*", shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    return bool(re.fullmatch(pattern, VARYING.sub("*", printed)))


@pytest.mark.parametrize(("shown", "same"), [("a\n...\n", True), ("a\nc\n", False), ("...\nb\n", False), ("", False)])
def test_only_three_dots_excuse_a_line(shown, same):
    assert matches(shown, "a\nb\nc\n") == same


def test_the_tutorial_prints_what_it_shows(tmp_path):
    page = PAGE.read_text()
    steps = STEP.findall(page)
    assert len(steps) + sum(bool(shown) for _, shown in steps) == page.count("```") / 2  # No block goes unchecked.

    folders = [Path(sys.executable).parent, Path(shutil.which("git")).parent, os.defpath]
    environment = {"HOME": str(tmp_path), "PATH": os.pathsep.join(map(str, folders)), "GIT_CONFIG_NOSYSTEM": "1"}
    if not sandboxes.working():
        environment["JETPACK_SANDBOX"] = "off"  # As the page says.
    script = "exec 2>&1\n" + "".join(f"{commands}echo '{END_OF_STEP}'\n" for commands, _ in steps)
    output = subprocess.check_output(["sh", "-c", script], env=environment, stdin=subprocess.DEVNULL, encoding="utf-8")

    for (commands, shown), printed in zip(steps, output.split(f"{END_OF_STEP}\n")[:-1], strict=True):
        assert matches(shown, printed), f"$ {commands}\nThe page shows:\n{shown}\nIt printed:\n{printed}"
