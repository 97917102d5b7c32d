"""No agent starts on a doubt about the tasks until the user has confirmed the reading."""

import io
import json
import os
import pty
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from coordinator.service.operations import Service
from datalayer.model.terms import Terms

DOUBTFUL = "# Garden\n## Beds\n- [ ] T001 Dig\n- [ ] T002 Plant\n## Checkpoint\n- [ ] Write the guide\n"
AGENT = "--preset claude --no-worktrees"
WORKS = "jetpack done $JETPACK_TASK_ID -r Done; finish"


def reading(cli, tmp_path, text, *options):
    (tmp_path / "plan.md").write_text(text)
    return cli("load", "plan.md", "--json", *options).json["reading"]


def test_a_confirmation_holds_until_a_reload_brings_a_new_doubt(cli, tmp_path):
    def is_needed(text, *options):
        return reading(cli, tmp_path, text, *options)["needsConfirmation"]

    assert [doubt["about"] for doubt in reading(cli, tmp_path, DOUBTFUL)["doubts"]] == ["tasks"]
    assert (is_needed(DOUBTFUL, "--yes", "--dry-run"), is_needed(DOUBTFUL)) == (True, True)
    assert (is_needed(DOUBTFUL, "--yes"), is_needed(DOUBTFUL)) == (False, False)
    moved = DOUBTFUL.replace("[ ] T001 Dig", "[x] T001 Dig\n- [ ] T003 Weed (depends on T009)")
    assert not is_needed(moved)
    assert is_needed(moved + "- [ ] Tag the release\n")
    assert not is_needed(moved.replace("Plant", "Sow"))


def test_an_agents_claims_pass_over_an_unconfirmed_plan(jetpack):
    terms = Terms("agent", confirmed_only=True)
    doubted = jetpack.load(io.BytesIO(DOUBTFUL.encode()))
    jetpack.load(io.BytesIO(b"- [ ] Sure [priority: low]"))
    claim = jetpack.next_on(terms)
    assert claim.task.title == "Sure"
    jetpack.complete(claim, "Done")
    assert jetpack.next_on(terms) is None
    reason = f'{doubted.tasks[2].id} "Dig" is in a plan whose reading is not confirmed'
    state, reasons = jetpack.remaining_for([terms])
    assert (state != "moving", reason in reasons) == (True, True)
    jetpack.confirm_reading(doubted.plan.id, ["a doubt that it no longer has"])
    assert jetpack.next_on(terms) is None
    jetpack.confirm_reading(doubted.plan.id, doubted.unconfirmed)
    assert jetpack.next_on(terms).task.title == "Dig"


@pytest.mark.parametrize(
    ("message", "is_asked"),
    [("this task waits for the one before, only because no order is given", False), ("this box may be work", True)],
)
def test_a_doubt_that_format_2_stored_is_sorted_by_its_words(tmp_path, message, is_asked):
    path = shutil.copy(Path(__file__).parents[2] / "formats" / "format-2.db", tmp_path)
    with closing(sqlite3.connect(path)) as old, old:
        plan_id, org, settings = old.execute("SELECT plan_id, org, settings FROM sources").fetchone()
        settings = json.loads(settings) | {"doubts": [{"line": 3, "message": message}]}
        old.execute("UPDATE sources SET settings = ?", [json.dumps(settings)])
    with Service.open(path, org=org) as jetpack:
        assert bool(jetpack.unconfirmed(plan_id, ["default"])) == is_asked


def test_a_run_with_an_agent_is_refused_until_it_has_yes(project, claude):
    project.write({"plan.md": DOUBTFUL})
    claude(WORKS)
    said = project.run(f"{AGENT} --plan plan.md", code=4)
    assert all(part in said for part in ("plan.md:6: doubt:", "--yes", "jetpack plan plan.md"))
    assert not (project.out / "starts").exists()
    project.run(f"{AGENT} --yes")
    assert project.written("starts").split() == ["1", "2"]


@pytest.mark.long
@pytest.mark.parametrize(("answer", "code"), [(b"\n", 4), (b"\x04", 4), (b"y\n", 0)])
def test_a_terminal_is_asked_before_the_run_detaches(project, claude, answer, code):
    project.write({"plan.md": DOUBTFUL})
    claude(WORKS)
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal:
        runner = project.start(f"{AGENT} --plan plan.md --detach", stdin=theirs, stderr=theirs)
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += terminal.read(1000)
        terminal.write(answer)
        runner.communicate(timeout=60)
    assert runner.returncode == code
    if code == 0:
        project.written("prompt2.1")
        project.sh("jetpack stop || true")
    assert (project.out / "starts").exists() == (code == 0)


@pytest.mark.long
def test_a_watching_run_leaves_a_new_plan_alone_until_it_is_confirmed(project, claude):
    project.write({"plan.md": DOUBTFUL})
    claude(WORKS)
    project.add("First")
    project.program("tell", 'cat >>"$OUT/told"')
    runner = project.start(f"{AGENT} --watch --yes --notify tell")
    project.written("starts")
    project.jetpack.load("plan.md")
    assert "jetpack load plan.md --yes" in project.written("told")
    assert len(project.written("starts").split()) == 1
    project.jetpack.load("plan.md", yes=True)
    project.written("prompt2.1")
    project.sh("jetpack stop")
    runner.communicate(timeout=60)
