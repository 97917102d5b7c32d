"""Coverage-guided fuzzing of the plan reader, of reloading and of the importers.

    python -m benchmarks.fuzz [SECONDS] [TARGET...]

Any input must give a clear refusal that changes nothing, or a store that is sound and can be drained. The
shortest input behind each kind of failure is kept in the folder that is printed, with its traceback.
"""

import io
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing, redirect_stderr, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import atheris

# What reads the input is instrumented. The store is not, which makes a run several times faster.
import datalayer.layer  # noqa: F401

with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=["coordinator", "datalayer", "planloader"]):
    import coordinator.compat.claude_queue.state_folder
    import coordinator.plans.export  # noqa: F401
    from coordinator.compat.importers.formats import import_queue, import_text
    from coordinator.render.json import to_json
    from coordinator.service.operations import Service
    from datalayer import Cycle, Invalid, StoreError
    from planloader import PlanError, parse_plan
    from planloader.plan import Leaves
    from planloader.write.checkboxes import tick

CASES = [case.read_text() for case in sorted(Path(__file__).parents[1].glob("tests/planloader/cases/*.md"))]
LINES = sorted({line for case in CASES for line in case.splitlines()})
PIECES = [
    *"[]()`*~\\|#:,&<>-_. \t\r\xa0\x0b\x85\u2028\ufeffé任✅²٣İßſ",
    *("[ ] ", "[x] ", "[P] ", "**", "```", "---", "<!--", "-->", "&#1;", "&#10;", "&#32;", "\x1b[1m", "1.1 ", "T001 "),
    *("Phase 1", "Task 2: ", "Step 1: ", "Dependencies: ", "Skills: ", " (depends on T001)", "Files: a.py", "Done"),
    *(f" [{name}: a]" for name in ("id", "after", "skills", "files", "lane")),
    *(" [optional]", " [estimate: 1h]", " [kind: group]", " [after: 1]", "x" * 250, "9" * 5000),
]
ODD_VALUES = [
    *(None, True, 0, -1, 1, 2**63, 10**18, 1.5, float("nan"), [], {}, [[]]),
    *("", " ", "x", "x" * 3000, "\0", "\ud800", "a\nb", "[]", "{}", "1,1", "²", "bd-0001", "bd-0001.1"),
    *("0001-01-01T00:00:00+23:59", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "1969-01-01"),
]


def edit_plan(text, rng):
    """Coverage does not show what a regular expression wants, so whole lines and known words are tried too."""
    lines = text.split("\n")
    at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
    cut = rng.choice([rng.randint(0, len(lines[at])), len(lines[at])])
    lines[at : at + 1] = rng.choice(
        [
            [],
            [lines[at], rng.choice(LINES)],
            [lines[at], lines[other]],
            ["  " + lines[at]],
            [lines[at].lstrip()],
            [lines[at][:cut]],
            *[[lines[at][:cut] + rng.choice(PIECES) + lines[at][cut:]]] * 4,
        ]
    )
    return "\n".join(lines)


def edit_json(text, rng):
    """Give one place in the JSON Lines an odd value, or the value of another place, or none."""
    rows = [json.loads(line) for line in text.splitlines()]
    places, holders = [], [rows]
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            holders += [holder[key]] if isinstance(holder[key], dict | list) else []
    holder, key = rng.choice(places)
    alike = [json.dumps(other[name]) for other, name in places if name == key or rng.random() < 0.01]
    holder[key] = rng.choice([rng.choice(ODD_VALUES), json.loads(rng.choice(alike))])
    if rng.random() < 0.05:
        del holder[key]
    return "\n".join(map(json.dumps, rows))


def reading(data):
    choices = [None] * 6 + list(get_args(Leaves))
    leaves = choices[len(data) % len(choices)]
    try:
        plan = parse_plan(data, leaves=leaves)
    except PlanError:
        return
    ticked = parse_plan(tick(data, [line for task in plan.leaves for line in task.boxes]), leaves=leaves)
    assert all(now.done for was, now in zip(plan.leaves, ticked.leaves, strict=False) if was.boxes), "not ticked"
    was, now = ([replace(item, done=False, boxes=(), after=[]) for item in it.items] for it in (plan, ticked))
    assert was == now, "ticking changed how it reads"


