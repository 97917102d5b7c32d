import json
import random
from datetime import timedelta

import pytest

from coordinator.compat.importers.formats import import_text
from coordinator.service.operations import Service
from datalayer import Held, Invalid, JetpackError

ODD = 'é "quoted" \\ \u2028 \x1b[31m {braces} :colon 日本語 🚀'


def busy_store(jetpack, clock, rng):
    """Random work that reaches every table."""
    tasks = jetpack.data.tasks
    jetpack.data.organisations.add("acme", ODD), jetpack.data.projects.add("shop", stack=ODD)
    jetpack.data.agents.add("ada", ["go"])
    steps = [
        lambda one, _: tasks.create("t", description=ODD, parent_id=one, files=[rng.choice("ab")], project="shop"),
        lambda one, _: tasks.create("u", dependencies=[one], follows=one, place=rng.choice(["top", "inbox", None])),
        lambda _, claim: claim and jetpack.complete(claim, ODD),
        lambda _, claim: claim and jetpack.fail(claim, ODD),
        lambda one, _: tasks.drop(one, dependents="release"),
        lambda one, _: tasks.retry(one),
    ]
    for _ in range(40):
        claim = jetpack.next("ada", lease=timedelta(minutes=rng.randint(1, 60)))
        try:
            rng.choice(steps)(rng.choice(tasks.list()).id, claim)
        except JetpackError:
            clock.advance(minutes=5)
    held = jetpack.claim(tasks.create("held", files=["held.py"]).id, "bob")
    tasks.create("stale rank", dependencies=[held.task.id])
    return held


@pytest.mark.parametrize("seed", range(3))
def test_export_then_import_is_the_identity(jetpack, clock, tmp_path, seed):
    (tmp_path / "plan.md").write_text("# Plan\n- a\n- b [after: a]\n")
    with Service.open(tmp_path / "source.db", clock=clock) as source:
        source.load("plan.md")
        held = busy_store(source, clock, random.Random(seed))
        records = json.loads(json.dumps(list(source.data.export())))
        items = source.data.tasks.list()
    assert len({record["type"] for record in records}) == 14
    assert (jetpack.data.restore(records, dry_run=True), jetpack.list()) == (len(items), [])
    assert jetpack.data.restore(records) == len(items)
    assert (list(jetpack.data.export()), jetpack.data.tasks.list()) == (records, items)
    jetpack.complete(held, "the claim came along")
    assert (jetpack.data.restore(records), jetpack.load("plan.md").reloaded) == (0, True)


@pytest.mark.parametrize("lease_until", [-1, 0, 1])
def test_a_lease_that_is_long_over_expires_after_the_import_and_only_once(jetpack, lease_until):
    with Service.open(":memory:") as source:
        task = source.data.tasks.create("one")
        source.next("ada")
        records = list(source.data.export())
    next(record for record in records if record["type"] == "item").update(lease_until=lease_until)
    assert [jetpack.data.restore(records), jetpack.data.restore(records)] == [1, 0]
    assert (jetpack.data.tasks.get(task.id).status, jetpack.data.tasks.get(task.id).attempts) == ("ready", 1)


@pytest.mark.parametrize("damage", [{"plan_id": "bd-0007"}, {"plan_id": "bd-0001.1"}, {"org": "other"}])
def test_an_export_whose_plan_file_has_no_plan_is_refused(jetpack, tmp_path, damage):
    (tmp_path / "plan.md").write_text("- task\n")
    with Service.open(":memory:") as source:
        source.load("plan.md")
        records = list(source.data.export())
    next(record for record in records if record["type"] == "source").update(damage)
    with pytest.raises(Invalid, match="is no plan"):
        jetpack.data.restore(records)


