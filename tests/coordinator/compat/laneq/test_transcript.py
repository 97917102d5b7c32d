"""Through real processes."""

import os
import re
import subprocess
import sys
from pathlib import Path

from coordinator import Coordinator

STEPS = Path(__file__).with_name("transcript.txt").read_text().split("\n$ ")[1:]
PULL_LOOP = """
while true; do
  BODY=$(laneq next --id 2>"id-$1")
  [ $? -eq 3 ] && break
  echo "$(cat "id-$1") $BODY"
  laneq done "$(sed 's/#//' "id-$1")" >/dev/null || exit 1
done"""


def pattern(lines, mark):
    text = "".join(f"{line[2:]}\n" for line in lines if line.startswith(mark)).replace("%\n", "")
    return re.escape(text).replace("<time>", r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


def pull(name):
    return subprocess.Popen(["sh", "-c", PULL_LOOP, "sh", name], stdout=subprocess.PIPE, text=True)


def test_the_transcript(monkeypatch):
    monkeypatch.setenv("LANEQ_DB", "~/.claude/laneq.db")
    for command, *lines in map(str.splitlines, STEPS):
        ran = subprocess.run(command, shell=True, capture_output=True, timeout=60)
        assert re.fullmatch(pattern(lines, "|"), ran.stdout.decode()), ran
        assert re.fullmatch(pattern(lines, "!"), ran.stderr.decode()), ran
        assert ran.returncode == next((int(line[2:]) for line in lines if line.startswith("?")), 0), ran
    assert (os.path.exists(".claude/laneq.db"), os.path.exists(".jetpack")) == (True, False)


def test_the_pull_loop_drains_a_plan_in_the_projects_store(cli):
    plan = "# Shop\n## Data\n- Index [after: Table]\n  By name.\n- Table [priority: high]\n"
    cli("load", "-", stdin=plan)
    assert cli("laneq", "peek").out == "#1.1.1.2 [P0]\nTable\n"
    assert pull("a").communicate(timeout=60)[0] == "#1.1.1.2 Table\n#1.1.1.1 Index\n\nBy name.\n"
    assert cli("show", "1", "--json").json["status"] == "completed"


def test_pull_loops_that_race_take_each_directive_once(cli):
    for number in range(1, 7):
        cli("laneq", "push", "-b", f"job {number}")
    loops = [pull(name) for name in "abc"]
    taken = "".join(loop.communicate(timeout=60)[0] for loop in loops)
    assert sorted(taken.splitlines()) == [f"#{number} job {number}" for number in range(1, 7)]
    with Coordinator.open() as jetpack:
        assert (len(jetpack.list("completed")), jetpack.data.doctor()) == (6, [])


def test_a_claim_loads_nothing_heavy(cli):
    cli("laneq", "push", "-b", "job")
    command = [sys.executable, "-X", "importtime", "-m", "coordinator", "laneq", "next"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (ran.stdout, re.findall(r"\| +(typer|networkx|rich|pydantic|fastapi|mcp|planloader)\n", ran.stderr)) == (
        "job",
        [],
    )