def loading(data):
    """Up to the first NUL is a plan, and what follows is its next version."""
    with Service.open(":memory:") as jetpack:
        plan, claim, done = None, None, None
        for version in data.split(b"\0")[:3]:
            before = list(jetpack.data.export())
            try:
                report = jetpack.load(io.BytesIO(version), into=plan, yes=True)
            except (PlanError, Cycle):
                assert list(jetpack.data.export()) == before, "a refusal changed the store"
                continue
            plan = report.plan.id
            assert not jetpack.load(io.BytesIO(version), into=plan).differences, "the same file changed something"
            assert not done or jetpack.data.tasks.get(done.id).result == "done", "a result was lost"
            assert not claim or jetpack.data.tasks.get(claim.task.id).status in ("claimed", "completed")
            if not done and (claim := jetpack.next("ada")):
                done, claim = jetpack.complete(claim, "done"), jetpack.next("ada")
        use(jetpack)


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


def use(jetpack):
    tasks = jetpack.list()
    json.dumps([*tasks, *jetpack.data.events.list(), *jetpack.data.export()], default=to_json)
    jetpack.progress(), jetpack.data.agents.list(), jetpack.sync(dry_run=True)
    if leaves := [task for task in tasks if task.claimable and task.status != "dropped"]:
        assert len(parse_plan(jetpack.markdown()).leaves) == len(leaves), "the markdown export lost tasks"
    for _ in range(5):
        if claim := jetpack.next("bob"):
            jetpack.complete(claim, claim.brief[:100])
    jetpack.outlook("bob")
    assert jetpack.data.doctor() == [], "the store is not sound"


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
    "reader": (reading, edit_plan, lambda: CASES),
    "reload": (loading, edit_plan, lambda: [f"{case}\0{case}" for case in CASES]),
    "export": (importing_text, edit_json, export_seeds),
    "beads": (importing_text, edit_json, beads_seeds),
    "taskmaster": (importing_text, edit_json, task_master_seeds),
    "laneq": (partial(importing_made, laneq_database), edit_json, as_seeds(laneq_rows())),
    "claude-queue": (partial(importing_made, queue_folder), edit_json, as_seeds(queue_rows())),
}


def fuzz(target, seconds, folder):
    """libFuzzer ends the process itself, so each target gets one of its own."""
    check, edit, seeds = TARGETS[target]
    (corpus := folder / f"{target}-corpus").mkdir()
    for number, seed in enumerate(seeds()):
        (corpus / str(number)).write_text(seed)

    def mutate(data, size, seed):
        rng = random.Random(seed)
        if rng.random() < 0.85:
            with suppress(ValueError, IndexError):
                return edit(data.decode(), rng).encode()[:size]
        return atheris.Mutate(data, size)

    def try_one(data):
        try:
            check(data)
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            kept = folder / f"failure-{target}-{type(error).__name__}-{where.name}-{where.lineno}"
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)
                (folder / f"why-{kept.name}").write_text(traceback.format_exc(), errors="replace")

    limits = [f"-max_total_time={seconds}", "-max_len=16000", "-timeout=20", "-rss_limit_mb=1000"]
    output = [f"-artifact_prefix={folder}/failure-{target}-", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *output], try_one, custom_mutator=mutate)
    atheris.Fuzz()


def main(seconds="60", *targets):
    folder = Path(tempfile.mkdtemp(prefix="jetpack-fuzz-"))
    for target in targets or TARGETS:
        script = f"from benchmarks.fuzz import *; fuzz({target!r}, {int(seconds)}, Path({str(folder)!r}))"
        log = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, errors="replace").stderr
        runs = log.partition("number_of_executed_units:")[2].split()[:1] or sys.exit(log)
        print(
            f"{target}: {int(runs[0]):,} inputs, {len(list(folder.glob(f'failure-{target}-*')))} failures", flush=True
        )
    failures = sorted(folder.glob("failure-*"))
    print(*failures or [f"The corpus is in {folder}"], sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
