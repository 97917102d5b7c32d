from datetime import timedelta

from datalayer import Project


def test_a_brief_has_the_task_its_failures_results_path_and_context_in_that_order(jetpack, load):
    context = {field: f"the {field} text" for field in Project._fields[1:]}
    jetpack.data.organisations.update("default", "the account text")
    jetpack.data.projects.add("shop", **context)
    load(
        """
        # Storage
        - Make the table
        # Login [after: Storage]
        Why we need a login.
        - Hash passwords [priority: high]
        - Write the endpoint [after: Hash passwords]
          Use the table.
        """,
        project="shop",
    )
    claim = jetpack.next("ada")
    claim = jetpack.complete_and_next(jetpack.complete_and_next(claim, "the table's result"), "the hash's result")
    jetpack.fail(claim, "the first failure", timedelta(0))
    brief = jetpack.next("ada").brief
    parts = ["Write the endpoint", "Use the table.", "the first failure", "the hash's result", "the table's result"]
    places = [brief.index(part) for part in (*parts, "Why we need a login.", "the account text", *context.values())]
    assert places == sorted(places)


def test_a_brief_is_bounded_whatever_goes_into_it(jetpack, tasks):
    long = "x" * 200_000
    jetpack.data.projects.add("shop", stack=long, persona="short and whole")
    needs = [tasks.update(tasks.create("t" * 2000).id, status="completed", result=long).id for _ in range(25)]
    parent = tasks.create("parent", description=long, project="shop", max_attempts=None)
    tasks.create("task", description=f"the start {long} the end", parent_id=parent.id, dependencies=needs)
    for _ in range(40):
        jetpack.note(parent.id, "n" * 8000)
    for _ in range(8):
        jetpack.fail(jetpack.next("ada"), long, timedelta(0))
    brief = jetpack.next("ada").brief
    assert len(brief) < 100_000
    assert all(part in brief for part in ("short and whole", "the start", "the end", "There are more"))


def test_a_brief_names_its_place_in_the_file_and_its_siblings(jetpack, load):
    ids = load(
        "# Plan\n- [x] T001 Before\n- [ ] T002 Own\n  More.\n" + "".join(f"- [ ] T1{n:02} After\n" for n in range(30))
    )
    brief = jetpack.brief(ids["Own"])
    assert "plan.md, lines 3-4, where this task is T002" in brief
    assert (brief.count("Before"), brief.count("After"), "jetpack tree bd-0001.1" in brief) == (1, 10, True)
    assert "Before (done)" in jetpack.brief("1.1.3")


def test_an_added_task_gets_the_goal_and_the_opening_rules_and_nothing_twice(jetpack, tasks, load):
    ids = load("---\ngoal: Sell more\n---\n# Shop\n\nUse no library.\n\n## Part [check: make all]\n- [ ] First\n")
    added = tasks.create("Added", parent_id="1", check="test `id -u` = 0")
    jetpack.ask(jetpack.claim(added.id, "ada"), "Which colour?")
    tasks.retry(added.id, "Mauve")
    for task in (added.id, ids["First"]):
        brief = jetpack.brief(task)
        assert [brief.count(it) for it in ("Shop", "Sell more", "Use no library.", "Which colour?", "Mauve")] == [1] * 5
    assert "`make all`" in brief
    assert "`` test `id -u` = 0 ``" in jetpack.brief(added.id)


def test_a_plans_own_ids_name_what_a_task_waits_for(cli, tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.md").write_text(f"# {name}\n- [ ] T001 Set {name} [id: set]\n- [ ] T002 B [id: {name}]\n")
        cli("load", tmp_path / f"{name}.md")

    def awaited(*options):
        return cli("add", "More", *options, "--json").json["dependencies"]

    assert awaited("--after", "Set", "--after", "t002", "--parent", "2") == ["bd-0002.1.1", "bd-0002.1.2"]
    assert awaited("--after", "one,2.1.1") == ["bd-0001.1.2", "bd-0002.1.1"]
    assert "bd-0001.1.1 and bd-0002.1.1" in cli("add", "More", "--after", "set", code=1).err
    assert cli("add", "More", "--after", "two", "--parent", "1", code=None).code == cli("show", "9", code=None).code


def test_the_planner_is_told_the_check_and_a_long_goal_reaches_the_brief_whole(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jetpack.toml").write_text('[run]\nverify = "make check"\n')
    goal = "Renew: " + "a loan, " * 50 + "and the end"
    request = cli("plan", "--goal", goal, "--print-request").out
    assert "The project's check is `make check`" in request
    front_matter = request.partition("```markdown\n")[2].partition("# Name")[0]
    (tmp_path / "plan.md").write_text(f"{front_matter}# Loans\n- [ ] Renew\n")
    cli("load", "plan.md")
    assert cli("next", "--agent", "ada").out.count(goal) == 1


def test_a_failure_that_repeats_is_quoted_once(jetpack, tasks):
    tasks.create("Flops")
    for _ in range(2):
        jetpack.fail(jetpack.next("ada"), "the long output", timedelta(0))
    brief = jetpack.next("ada").brief
    assert (brief.count("the long output"), brief.count("**Failed:**")) == (1, 2)
