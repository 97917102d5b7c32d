"""Breaks the code on purpose, one rule at a time, in a copy, to see that the tests notice.

    python -m benchmarks.mutations [WORD...]

The state machine runs first, on the file store. What it misses goes to the other tests.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
COPIED = ("coordinator", "datalayer", "planloader", "tests")
SUITES = (
    ["tests/test_model.py"],
    ["tests/datalayer", *(f"tests/coordinator/test_{name}.py" for name in ("order", "reloading", "syncing"))],
)
PYTEST = [sys.executable, "-m", "pytest", "-xq", "--tb=no", "--timeout=100", "-k", "not postgres and not libsql"]

# By file: what is broken, the code as it is, and the code that replaces it.
MUTATIONS = {
    "datalayer/claims.py": [
        ("fencing: any token will do", "proof.token == token if", "True if"),
        ("fencing: a name will do for a token", "proof.token == token if", "proof.agent == terms.agent if"),
        ("fencing: a late holder ignores dependencies", ' "failed") or task.blockers or', ' "failed") or'),
        ("fencing: a late holder keeps the used attempt", "max(task.attempts - 1, 0)", "task.attempts"),
        ("fencing: a repeated done --next takes a second task", "if repeated and hold.token:", "if False:"),
        ("file conflicts: a late holder ignores them", " or queue.file_holder(tx, task):", ":"),
        ("attempts: a failure is not counted", '{"attempts": task.attempts + 1, "note": reason', '{"note": reason'),
    ],
    "datalayer/lifecycle.py": [
        ("fencing: a token outlives a release", '"expired", "completed"})', '"expired", "completed", "released"})'),
        ("fencing: a token outlives a failure", '"completed"})', '"completed", "failed", "activated"})'),
        ("file conflicts: files are never freed", "(before in HELD) != (after in HELD) and", "after in HELD and"),
        ("file conflicts: files are never taken", "held=int(after in HELD)", "held=0"),
        ("roll-up: a reopened task holds nothing up", "if before in CLOSED or after in CLOSED:", "if after in CLOSED:"),
        ("roll-up: an optional task counts", "for task in tasks if not task.optional]", "for task in tasks]"),
        ("expiry: leases never end", "    _expire(tx)\n", ""),
        ("expiry: it uses no attempt", '{"attempts": task.attempts + 1, "note": why}', '{"note": why}'),
        ("attempts: one too many", "task.attempts + 1 >= task.max_attempts", "task.attempts >= task.max_attempts"),
        ("order: reopening leaves ranks stale", "ranks.refresh(tx, tasks[0])", "pass"),
        ("order: closing a blocked task leaves ranks stale", "if task.blockers or not closed]", "if not closed]"),
    ],
    "datalayer/readiness.py": [
        ("roll-up: a group's closing is not passed on", "    hold_up(tx, closed, -1)\n", ""),
        ("roll-up: a group's reopening is not passed on", "    hold_up(tx, reopened, +1)\n", ""),
        ("inherited blocks: children are not told", "if not flipped_groups:", "if True:"),
        ("inherited blocks: none at load, nor for doctor", " + (task.parent_id in blocked)", ""),
    ],
    "datalayer/trees.py": [
        ("inherited blocks: a new child has none", "parents.values() if parent.blockers}", "()}"),
        ("inherited blocks: a moved item keeps its old ones", "bool(parent.blockers) - bool(old.blockers)", "0"),
        ("one holder: a held task can be given children", "    if parent.held:", "    if False:"),
    ],
    "datalayer/edges.py": [
        ("cycles: they are let in", "if ids and (cycle :=", "if False and (cycle :="),
        ("readiness: an edge to a closed item blocks", " in edges if needed[needs].holds_up)", " in edges)"),
    ],
    "datalayer/queue.py": [
        ("file conflicts: next ignores them", "AND (files = '' OR", "AND (1 = 1 OR"),
        ("file conflicts: a named claim ignores them", "    require_free_files(tx, task)\n", ""),
        ("skills: one of them will do", "required_skills) <= _folded", "required_skills) & _folded"),
        ("skills: letter case counts", "{name.casefold() for name in names}", "set(names)"),
        ("order: the worst set of skills goes first", "return min((task for", "return max((task for"),
    ],
    "datalayer/transaction.py": [
        ("expiry: a lease lasts one instant longer", "expiry <= millis", "expiry < millis"),
    ],
    "datalayer/drivers/file.py": [
        ("atomicity: a refusal keeps what it wrote", "self._db.rollback()", "self._db.commit()"),
        ("durability: commits do not wait for the disk", "synchronous = FULL", "synchronous = OFF"),
    ],
    "coordinator/graph.py": [
        ("order: priority is not inherited", "urgency = its_urgency if its_urgency < urgency else urgency", "pass"),
        ("order: the chain is ignored", "Rank(priority, placement, chain,", "Rank(priority, placement, 0,"),
        ("order: fan-out is ignored", "chain, fan_out, self._depths[id]", "chain, 0, self._depths[id]"),
    ],
    "coordinator/reloading.py": [
        ("reload: a held task is dropped", "not (task.closed or task.held)", "not task.closed"),
        ("reload: removed edges stay", "        edges.unlink(tx, cut)\n", ""),
        ("reload: a new tick is ignored", "if it.now.done and not it.was.done", "if False"),
    ],
    "coordinator/origins.py": [
        ("reload: others' edits are overwritten", " if getattr(self, name) != getattr(new, name)}", "}"),
    ],
}


def first_failure(copy):
    for suite in SUITES:
        environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
        run = subprocess.run([*PYTEST, *suite], cwd=copy, env=environment, capture_output=True, text=True)
        if failed := re.search(r"^(?:FAILED|ERROR) \S+::(\w+)", run.stdout, re.M):
            return "the state machine" if suite is SUITES[0] else failed[1]
        if run.returncode:
            sys.exit(f"The tests could not run:\n{run.stdout}{run.stderr}")
    return None


def main(*words):
    chosen = [(file, *row) for file, rows in MUTATIONS.items() for row in rows if all(w in row[0] for w in words)]
    if stale := [name for file, name, old, _ in chosen if (ROOT / file).read_text().count(old) != 1]:
        sys.exit(f"The code has changed, so update these mutations: {stale}")
    with tempfile.TemporaryDirectory(prefix="jetpack-mutations-") as folder:
        copy = Path(folder)
        copy.chmod(0o755)  # One test runs the code as another user.
        shutil.copy(ROOT / "pyproject.toml", copy)
        for name in COPIED:
            shutil.copytree(ROOT / name, copy / name)
        if failure := first_failure(copy):
            sys.exit(f"The unchanged code fails: {failure}")
        missed = 0
        for file, name, old, new in chosen:
            original = (copy / file).read_text()
            (copy / file).write_text(original.replace(old, new))
            failure = first_failure(copy)
            (copy / file).write_text(original)
            missed += not failure
            print(f"{'ok  ' if failure else 'MISS'} {name}  ({failure or 'no test'} noticed)", flush=True)
    print(f"{len(chosen) - missed} of {len(chosen)} noticed")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
