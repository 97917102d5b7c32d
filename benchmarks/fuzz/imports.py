"""Every format of `jetpack import`."""

import io
import json
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.fuzz.edits import edit_json
from benchmarks.fuzz.stores import use
from coordinator.compat.importers.formats import import_queue, import_text
from coordinator.service.operations import Service
from datalayer import Invalid, StoreError


def importing(bring_in):
    with Service.open(":memory:") as jetpack:
        try:
            preview = bring_in(jetpack, dry_run=True)
        except (Invalid, StoreError):
            preview = None
        assert jetpack.list(archived=True) == [], "a preview changed the store"
        if preview:
            assert bring_in(jetpack, dry_run=False).added == preview.added, "the preview differs"
            assert bring_in(jetpack, dry_run=False).added == 0, "importing again added something"
            use(jetpack)


def importing_text(data):
    importing(partial(import_text, text=data.decode(errors="replace")))


def importing_made(make, data):
    """The input is JSON Lines that describe a database or a folder."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            path = make(Path(folder), [json.loads(line) for line in data.splitlines()])
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError, sqlite3.Error):
            return
        importing(partial(import_queue, path=path))


def laneq_database(folder, rows):
    names = [name for name in laneq_rows()[0] if name in rows[0]]
    with closing(sqlite3.connect(folder / "laneq.db")) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute(f"CREATE TABLE directives ({', '.join(names).replace('id', 'id INTEGER PRIMARY KEY', 1)})")
        marks = ", ".join("?" * len(names))
        db.executemany(f"INSERT INTO directives VALUES ({marks})", ([row.get(name) for name in names] for row in rows))
    return folder / "laneq.db"


def queue_folder(folder, rows):
    for row in rows:
        place = ["sessions", row["session"]] if row["session"] else []
        names = [*place, row["state"], f"q-{row['number']:020}-{row['time']}.msg"]
        file = folder.joinpath(*(name.replace("/", "_").replace("..", "_") for name in names))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(row["text"].encode(errors="surrogatepass"))
    return folder


def export_seeds():
    with Service.open(":memory:") as jetpack:
        jetpack.load(io.BytesIO(b"# Plan\n- a [files: a.py]\n- b [skills: go]\n- c [after: a]"))
        jetpack.data.projects.add("shop"), jetpack.data.agents.add("ada", ["go"])
        jetpack.next("ada"), jetpack.fail(jetpack.next("ada"), "no")
        jetpack.data.tasks.create("d", dependencies=["1.1.3"], follows="1.1.1", project="shop")
        return ["\n".join(map(json.dumps, jetpack.data.export()))]


def beads_seeds():
    def issue(name, status, **edges):
        links = [{"depends_on_id": other, "type": kind.replace("_", "-")} for kind, other in edges.items()]
        times = dict.fromkeys(("created_at", "closed_at", "defer_until")[: len(name)], "2026-01-02T03:04:05Z")
        facts = {"priority": 1, "issue_type": "epic", "estimated_minutes": 5, "labels": ["ui"], "close_reason": "ok"}
        rest = {"comments": [{"author": "ada", "text": "hi"}], "dependencies": links, "description": "Why"}
        return json.dumps({"id": name, "title": f"Do {name}", "status": status, **times, **facts, **rest})

    issues = [issue("a", "open"), issue("a.1", "blocked", blocks="b"), issue("b", "closed", waits_for="c")]
    return ["\n".join([*issues, issue("c", "deferred", parent_child="b", conditional_blocks="a")])]


def task_master_seeds():
    def task(number, status, needs, *subtasks):
        facts = {"title": f"Do {number}", "details": "How", "priority": "high", "subtasks": subtasks}
        return {"id": number, "status": status, "dependencies": needs, **facts}

    first = task(1, "pending", [], task(1, "done", []), task(2, "review", [1, "2.1"]))
    tasks = [first, task(2, "cancelled", [1], task(1, "blocked", [])), task(3, "deferred", [2])]
    return [json.dumps({"tasks": tasks}), json.dumps({"master": {"tasks": tasks}, "next": {"tasks": tasks[:1]}})]


def laneq_rows():
    def directive(number, status, **more):
        times = dict.fromkeys(("created_at", "taken_at", "done_at"), "2026-01-02T03:04:05Z")
        later = dict.fromkeys(("lease_until", "not_before"), "2126-01-02T03:04:05Z")
        facts = {"priority": number % 3, "body": f"Do {number}\nLike this", "lane": "default", "taken_by": "ada"}
        links = {"requeue_count": 1, "parent_id": number - 1, "blocked_by": None}
        return {"id": number, "status": status, **facts, **times, **later, **links, **more}

    plain = [directive(*pair) for pair in enumerate(["pending", "taken", "done", "dropped", "parked"], start=1)]
    return [*plain, directive(6, "deferred", blocked_by="1,7"), directive(7, "deferred", blocked_by="3")]


def queue_rows():
    places = [(None, "pending"), (None, "active"), ("s-1", "pending"), ("s-1", "active")]
    times = ["20260102T030405Z", "00010101T000000Z", "99991231T235959Z", "20261301T000000Z"]
    return [
        {"session": session, "state": state, "number": number, "time": times[number], "text": f"Do {number}\nHow"}
        for number, (session, state) in enumerate(places)
    ]


def as_seeds(rows):
    return lambda: ["\n".join(map(json.dumps, rows))]


TARGETS = {
    "export": (importing_text, edit_json, export_seeds),
    "beads": (importing_text, edit_json, beads_seeds),
    "taskmaster": (importing_text, edit_json, task_master_seeds),
    "laneq": (partial(importing_made, laneq_database), edit_json, as_seeds(laneq_rows())),
    "claude-queue": (partial(importing_made, queue_folder), edit_json, as_seeds(queue_rows())),
}
