import os
import random
from pathlib import Path

import pytest

from coordinator import Coordinator
from coordinator.plans import sync

CASES = sorted((Path(__file__).parents[2] / "planloader" / "cases").glob("*.md"))


def test_only_the_boxes_change(jetpack, tasks, tmp_path):
    content = "\ufeff# Plan  \r\n* [ ] a `[ ]`\r\n\t+ [ ] b\n* [ ] c\r\n```\r\n- [ ] b\r\n```".encode()
    real = tmp_path / "real.md"
    real.write_bytes(content)
    real.chmod(0o640)
    (tmp_path / "link.md").symlink_to(real)
    ids = {task.title: task.id for task in jetpack.load("link.md").tasks}
    tasks.update(ids["b"], status="completed")
    assert (jetpack.sync(dry_run=True)[0].ticked, real.read_bytes()) == (1, content)
    assert jetpack.sync("link.md")[0].ticked == 1
    assert real.read_bytes() == content.replace(b"* [ ] a", b"* [x] a").replace(b"+ [ ]", b"+ [x]")
    assert (real.stat().st_mode & 0o777, (tmp_path / "link.md").is_symlink()) == (0o640, True)
    assert jetpack.sync()[0].ticked == 0
    tasks.retry(ids["b"])
    jetpack.load("real.md")
    assert tasks.get(ids["b"]).status == "ready"


def test_a_file_edited_since_the_load_gets_the_right_ticks(jetpack, tasks, load, tmp_path):
    ids = load("- [ ] a\n- [ ] b\n- [ ] c\n")
    for title in "bc":
        tasks.update(ids[title], status="completed")
    (tmp_path / "plan.md").write_text("- [ ] new\n- [ ] c\n  - [ ] more to do\n- [ ] b\n- [ ] a\n")
    jetpack.sync()
    assert (tmp_path / "plan.md").read_text() == "- [ ] new\n- [ ] c\n  - [ ] more to do\n- [x] b\n- [ ] a\n"


def test_a_save_in_the_middle_of_a_sync_is_not_overwritten(jetpack, tasks, load, tmp_path, monkeypatch):
    tasks.update(load("- [ ] a\n")["a"], status="completed")
    tick, saves = sync.tick, ["- [ ] typed just now\n- [ ] a\n"]

    def save_then_tick(content, lines):
        if saves:
            (tmp_path / "plan.md").write_text(saves.pop())
        return tick(content, lines)

    monkeypatch.setattr(sync, "tick", save_then_tick)
    jetpack.sync()
    assert (tmp_path / "plan.md").read_text() == "- [ ] typed just now\n- [x] a\n"
    assert not list(tmp_path.glob(".jetpack-sync*"))


def test_no_boxes_and_no_file_are_said(cli, tmp_path):
    (tmp_path / "plan.md").write_text("- a\n")
    cli("load", "plan.md")
    assert "no boxes" in cli("sync").out
    assert (tmp_path / "plan.md").read_text() == "- a\n"
    (tmp_path / "plan.md").unlink()
    assert "--into bd-0001" in cli("sync", code=1).err
    assert "cannot read plan.md" in cli("sync", "plan.md", code=1).err
    cli("done", "1.1", "-r", "done")
    assert cli("sync", "--json").json == []


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_ticking_in_any_order_never_changes_how_a_file_is_read(tmp_path, case):
    def reading(jetpack):
        report = jetpack.load("plan.md")
        return [(task.id, task.title, task.description, task.dependencies) for task in report.tasks], report

    (tmp_path / "plan.md").write_bytes(case.read_bytes())
    with Coordinator.open(":memory:") as jetpack:
        first, report = reading(jetpack)
        leaves = [task for task in report.tasks if task.claimable and not task.closed]
        for task in random.Random(1).sample(leaves, len(leaves)):
            jetpack.data.tasks.update(task.id, status="completed")
            assert jetpack.sync()[0].problem is None
            again, report = reading(jetpack)
            assert (again, report.differences) == (first, [])


def test_a_tick_in_the_middle_of_a_sequence_lets_nothing_pass(jetpack, tasks, load):
    load("1. [ ] a\n2. [ ] b\n3. [ ] c\n")
    ids = load("1. [ ] a\n2. [x] b\n3. [ ] c\n")
    assert [tasks.get(ids[title]).status for title in "abc"] == ["ready", "completed", "blocked"]
    tasks.update(ids["a"], status="completed")
    jetpack.sync()
    assert (jetpack.load("plan.md").differences, tasks.get(ids["c"]).status) == ([], "ready")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_the_file_keeps_its_owner(jetpack, tasks, load, tmp_path):
    tasks.update(load("- [ ] a\n")["a"], status="completed")
    os.chown(tmp_path / "plan.md", 1234, 1234)
    assert (jetpack.sync()[0].ticked, (tmp_path / "plan.md").stat().st_uid) == (1, 1234)


def test_a_save_at_the_last_instant_is_put_back(jetpack, tasks, load, tmp_path, monkeypatch):
    tasks.update(load("- [ ] a\n")["a"], status="completed")
    replace, saves = os.replace, ["- [ ] typed just now\n- [ ] a\n"]

    def save_then_replace(source, target):
        if saves:
            (tmp_path / "plan.md").write_text(saves.pop())
        replace(source, target)

    monkeypatch.setattr(os, "replace", save_then_replace)
    jetpack.sync()
    assert (tmp_path / "plan.md").read_text() == "- [ ] typed just now\n- [x] a\n"