def test_a_large_export_is_restored_after_events_that_were_there(jetpack, tmp_path):
    (tmp_path / "plan.md").write_text("- task\n" * 2500)
    with Service.open(":memory:") as source:
        source.load("plan.md")
        jetpack.data.agents.add("early")
        assert jetpack.data.restore(source.data.export()) == 2501
    assert [agent.name for agent in jetpack.data.agents.list()] == ["early"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda records: records.pop(), "cut short"),
        (lambda records: records.pop(5), "cut short"),
        (lambda records: records[0].update(format=99), "format 99"),
        (lambda records: records[4].update(status="blocked"), "damaged"),
        (lambda records: records[4].update(depth="deep"), "damaged"),
        (lambda records: records[4].update(priority="soon"), "not a known priority"),
        (lambda records: records[4].update(rank_priority=4), "no known priority"),
        (lambda records: records[4].update(rank_priority=-1), "no known priority"),
        (lambda records: records[4].update(title="o\0ne"), "NUL"),
        (lambda records: records[-2].update(actor="\0"), "NUL"),
        (lambda records: records[4].update(title="\ud800"), "damaged"),
        (lambda records: records[4].update(title=""), "no title"),
        (lambda records: records[4].update(estimated_minutes=10**18), "estimated_minutes"),
        (lambda records: records[4].update(max_attempts=0), "max_attempts"),
        (lambda records: records[4].update(gates="1,1"), "gates"),
        (lambda records: records[4].update(select_values="1"), "select_values"),
        (lambda records: records[4].update(token="t"), "no terms"),
        (lambda records: records[4].update(status="claimed", lease_until=1, assigned_agent="ada"), "no token"),
        (lambda records: records[4].update(project="gone"), "not registered"),
        (lambda records: records[4].update(terms="7"), "items.terms"),
        (lambda records: records[4].update(not_before=1), "not-before"),
        (lambda records: records[4].update(not_before=0), "not-before"),
        (lambda records: records[4].update(not_before=-1), "not-before"),
        (lambda records: records[-2].update(happened_at=10**18), "events.happened_at"),
        (lambda records: records[4].pop("title"), "damaged"),
        (lambda records: records[4].update(type="novelty"), "damaged"),
    ],
)
def test_a_damaged_export_is_refused(damage, message):
    with Service.open(":memory:") as source, Service.open(":memory:") as target:
        source.data.tasks.create("one")
        records = list(source.data.export())
        damage(records)
        with pytest.raises(Invalid, match=message):
            target.data.restore(records)
        assert target.list() == []


def test_an_export_does_not_go_into_a_store_with_other_items(jetpack, tasks):
    tasks.create("ours")
    with Service.open(":memory:") as source:
        source.data.tasks.create("theirs")
        with pytest.raises(Invalid, match="empty store"):
            jetpack.data.restore(source.data.export())


@pytest.mark.parametrize("with_loose_tasks", [False, True])
def test_exported_markdown_loads_again(tmp_path, with_loose_tasks):
    def shape(jetpack):
        by_id = {task.id: task for task in jetpack.list()}
        return {
            (t.title, t.description, t.status, t.priority, t.estimated_minutes, *t.required_skills, *t.files): [
                by_id[id].title for id in t.dependencies
            ]
            for t in by_id.values()
            if t.claimable and t.status != "dropped"
        }

    (tmp_path / "plan.md").write_text("# One [skills: go]\n- [x] a\n- b [files: x.py]\n# Two [after: One]\n- c\n- d\n")
    with Service.open(":memory:") as source, Service.open(":memory:") as target:
        source.load("plan.md")
        source.data.tasks.drop("1.2.2")
        source.data.tasks.create("T001 x [after: y]", description="# no\n- [ ] task", parent_id="1.2", priority="high")
        if with_loose_tasks:
            source.data.tasks.create("loose", dependencies=["1"], estimated_minutes=5)
        (tmp_path / "copy.md").write_text(source.markdown())
        target.load("copy.md")
        assert shape(target) == shape(source)


def issue(id, *edges, **fields):
    links = [{"issue_id": id, "depends_on_id": target, "type": kind} for kind, target in edges]
    return json.dumps({"id": id, "title": fields.pop("title", id), "dependencies": links, **fields})


def by_title(jetpack):
    return {task.title: task for task in jetpack.list()}


BEADS = [
    '{"_schema": "beads/1"}',
    '{"_type": "memory", "key": "k"}',
    issue("gone", status="tombstone"),
    issue("mail", issue_type="message"),
    issue("e", ("blocks", "first"), ("blocks", "e.1"), issue_type="epic", status="closed"),
    issue("e.1", priority=0, estimated_minutes=20, design="the design", comments=[{"author": "x", "text": "hello"}]),
    issue("kid", ("parent-child", "e"), ("parent-child", "first"), ("related", "done"), status="in_progress"),
    issue("first", ("blocks", "gone"), priority=4, created_at="2025-10-14T14:43:06.911497123-07:00"),
    issue("done", ("blocks", "first"), status="closed", close_reason="shipped"),
    issue("p", ("waits-for", "q")),
    issue("q", ("blocks", "p"), ("blocks", "q")),
    issue("q", title="the other q\0"),
    issue("up", ("parent-child", "down")),
    issue("down", ("parent-child", "up")),
    issue("later", status="deferred", defer_until="2031-01-01T00:00:00+02:00"),
    issue("stuck", status="blocked"),
    issue("odd", status="triage"),
]


