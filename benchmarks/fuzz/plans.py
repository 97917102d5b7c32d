"""Reading a plan, and loading it again after an edit."""

import io
from dataclasses import replace
from typing import get_args

from benchmarks.fuzz.edits import CASES, edit_lines
from benchmarks.fuzz.stores import use
from coordinator.service.operations import Service
from datalayer import Cycle
from planloader import PlanError, parse_plan
from planloader.plan import Leaves
from planloader.write.checkboxes import tick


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


TARGETS = {
    "reader": (reading, edit_lines, lambda: CASES),
    "reload": (loading, edit_lines, lambda: [f"{case}\0{case}" for case in CASES]),
}
