import heapq
import random
from itertools import permutations

import pytest

from coordinator import Coordinator, TaskGraph
from datalayer import Cycle

DIAMOND = """
    - a [estimate: 10m]
    - b [estimate: 40m] [after: a]
    - c [estimate: 15m] [after: a]
    - d [estimate: 5m] [after: b, c]
"""


def test_the_analyses_of_a_diamond(jetpack, load):
    a, b, c, d = load(DIAMOND).values()
    graph = jetpack.graph()
    assert (graph.critical_path(), graph.critical_minutes()) == ([a, b, d], 55)
    assert [graph.slack(id) for id in (a, b, c, d)] == [0, 0, 25, 0]
    assert [graph.fan_out(id) for id in (a, b, c, d)] == [2, 1, 1, 0]
    assert [graph.depth(id) for id in (a, b, c, d)] == [0, 1, 1, 2]
    assert (graph.ready(), graph.waves()) == ([a], [[a], [b, c], [d]])
    jetpack.complete(jetpack.next("ada"), "done")
    graph = jetpack.graph()
    assert (graph.critical_path(), graph.ready(), graph.depth(d), graph.waves()) == ([b, d], [b, c], 2, [[b, c], [d]])


@pytest.mark.parametrize("lines", list(permutations(["- a", "- b [after: a]", "- c [estimate: 45m]"])))
def test_the_longer_chain_is_first_in_any_file_order(tmp_path, lines):
    """a -> b    c"""
    (tmp_path / "plan.md").write_text("\n".join(lines))
    with Coordinator.open(create=False) as jetpack:
        report = jetpack.load("plan.md", dry_run=True)
    titles = {task.id: task.title for task in report.tasks}
    assert [titles[id] for id in report.graph.order()] == ["a", "c", "b"]


def test_two_phases_cost_edges_in_line_with_their_leaves(tmp_path):
    phase = "".join(f"- task {number}\n" for number in range(300))
    (tmp_path / "plan.md").write_text(f"# One\n{phase}# Two [after: One]\n{phase}")
    with Coordinator.open(create=False) as jetpack:
        graph = jetpack.load("plan.md", dry_run=True).graph
    assert sum(map(len, graph._sorted.followers.values())) == 601
    assert (graph.fan_out("bd-0001.1.1"), graph.critical_minutes()) == (300, 60)


def test_a_graph_of_nothing_and_a_graph_with_a_cycle(tasks):
    assert (TaskGraph([]).critical_path(), TaskGraph([]).waves()) == ([], [])
    first = tasks.create("first")
    second = tasks.create("second", dependencies=[first.id])
    first.dependencies.append(second.id)
    with pytest.raises(Cycle, match=second.id):
        TaskGraph([first, second])


def test_the_forecast_names_the_point_where_more_agents_stop_helping(jetpack, load):
    load(DIAMOND)
    forecast = jetpack.forecast()
    assert ([forecast.minutes(agents) for agents in (1, 2, 8)], forecast.enough_agents()) == ([70, 55, 55], 2)


def test_the_forecast_knows_leases_schedules_files_and_people(jetpack, tasks, clock):
    from datetime import timedelta

    tasks.create("held", estimated_minutes=60, files=["a"])
    jetpack.next("ada", lease=timedelta(hours=1))
    clock.advance(minutes=20)
    tasks.create("same file", estimated_minutes=10, files=["a"])
    assert jetpack.forecast().minutes(8) == 50
    tasks.create("manual", estimated_minutes=55, assignee="human")
    assert jetpack.forecast().minutes(1) == 55
    tasks.create("scheduled", estimated_minutes=5, at=timedelta(hours=2))
    assert jetpack.forecast().minutes(1) == 125


def test_the_forecast_keeps_a_folder_apart_from_its_files_but_not_those_from_each_other(jetpack, tasks):
    for path, minutes in [("src/", 30), ("src/a.py", 10), ("src/deep/b.py", 10), ("src.py", 35)]:
        tasks.create("task", estimated_minutes=minutes, files=[path])
    assert jetpack.forecast().minutes(8) == 40


def random_plan(rng):
    lines, earlier = [], []
    for group in range(5):
        lines.append(f"## g{group}" + (f" [after: {rng.choice(earlier)}]" if earlier and rng.random() < 0.5 else ""))
        for leaf in range(rng.randint(1, 6)):
            markers = [f"[after: {name}]" for name in rng.sample(earlier, min(len(earlier), rng.randint(0, 2)))]
            markers += [f"[files: f{rng.randint(0, 2)}]" for _ in range(rng.randint(0, 2)) if rng.random() < 0.4]
            markers += [f"[priority: {rng.choice(['high', 'medium', 'medium', 'low'])}]"]
            lines.append(f"- t{group}x{leaf} [estimate: {rng.randint(1, 14)}m] {' '.join(markers)}")
            earlier.append(f"t{group}x{leaf}")
        earlier.append(f"g{group}")
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(6))
def test_the_forecast_is_what_real_claims_take(jetpack, load, clock, seed):
    rng = random.Random(seed)
    load(random_plan(rng))
    agents, running, now = rng.randint(2, 5), [], 0
    while True:
        while len(running) < agents and (claim := jetpack.next("ada")):
            heapq.heappush(running, (now + claim.task.minutes, claim.task.id, claim))
        if not running:
            break
        clock.advance(minutes=running[0][0] - now)
        now = running[0][0]
        while running and running[0][0] == now:
            jetpack.complete(heapq.heappop(running)[2], "done")
    assert now == load.report.forecast.minutes(agents)
