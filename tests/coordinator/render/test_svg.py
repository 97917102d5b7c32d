import re
from collections import Counter
from datetime import timedelta
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.common import flat_plan, plan
from coordinator import Coordinator
from coordinator.render.svg import dependencies, markup, timeline
from coordinator.render.svg.layout import lay_out
from datalayer.model.hierarchy import in_file_order

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = '</text><script>alert(1)</script> & "q" ]]> \x1b[2J \x0b \ufffe \u202egnp.exe'


@pytest.fixture
def new_store(tmp_path):
    """What is drawn does not depend on the store."""
    return lambda: str(tmp_path / "store.db")


def parsed(picture):
    return ElementTree.fromstring(picture if isinstance(picture, str) else markup.document(picture))


def of_class(root, *names):
    return [element for element in root.iter() if set(names) <= set(element.get("class", "").split())]


def titles(elements):
    return [re.sub(r"^bd-\S+ | \([^(]*\)$", "", element.find(f"{SVG}title").text) for element in elements]


def lines(root, ids, *names):
    named = {id: title for title, id in ids.items()}
    return {(named[line.get("data-from")], named[line.get("data-to")]) for line in of_class(root, "line", *names)}


def drawn(load, **folding):
    report = load.report
    return parsed(dependencies.draw([report.plan, *report.tasks], report.graph.critical_path(), **folding))


def overlap(a, b):
    return a.x < b.x + b.width and b.x < a.x + a.width and a.y < b.y + b.height and b.y < a.y + a.height


def points(path):
    """Where each step of a path ends."""
    x, y = path.x, path.y
    found = [(x, y)]
    for command, numbers in re.findall(r"([a-z])([^a-z]+)", path.steps):
        *_, across, down = {"h": "{} 0", "v": "0 {}"}.get(command, "{}").format(numbers).split()
        found.append((x := x + float(across), y := y + float(down)))
    return found


@st.composite
def forests(draw):
    """Items in file order, and edges from earlier ones to later ones outside them."""
    tree, inside = [], []
    for number in range(draw(st.integers(1, 40))):
        del inside[draw(st.integers(0, min(len(inside), 3))) :]
        tree.append((".".join([*inside[-1:], f"n{number}"]), inside[-1] if inside else None))
        inside.append(tree[-1][0])
    pairs = [(a, b) for (a, _), (b, _) in combinations(tree, 2) if not b.startswith(f"{a}.")]
    return tuple(tree), tuple(draw(st.lists(st.sampled_from(pairs), unique=True, max_size=40)) if pairs else ())


def check_layout(tree, edges):
    layout = lay_out(tree, edges)
    frames, parents = layout.frames, dict(tree)
    assert frames.keys() == parents.keys()
    for (a, its_parent), (b, other_parent) in combinations(tree, 2):
        assert its_parent != other_parent or not overlap(frames[a], frames[b])
    for id, frame in frames.items():
        x, y, width, height = frames.get(parents[id], (0, 0, layout.width, layout.height))
        assert x <= frame.x <= frame.x + frame.width <= x + width
        assert y <= frame.y <= frame.y + frame.height <= y + height
    cards = [frame for id, frame in frames.items() if id not in parents.values()]
    for edge in edges:
        start, end = (frames[id] for id in edge)
        along = points(layout.paths[edge])
        assert along[0] == pytest.approx((start.x + start.width, start.y + start.height / 2), abs=1.1)
        assert along[-1] == pytest.approx((end.x, end.y + end.height / 2), abs=1.1)
        assert end.x > start.x + start.width or end.y > start.y + start.height, "to the right, or on a later row"
        for (x1, y1), (x2, y2) in pairwise(along):
            swept = type(start)(min(x1, x2), min(y1, y2), abs(x2 - x1), abs(y2 - y1))
            assert not any(overlap(swept, card) for card in cards)
    return layout


@settings(max_examples=50)
@given(forests())
def test_nothing_overlaps_and_each_line_joins_its_ends_without_touching_a_card(forest):
    check_layout(*forest)


