"""What holds for any text, and for any plan."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import networkx
from hypothesis import example, given, settings
from hypothesis import strategies as st

from planloader import Dependency, Plan, PlanError, PlanItem, parse_plan
from planloader.plan import Leaves, Order
from planloader.write.checkboxes import tick
from planloader.write.markdown import write_plan
from tests.planloader.reading import graph_of

quickly = settings(max_examples=100, derandomize=True, deadline=None, database=None)

CASES = [case.read_text() for case in sorted((Path(__file__).parent / "cases").glob("*.md"))]
SAMPLE_LINES = sorted({line for case in CASES for line in case.splitlines()})
OPENINGS = [
    "",
    "# ",
    "## ",
    "### ",
    "- ",
    "- [ ] ",
    "  - [ ] ",
    "\t* [x] ",
    "1. ",
    "- [~] ",
    "- [ ]* ",
    "> ",
    "| ",
]
PIECES = [
    *"[]()`*~\\|#:,&<>-_ \t\n\r\xa0\x0b\u2028é任✅",
    *("[ ] ", "[x] ", "[P] ", "**", "```", "---", "<!--", "-->", "&#32;", "a", "b", "1.1 ", "1. ", "T001 "),
    *(
        "Notes",
        "Done",
        "Phase 1",
        "Task 2: ",
        "Step 1: ",
        "Dependencies: ",
        " (depends on T001)",
        "Files: a.py",
    ),
    *(" [id: a]", " [after: a]", " [after: b]", " [optional]", " [estimate: 1h]", " [kind: group]"),
]
scraps = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
lines = st.sampled_from(SAMPLE_LINES) | st.builds(str.__add__, st.sampled_from(OPENINGS), scraps)


@st.composite
def edited_cases(draw):
    text = draw(st.sampled_from(CASES)).splitlines()
    for _ in range(draw(st.integers(0, 4))):
        place = draw(st.integers(0, len(text)))
        text[place : place + draw(st.integers(0, 2))] = [draw(lines)]
    return draw(st.sampled_from(["\n", "\r\n"])).join(text)


documents = edited_cases() | st.lists(lines, max_size=15).map("\n".join)


def plan_or_none(source, **options):
    try:
        return parse_plan(source, **options)
    except PlanError as refusal:
        problems = refusal.problems
    assert problems
    return None


@quickly
@given(
    documents | st.text() | st.binary(),
    st.none() | st.sampled_from(get_args(Leaves)),
    st.sampled_from(get_args(Order)),
)
def test_any_text_gives_a_sound_plan_or_a_plan_error(source, leaves, order):
    if plan := plan_or_none(source, leaves=leaves, order=order):
        assert plan.leaves
        assert networkx.is_directed_acyclic_graph(graph_of(plan))
        for index, item in enumerate(plan.items):
            assert item.title
            assert item.parent is None or (item.parent < index and plan.items[item.parent].kind != "task")


@quickly
@given(documents)
def test_the_strategy_that_was_chosen_reads_the_same_when_asked_for(text):
    if plan := plan_or_none(text):
        assert parse_plan(text, leaves=plan.strategy).items == plan.items


def without_progress(plan, *, edges):
    items = [replace(item, done=False, boxes=(), after=item.after if edges else []) for item in plan.items]
    plan = replace(plan, items=items, task_doubts=[], order_doubts=[], doubted=set())
    return plan if edges else replace(plan, warnings=[])


@quickly
@given(documents, st.data())
def test_ticking_finishes_the_chosen_tasks_and_changes_nothing_else(text, data):
    source = text.encode()
    if not (plan := plan_or_none(source)):
        return
    chosen = [task for task in plan.leaves if task.boxes and data.draw(st.booleans())]
    ticked = parse_plan(tick(source, [line for task in chosen for line in task.boxes]))
    assert without_progress(ticked, edges=False) == without_progress(plan, edges=False)
    assert [task.done for task in ticked.leaves] == [task.done or task in chosen for task in plan.leaves]


@quickly
@given(st.sampled_from(CASES), st.data())
def test_ticking_tasks_as_they_become_ready_keeps_every_edge(text, data):
    source = text.replace("[x]", "[ ]").replace("[X]", "[ ]").encode()
    plan = parse_plan(source)
    ranks = data.draw(st.permutations(range(len(plan.items))))
    order = networkx.lexicographical_topological_sort(graph_of(plan), key=lambda vertex: ranks[vertex[1]])
    for item in (plan.items[index] for end, index in order if end == "finish"):
        source = tick(source, item.boxes)
        ticked = parse_plan(source)
        assert without_progress(ticked, edges=True) == without_progress(plan, edges=True)
        assert ticked.doubted <= plan.doubted


texts = scraps | lines | st.text(st.characters(codec="utf-8", exclude_characters="\0"))
names = texts.filter(bool)
name_lists = st.lists(st.sampled_from(["db", "ui"]) | names, unique=True, max_size=2).map(tuple)
fields = st.fixed_dictionaries(
    {"title": names, "description": texts.map(lambda text: text.replace("\r", "\n"))},
    optional={
        "priority": st.sampled_from(["critical", "high", "low"]),
        "skills": name_lists,
        "files": name_lists,
        "estimate": st.integers(0, 10_000),
        "assignee": st.sampled_from(["llm", "human"]),
        "lane": names,
        "optional": st.booleans(),
    },
)


@st.composite
def plans(draw):
    items, path = [], []
    kinds = [*draw(st.lists(st.sampled_from(["epic", "group", "group", "task"]), max_size=7)), "task"]
    for index, kind in enumerate(kinds):
        path = path[: len(path) - draw(st.integers(0, len(path)))]
        item = PlanItem(line=0, kind=kind, parent=path[-1] if path else None, **draw(fields))
        item.key = f"{draw(texts)}/{index}".casefold()
        item.done = kind == "task" and draw(st.booleans())
        targets = [other for other in [*range(index), "bd-0007.1"] if other not in path]
        item.after = [Dependency(target, 0, True) for target in draw(st.sets(st.sampled_from(targets)))]
        items.append(item)
        path += [index] * (kind != "task")
    return Plan(name=draw(st.none() | names), items=items, description=draw(fields)["description"])


def substance(plan):
    def of(item):
        heritable = {} if item.kind == "task" else {"skills": (), "files": (), "estimate": None}
        return replace(item, line=0, boxes=(), after={edge.target for edge in item.after}, **heritable)

    return plan.name, plan.description, [of(item) for item in plan.items]


DEEPEST = [
    PlanItem(title="Notes", line=0, kind="group" if depth < 31 else "task", parent=depth - 1 if depth else None)
    for depth in range(32)
]


@quickly
@given(plans())
@example(Plan(name=None, items=DEEPEST))
def test_a_written_plan_reads_back_the_same(plan):
    again = parse_plan(write_plan(plan), resolve=lambda reference: reference)
    assert substance(again) == substance(plan)
    assert again.warnings == []
