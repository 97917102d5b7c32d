"""A derived plan and its source: checking the one against the other, loading it, and ticking both."""

from pathlib import Path

from benchmarks.fuzz.edits import CASES, LINES, PIECES, edit_lines
from benchmarks.fuzz.stores import use
from coordinator.plans.derived import check, commission, request  # noqa: F401 - so that they are instrumented
from coordinator.plans.derived.original import Original
from coordinator.service.operations import Service
from datalayer import Cycle, Invalid
from planloader import PlanError, parse_plan
from planloader.syntax.derived import own_value, split_left_out
from planloader.syntax.text import decode

SOURCE, PLAN = Path("tasks.md"), Path("tasks.jetpack.md")
OWN_PIECES = [
    *(f" [from: {lines}]" for lines in ("1", "0", "2-5, 7", "9-3", "L3 to L4", "1-999999999", "٣", "", "x")),
    *("1", "-", ", 4", " [id: t1]", " [after: t1]", " [after: t2]", " [optional]", " [kind: group]", " [after: 1.1]"),
]
OWN_LINES = [
    *("Left out: 3 (it is no work)", "Left out: 1-999999999", "## Left out", "- 4-6: done", "## Group [from: 1-9]"),
    *("- [ ] More [from: 3-6]", "  - [x] Step [from: 5]", "- [ ] Free", "source-version: 0", "jetpack: exact", "---"),
]


def seeds():
    """Each source with a plan that does its tasks one after another."""
    for case in CASES:
        tasks = Original(case, "").tasks.values()
        lines = (
            f"- [{'x' if it.done else ' '}] Do part {n} [id: t{n}] [from: {it.line}]" + f" [after: t{n - 1}]" * bool(n)
            for n, it in enumerate(tasks)
        )
        yield "\n".join([f"---\nsource: {SOURCE}\n---\n# Plan", *lines, f"\0{case}"])


def edit(text, rng):
    plan, _, source = text.partition("\0")
    if rng.random() < 0.4:
        return f"{plan}\0{edit_lines(source, rng)}"
    known = (OWN_LINES, OWN_PIECES) if rng.random() < 0.7 else (LINES, PIECES)
    return f"{edit_lines(plan, rng, *known)}\0{source}"


def faults(jetpack):
    try:
        made = jetpack.commission(str(SOURCE), None, None, str(PLAN))
    except Invalid as error:
        return [error]
    request.request(made).encode()
    return jetpack.judge_plan(made, PLAN.read_bytes(), 4).faults


def deriving(data):
    """Up to the first NUL is the plan, and what follows is its source."""
    plan, _, source = data.partition(b"\0")
    if "/" in (own_value(decode(plan.decode(errors="replace")), "source") or ""):
        return  # Files outside the scratch folder are not ours to read or tick.
    PLAN.write_bytes(plan), SOURCE.write_bytes(source)
    with Service.open(":memory:") as jetpack:
        is_sound = not faults(jetpack)
        try:
            jetpack.load(PLAN, yes=True)
        except (PlanError, Cycle):
            assert not is_sound or b"nothing left" in plan.lower(), "a plan with no faults does not load"
            assert jetpack.list() == [], "a refusal changed the store"
            return
        if is_sound and parse_plan(plan).source:
            work_and_tick(jetpack, decode(plan), source)
        else:
            jetpack.sync()
        use(jetpack)


def work_and_tick(jetpack, plan, source):
    before, tasks = Original(source, ""), parse_plan(plan).leaves
    for _ in range(len(source) % 8):
        if claim := jetpack.next("ada"):
            jetpack.complete(claim, claim.brief[:100])
    assert [it.problem for it in jetpack.sync()] == [None, None], "a file cannot be ticked"
    after = Original(ticked := SOURCE.read_bytes(), "")
    assert (after.version, after.boxes.keys()) == (before.version, before.boxes.keys()), "more than boxes changed"
    open_lines = {task.line for task in jetpack.list(leaves_only=True) if not task.closed}
    ranges = [it.source_lines for it in (*split_left_out(plan)[1], *(it for it in tasks if it.line in open_lines))]
    unfinished = before.numbers(span for spans in ranges for span in spans)
    assert all(before.lines[line - 1] == after.lines[line - 1] for line in unfinished), "open work was ticked"
    assert not any(it.ticked for it in jetpack.sync()), "a second sync ticked more"
    assert SOURCE.read_bytes() == ticked, "a second sync changed the source"
    assert not jetpack.load(PLAN).differences, "its own ticks changed the plan"
    faults(jetpack)


TARGETS = {"derived": (deriving, edit, seeds)}