def test_a_tree_that_is_written_in_the_worst_order_has_no_crossings():
    edges = tuple((f"n{number // 2}", f"n{number}") for number in range(2, 32))
    tree = tuple((f"n{number}", None) for number in sorted(range(1, 32), key=lambda number: f"{number:05b}"[::-1]))
    assert check_layout(tree, edges).crossings == 0


def test_crossings_that_cannot_be_avoided_are_counted():
    assert lay_out(tuple((id, None) for id in "abcd"), (("a", "c"), ("a", "d"), ("b", "c"), ("b", "d"))).crossings == 1


@pytest.mark.parametrize("box", [None, "box"])
def test_a_long_chain_wraps(box):
    ids = [f"n{number}" for number in range(40)]
    tree = (("other", None), ("box", None), *((id, box) for id in ids))
    layout = check_layout(tree, tuple(pairwise(ids)))
    assert 1 < layout.width / layout.height < 3


def test_the_graph_marks_the_critical_path_and_leaves_out_implied_lines(load):
    ids = load("""
        # Plan
        - a [id: a]
        - slow [id: slow] [after: a] [estimate: 2h]
        - quick [id: quick] [after: a]
        - end [after: slow, quick, a]
        """)
    root = drawn(load)
    assert titles(of_class(root, "card", "critical")) == ["a", "slow", "end"]
    assert lines(root, ids, "critical") == {("a", "slow"), ("slow", "end")}
    assert lines(root, ids, "plain") == {("a", "quick"), ("quick", "end")}
    assert len(of_class(root, "line")) == 4


def test_a_folded_group_takes_the_lines_of_what_it_holds_even_if_they_go_both_ways(load):
    ids = load("""
        # Back
        - schema [id: schema]
        - wiring [after: form]
        # Front
        - form [id: form] [after: schema]
        """)
    root = drawn(load, folded=[ids["Back"], ids["Front"]])
    assert titles(of_class(root, "card")) == ["Back", "Front"]
    assert lines(root, ids) == {("Back", "Front"), ("Front", "Back")}
    assert [line.get("data-to") for line in of_class(root, "line") if line.get("marker-start")] == [ids["Back"]]


def test_a_plan_and_its_only_epic_share_one_box(tasks):
    for name in ("Shop", "Bank"):
        tasks.create("task", parent_id=tasks.create(name, parent_id=tasks.create(name).id).id)
    root = parsed(dependencies.draw(in_file_order(tasks.list()), []))
    assert [len(of_class(root, kind)) for kind in ("box", "label", "card")] == [2, 2, 2]


def test_a_large_plan_begins_folded_and_opens_one_group_at_a_time(load):
    ids = load(plan(400))
    assert titles(of_class(drawn(load), "card")) == [f"Area {number}" for number in range(20)]
    assert len(of_class(drawn(load, opened=[ids["Area 3"]]), "card")) == 19 + 20


def test_what_is_not_drawn_is_counted_and_is_never_what_is_being_worked_on(jetpack, load):
    ids = load(flat_plan(200))
    jetpack.claim(ids["Build the part numbered 199"], "ada", lease=timedelta(days=3650))
    root = parsed(dependencies.draw([load.report.plan, *jetpack.list(leaves_only=True)], []))
    assert "50 items not drawn" in of_class(root, "caption")[0].text
    assert titles(of_class(root, "card", "working")) == ["Build the part numbered 199"]


def test_the_schedule_is_one_that_the_fleet_could_keep(jetpack, load, clock):
    load(plan(60) + "- one [files: x]\n- other [files: x]\n- sign [assignee: human]\n")
    held = jetpack.next("ada").task
    clock.advance(minutes=2)
    forecast = jetpack.forecast()
    schedule = forecast.schedule(3)
    spans = {task.id: (start, end) for task, start, end in schedule}
    assert len(spans) == 63
    assert spans[held.id] == (0, held.minutes - 2)
    assert max(end for _, end in spans.values()) == forecast.minutes(3)
    for task, start, _ in schedule:
        assert all(spans[needs][1] <= start for needs in task.dependencies)
        assert sum(begins <= start < ends for other, begins, ends in schedule if other.assignee != "human") <= 3
    first, second = (spans[task.id] for task, _, _ in schedule if task.files)
    assert first[1] <= second[0]