def test_a_dirty_beads_export_keeps_every_task_and_reports_each_lost_edge(jetpack):
    text = "\n".join(BEADS)
    preview = import_text(jetpack, text, dry_run=True)
    assert jetpack.list() == []
    imported = import_text(jetpack, text, dry_run=False)
    assert (imported.added, imported.warnings) == (13, preview.warnings)
    got = by_title(jetpack)
    assert {title: task.status for title, task in got.items() if task.claimable} == {
        **dict.fromkeys(["first", "q", "the other q\ufffd", "down"], "ready"),
        **dict.fromkeys(["e.1", "kid", "p"], "blocked"),
        **{"done": "completed", "later": "pending", "odd": "pending", "stuck": "needs_human"},
    }
    assert got["e.1"].parent_id == got["kid"].parent_id == got["e"].id
    assert (got["e.1"].priority, got["e.1"].estimated_minutes, got["done"].result) == ("critical", 20, "shipped")
    assert all(part in got["e.1"].description for part in ("the design", "x: hello"))
    assert (got["first"].created_at.hour, jetpack.peek("ada").title) == (21, "first")
    lost = [message.split(":")[0] for _, message in imported.warnings if "had to go" in message]
    assert lost == ["e", "kid", "first", "q", "q", "up"]


def test_values_that_a_script_has_respelt_mean_the_same():
    rows = [{"id": "a", "title": "a", "status": "OPEN", "priority": 1.0}, {"id": "b", "title": "b", "priority": "n/a"}]
    rows[1] |= {"estimated_minutes": "45", "dependencies": [{"depends_on_id": "a", "type": "Blocks"}]}
    with Service.open(":memory:") as jetpack:
        *_, (_, a, b), warnings = import_text(jetpack, json.dumps(rows), dry_run=True)
    assert (a.status, a.priority, b.priority) == ("ready", "high", "medium")
    assert (b.estimated_minutes, b.dependencies) == (45, [a.id])
    assert warnings == [(2, "b: its priority, n/a, is not from 0 to 4, so it is medium")]


def test_importing_again_adds_only_what_is_new(jetpack):
    import_text(jetpack, "\n".join(BEADS), dry_run=False)
    before = jetpack.list()
    assert import_text(jetpack, "\n".join(BEADS), dry_run=False)[1:3] == (0, 13)
    assert jetpack.list() == before
    more = [
        issue("new", ("parent-child", "p"), ("blocks", "first")),
        issue("loop", ("parent-child", "q"), ("blocks", "p")),
    ]
    assert import_text(jetpack, "\n".join(BEADS + more), dry_run=False)[1:3] == (2, 13)
    got = by_title(jetpack)
    assert (got["new"].parent_id, got["new"].dependencies, got["loop"].dependencies) == (
        got["p"].id,
        [got["first"].id],
        [],
    )


def task(id, title, *dependencies, **fields):
    return {"id": id, "title": title, "dependencies": list(dependencies), **fields}


def test_every_tag_of_task_master_becomes_a_plan(jetpack):
    subtasks = [task(1, "s1", status="done"), task(2, "s2", 1, "3.1"), task(42.42, "twin"), task(42.42, "twin too")]
    document = {
        "master": {
            "tasks": [
                task(1, "one", status="done", priority="high", subtasks=subtasks, details="how", testStrategy="check"),
                task("2", "two", 1, 99, 4),
                task(3, "three", subtasks=[task(1, "t1", status="in-progress")]),
                task(4, "four", "2"),
                task(5, "cancelled", status="cancelled"),
                task(6, "orphaned", 5),
            ]
        },
        "feature": {"tasks": [task(1, "other one", status="deferred"), task(2, "other two", 1)], "metadata": {}},
    }
    imported = import_text(jetpack, json.dumps(document, indent=2), dry_run=False)
    got = by_title(jetpack)
    assert (imported.added, got["master"].id, got["feature"].id) == (13, "bd-0001", "bd-0002")
    assert (got["s2"].dependencies, got["s2"].priority) == ([got["s1"].id, got["t1"].id], "high")
    assert (got["one"].status, "how" in got["one"].description, "check" in got["one"].description) == (
        "pending",
        True,
        True,
    )
    assert (got["other two"].dependencies, got["other one"].status) == ([got["other one"].id], "pending")
    assert (got["cancelled"].status, got["orphaned"].status) == ("dropped", "needs_human")
    assert sum("had to go" in message for _, message in imported.warnings) == 2
    assert import_text(jetpack, json.dumps(document), dry_run=False).added == 0
    assert import_text(jetpack, json.dumps({"tasks": [task(1, "legacy")]}), dry_run=False).added == 1


def test_task_master_values_that_cannot_be_kept_are_reported(jetpack):
    def warnings(*tasks):
        return [message for _, message in import_text(jetpack, json.dumps({"tasks": tasks}), dry_run=False).warnings]

    assert warnings(task(1, "one", status="wip", priority="urgent"), task(2, "two")) == [
        "master:1: its priority, urgent, is not known, so it is medium",
        "master:1: its status, wip, is not known, so it goes to the inbox",
    ]
    assert warnings(task(1, "one"), task(2, "retitled"), task(3, "new")) == [
        "master:2: bd-0001.2 had this id, and may be the same task. If so, drop one of the two"
    ]


def test_the_preview_of_an_import_is_refused_where_the_import_is(jetpack):
    import_text(jetpack, issue("a"), dry_run=False)
    jetpack.next("ada")
    for dry_run in (True, False):
        with pytest.raises(Held):
            import_text(jetpack, f"{issue('a')}\n{issue('a.1')}", dry_run=dry_run)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "nothing in it"),
        (issue("a") + "\n<<<<<<< HEAD\n", "line 2 is not JSON"),
        ('{\n "tasks": [\n  {"id": 1,\n', "line 4 is not JSON"),
        ("[1]", "not a JSON object"),
        ('{"name": "package"}', "not a beads issue"),
        ('{"tasks": [3]}', "not a task"),
        ("[" * 100_000, "not JSON"),
    ],
    ids=range(7),
)
def test_a_bad_import_names_its_line_and_writes_nothing(cli, tmp_path, text, message):
    (tmp_path / "data.json").write_text(text)
    assert message in cli("import", "data.json", code=1).err
    assert not (tmp_path / ".jetpack").exists()


def test_subtasks_that_are_nested_too_deep_are_kept_with_a_warning(jetpack):
    task = {"id": 1, "title": "innermost", "status": "pending"}
    for _ in range(40):
        task = {"id": 1, "title": "outer", "status": "pending", "subtasks": [task]}
    imported = import_text(jetpack, json.dumps({"tasks": [task]}), dry_run=False)
    assert (imported.added, ["too deep" in message for _, message in imported.warnings]) == (41, [True])


def test_no_field_is_dropped_in_silence_and_what_beads_holds_back_is_not_offered(cli, tmp_path):
    held_back = [{"pinned": True}, {"is_template": True}, {"issue_type": "molecule"}, {"issue_type": "merge-request"}]
    rows = [{"external_ref": "gh-9", "due_at": "2031-01-01", "pinned": False, "newer": {"a": ["b"]}}, *held_back]
    lines = (json.dumps({"id": f"x-{number}", "title": "task", **row}) for number, row in enumerate(rows))
    (tmp_path / "issues.jsonl").write_text("\n".join(lines))
    task = {
        "id": 1,
        "title": "t",
        "acceptanceCriteria": "fast",
        "relevantFiles": [{"path": "a.py"}],
        "metadata": {"k": 7},
    }
    (tmp_path / "tasks.json").write_text(json.dumps({"tasks": [task]}))
    assert cli("import", "issues.jsonl").err.count("does not offer it as work") == len(held_back)
    cli("import", "tasks.json")
    beads, taskmaster = (task["description"] for task in cli("list", "--status", "ready", "--json").json)
    assert all(part in beads for part in ("gh-9", "2031-01-01", "newer: a: b"))
    assert all(part in taskmaster for part in ("fast", "a.py", "k: 7"))


def test_a_value_that_cannot_be_used_stays_in_the_description(cli, tmp_path):
    edge = {"depends_on_id": "a", "type": "waits-for", "metadata": '{"gate": "any-children"}'}
    rows = [
        {"id": "a", "estimated_minutes": "two hours", "defer_until": "next week", "close_reason": "too early"},
        {"id": "b", "estimated_minutes": 45, "defer_until": "0001-01-01T00:00:00Z", "dependencies": [edge]},
    ]
    (tmp_path / "issues.jsonl").write_text("\n".join(json.dumps({"title": "task", **row}) for row in rows))
    assert cli("import", "issues.jsonl").err.count("its defer_until is not a time") == 1
    first, second = (cli("show", id, "--json").json for id in ("1.1", "1.2"))
    assert (first["status"], second["status"]) == ("pending", "blocked")
    assert all(part in first["description"] for part in ("two hours", "next week", "too early"))
    assert [part in second["description"] for part in ("any-children", "45", "0001")] == [True, False, False]

    tags = {"api": {"tasks": [{"title": "t"}], "metadata": {"description": "The REST API"}}, "odd": {"tasks": "none"}}
    (tmp_path / "tasks.json").write_text(json.dumps(tags))
    assert "odd has no list of tasks" in cli("import", "tasks.json").err
    assert "The REST API" in cli("show", "2", "--json").json["description"]