def rows_of(root):
    names = [text.find(f"{SVG}title").text for text in of_class(root, "pinned")[0].findall(f"{SVG}text")]
    rows = [group for group in root.iter() if any("span" in child.get("class", "").split() for child in group)]

    def in_time(row):
        spans = sorted(row, key=lambda span: float(re.search(r"[\d.]+", span.get("transform"))[0]))
        return [f"{title} {span.get('class').split()[1]}" for title, span in zip(titles(spans), spans, strict=True)]

    return list(zip(names, map(in_time, rows), strict=True))


def test_the_timeline_shows_what_each_agent_did_and_then_the_forecast(jetpack, load, clock):
    load("- a [id: a]\n- b [id: b]\n- c [after: a]\n- d [after: b]\n- e [priority: low]\n- f [assignee: human]\n")
    hour = timedelta(hours=1)
    first, second = jetpack.next("ada", lease=hour), jetpack.next("bo", lease=hour)
    clock.advance(minutes=20)
    jetpack.ask(second, "which?")
    jetpack.complete_and_next(first, "done")
    clock.advance(minutes=10)
    assert rows_of(parsed(timeline.draw(jetpack.history(None), None, 3))) == [
        ("ada", ["a completed", "c working", "d forecast"]),
        ("bo", ["b needs_human", "b forecast"]),
        ("agent 1", ["e forecast"]),
        ("a person", ["f forecast"]),
    ]


def test_workers_that_share_a_name_get_a_row_each_and_a_resumed_attempt_is_one(jetpack, load, clock):
    load("- a\n- b\n")
    late, _ = jetpack.next("twin"), jetpack.next("twin", lease=timedelta(hours=1))
    clock.advance(minutes=20)
    jetpack.complete(late, "late but done")
    assert rows_of(parsed(timeline.draw(jetpack.history(None), None, 1))) == [
        ("twin", ["a completed"]),
        ("twin", ["b working"]),
    ]


def test_a_night_without_work_takes_little_room(jetpack, load, clock):
    load("- a\n- b\n")
    for _ in range(2):
        claim = jetpack.next("ada")
        clock.advance(minutes=10)
        jetpack.complete(claim, "done")
    clock.advance(hours=12)
    root = parsed(timeline.draw(jetpack.history(None), None, 1))
    assert titles(of_class(root, "pause")) == ["idle for 12h"]
    assert [float(face.get("width")) > 500 for face in of_class(root, "face")] == [True, True]
    assert "12h10m ago" in [text.text for text in of_class(root, "small")]


def test_thin_bars_are_drawn_together(jetpack, load):
    load(flat_plan(400))
    assert rows_of(parsed(timeline.draw(jetpack.history(None), None, 2))) == [
        (f"agent {number}", ["200 tasks forecast"]) for number in (1, 2)
    ]


@pytest.mark.parametrize("command", ["graph", "forecast"])
def test_the_commands_write_files_in_which_titles_stay_text(cli, command):
    assert of_class(parsed(cli(command, "--format", "svg").out), "heading")
    with Coordinator.open() as jetpack:
        group = jetpack.data.tasks.create(HOSTILE)
        for _ in range(2):
            jetpack.data.tasks.create(HOSTILE, parent_id=group.id)
        jetpack.next(HOSTILE)
    written = cli(command, group.id, "--format", "svg").out
    root = parsed(written)
    assert Counter(element.tag for element in root.iter())[f"{SVG}script"] == 0
    assert (
        sum("<script>alert(1)</script>" in title for title in titles(of_class(root, "card") + of_class(root, "span")))
        == 2
    )
    assert not set(written) & set("\x1b\u202e")
    assert cli(command, group.id, "--format", "svg", "--json").json["diagram"].startswith("<svg ")
