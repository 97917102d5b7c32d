import io
import random
import subprocess

import pytest

from coordinator import Coordinator
from coordinator.render.json import load_json
from datalayer import Invalid, Refused
from planloader import PlanError

PLAN = """\
# Shop
## Basket
- Add an item
- Remove an item
## Checkout [after: Basket]
- Take payment
- Send a receipt [after: Take payment]
"""


def changes(load):
    return tuple(load.report.changes.values())


def warnings(load):
    return " ".join(warning.message for warning in load.report.warnings)


def test_an_unchanged_file_changes_nothing(jetpack, load):
    ids = load(PLAN)
    before = list(jetpack.data.export())
    assert load("\ufeff" + PLAN.replace("\n", "\r\n")) == ids
    assert (changes(load), list(jetpack.data.export())) == ((0, 0, 0, 4), before)


def test_inserting_reordering_moving_and_renaming_a_group_keep_ids_results_and_claims(jetpack, tasks, load):
    ids = load(PLAN)
    jetpack.complete(jetpack.next("ada"), "added")
    held = jetpack.next("ada")
    after = load("""
        # Shop
        ## Paying
        - Send a receipt [after: Take payment]
        - Brand new
        - Take payment
        - Remove an item
        ## Basket
        - Add an item
    """)
    assert after == {title.replace("Checkout", "Paying"): id for title, id in ids.items()} | {
        "Brand new": "bd-0001.1.2.3"
    }
    assert changes(load) == (1, 1, 0, 3)
    assert [task.title for task in load.report.tasks][1:4] == ["Paying", "Send a receipt", "Brand new"]
    assert (tasks.get(ids["Add an item"]).result, tasks.get(ids["Add an item"]).line) == ("added", 9)
    assert jetpack.complete(held, "removed").parent_id == ids["Checkout"]


def test_the_preview_of_a_reload_is_the_reload_and_writes_nothing(jetpack, load):
    load(PLAN)
    before = jetpack.list()
    edited = PLAN.replace("- Remove an item", "- Empty it [priority: high]")
    load(edited, dry_run=True)
    preview = load.report
    assert jetpack.list() == before
    load(edited)
    assert [(t.id, t.title, t.status) for t in preview.tasks] == [(t.id, t.title, t.status) for t in load.report.tasks]
    assert preview.changes == load.report.changes == {"added": 1, "updated": 0, "removed": 1, "unchanged": 3}


def test_an_id_survives_a_new_title_and_a_number_does_not(tasks, load):
    ids = load("## Phase 1: Work\n- [ ] T001 First\n- [ ] T002 Second [id: two]\n")
    for title in ("First", "Second"):
        tasks.update(ids[title], status="completed")
    after = load("## Phase 1: Work\n- [ ] T001 Something else\n- [ ] T002 Reworded [id: two]\n")
    assert (after["Reworded"], tasks.get(after["Reworded"]).status) == (ids["Second"], "completed")
    assert tasks.get(after["Something else"]).status == "ready"


def test_renumbering_does_not_confuse_tasks_of_one_title(tasks, load):
    def plan(*titles):
        return "".join(f"- [ ] T{number:03d} {title}\n" for number, title in enumerate(titles, start=1))

    load(plan("Build", "Run tests", "Ship", "Run tests"))
    first, second = (task.id for task in load.report.tasks if task.title == "Run tests")
    load(plan("Plan", "Design", "Build", "Run tests", "Ship", "Run tests"))
    assert [task.id for task in load.report.tasks if task.title == "Run tests"] == [first, second]
    load(plan("Plan", "Run tests", "Design", "Build", "Run tests", "Ship", "Run tests"))
    assert [task.id for task in load.report.tasks if task.title == "Run tests"][1:] == [first, second]


def test_a_new_groups_task_does_not_inherit_a_deleted_groups_completion(tasks, load):
    ids = load("# Keep\n- Write tests\n# Old\n- Old work\n- Write tests\n")
    tasks.update(ids["Write tests"], status="completed")
    after = load("# Keep\n- Write tests\n# New\n- New work\n- Write tests\n")
    assert tasks.get(after["New"] + ".2").status == "ready"


def test_a_removed_task_is_dropped_unless_held_or_completed(jetpack, tasks, load):
    ids = load("- done\n- held\n- open\n- stays [after: open]\n")
    jetpack.complete(jetpack.claim(ids["done"], "ada"), "result")
    claim = jetpack.claim(ids["held"], "ada")
    load("- stays\n")
    assert [tasks.get(id).status for id in ids.values()] == ["completed", "claimed", "dropped", "ready"]
    assert (changes(load), ids["done"] in warnings(load), ids["held"] in warnings(load)) == ((0, 1, 1, 0), True, True)
    assert [event.kind for event in jetpack.data.events.list(ids["open"])] == ["created", "dropped"]
    jetpack.release(claim)
    assert load("- stays\n- open\n- done\n") == {title: ids[title] for title in ("stays", "open", "done")}
    assert [tasks.get(id).status for id in ids.values()] == ["completed", "dropped", "ready", "ready"]


def test_a_held_task_gains_its_children_only_once_it_is_free(jetpack, tasks, load):
    ids = load("- [ ] big\n- [ ] later\n")
    claim = jetpack.claim(ids["big"], "ada")
    edited = "- [ ] big\n  - [ ] part\n- [ ] later [after: part]\n"
    assert load(edited) == ids
    assert (ids["big"] in warnings(load), tasks.get(ids["later"]).dependencies) == (True, [ids["big"]])
    jetpack.release(claim)
    part = load(edited)["part"]
    assert (jetpack.next("ada").task.id, tasks.get(ids["later"]).dependencies) == (part, [part])


def test_a_group_that_loses_its_children_is_work_again(jetpack, load):
    load("- [ ] big\n  - [ ] part\n")
    load("- [ ] big\n")
    assert [task.title for task in jetpack.list("ready")] == ["big"]


def test_a_new_tick_completes_and_an_untick_undoes_nothing(jetpack, tasks, load):
    ids = load("- [ ] a\n- [ ] b [after: a]\n")
    load("- [x] a\n- [ ] b [after: a]\n")
    assert ([tasks.get(id).status for id in ids.values()], changes(load)) == (["completed", "ready"], (0, 1, 0, 1))
    tasks.retry(ids["a"])
    load("- [x] a\n- [ ] b [after: a]\n")
    jetpack.complete(jetpack.next("ada"), "properly")
    load("- [ ] a\n- [ ] b [after: a]\n")
    assert (tasks.get(ids["a"]).result, changes(load)) == ("properly", (0, 0, 0, 2))


def test_other_fronts_edits_survive_unless_the_file_changed_that_field(jetpack, tasks, load):
    ids = load("# Group\n- a [estimate: 5m]\n- b\n- c\n", name="Mine")
    loose, extra = tasks.create("loose"), tasks.create("extra", parent_id=ids["Group"])
    tasks.update(ids["a"], title="retitled", priority="high", estimated_minutes=7, add_dependencies=[loose.id])
    tasks.drop(ids["c"])
    load("# Group\n- a [estimate: 9m] [after: b]\n- b\n- c [priority: low]\n")
    a = tasks.get(ids["a"])
    assert (a.title, a.priority, a.estimated_minutes, a.dependencies) == ("retitled", "high", 9, [ids["b"], loose.id])
    assert (tasks.get(extra.id).status, tasks.get(ids["c"]).status, load.report.plan.title) == (
        "ready",
        "dropped",
        "Mine",
    )


def test_dropping_many_or_going_back_needs_yes(jetpack, load):
    many = "".join(f"- task {letter}\n" for letter in "abcdefgh")
    load(many)
    with pytest.raises(Refused, match=r"drop 7 of the 8.*--yes"):
        load("- task a\n")
    assert len(jetpack.list("ready")) == 8
    load(many + "- new\n")
    with pytest.raises(Refused, match="earlier version"):
        load(many)
    load(many, dry_run=True)
    assert "--yes" in warnings(load)
    load(many, yes=True)
    assert changes(load) == (0, 0, 1, 8)


def test_a_reload_that_fails_leaves_everything_as_it_was(jetpack, tasks, load):
    ids = load("- a\n- b\n")
    tasks.update(ids["a"], add_dependencies=[ids["b"]])
    before = jetpack.list()
    with pytest.raises(Invalid, match="cycle"):
        load("- new\n- a\n- b [after: a]\n")
    with pytest.raises(PlanError):
        load("- a [after: nothing]\n")
    assert jetpack.list() == before


def test_a_reload_takes_no_more_round_trips_for_more_edits(sqld, tmp_path, monkeypatch):
    def trips(size):
        before = "".join(f"- [ ] a{n}\n- [ ] b{n} [after: a{n}]\n- [ ] c{n}\n" for n in range(size))
        after = "".join(f"- [x] a{n}\n- [ ] b{n} [priority: high] [files: f{n}]\n- [ ] d{n}\n" for n in range(size))
        with Coordinator.open(sqld.new_store()) as jetpack:
            jetpack.load(io.BytesIO(before.encode()))
            send, sent = jetpack._store.driver.send, []
            monkeypatch.setattr(jetpack._store.driver, "send", lambda statements: sent.append(1) or send(statements))
            jetpack.load(io.BytesIO(after.encode()), into="1", yes=True)
            assert jetpack.data.doctor() == []
        return len(sent)

    assert trips(50) == trips(2)


def test_reading_options_are_remembered(jetpack, load):
    load("1. first\n2. second\n", order="stated")
    load("1. first\n2. second\n3. third\n")
    assert len(jetpack.list("ready")) == 3
    load("1. first\n2. second\n3. third\n", order="implied")
    assert len(jetpack.list("ready")) == 1


def test_two_files_never_merge_unless_one_is_named_as_the_others_continuation(jetpack, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.md").write_text(PLAN)
    assert [jetpack.load(f"{name}.md").plan.id for name in "ab"] == ["bd-0001", "bd-0002"]
    with pytest.raises(Invalid, match="already the plan bd-0002"):
        jetpack.load("b.md", into="1")
    assert jetpack.load("c.md", into="1").reloaded
    assert jetpack.load(io.BytesIO((PLAN + "- more\n").encode()), into="1").changes["added"] == 1
    assert jetpack.load("c.md", yes=True).plan.id == "bd-0001"
    assert [jetpack.load(io.BytesIO(b"- piped")).plan.id for _ in range(2)] == ["bd-0003"] * 2


def git(*arguments):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True, capture_output=True
    )


def test_worktrees_share_a_store_and_a_plan_and_clones_do_not(tmp_path, monkeypatch):
    git("init", "main")
    (tmp_path / "main/docs").mkdir()
    (tmp_path / "main/docs/plan.md").write_text("- [ ] a\n")
    git("-C", "main", "add", "."), git("-C", "main", "commit", "-m", "plan")
    git("-C", "main", "worktree", "add", "../side"), git("clone", "main", "clone")

    def load_from(folder, path):
        monkeypatch.chdir(tmp_path / folder)
        with Coordinator.open() as jetpack:
            return jetpack.load(path).reloaded

    assert [load_from("side/docs", "plan.md"), load_from("main", "docs/plan.md")] == [False, True]
    assert not load_from("clone", "docs/plan.md")
    assert not (tmp_path / "side/.jetpack").exists()
    assert subprocess.run(["git", "status", "--porcelain"], capture_output=True).stdout == b""
    (tmp_path / "clone").rename(tmp_path / "moved")
    assert load_from("moved", "docs/plan.md")


def test_outside_git_a_plan_is_the_same_before_and_after_the_store_exists(cli, tmp_path, monkeypatch):
    (tmp_path / "project/docs").mkdir(parents=True)
    (tmp_path / "project/docs/plan.md").write_text("- [ ] a [files: x.py]\n")
    monkeypatch.chdir("project")
    assert [cli("load", "docs/plan.md", "--json").json["plan"]["id"] for _ in range(2)] == ["bd-0001"] * 2
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JETPACK_DB", "file:project/.jetpack/jetpack.db")
    cli("add", "on the same file", "--files", "x.py"), cli("next"), cli("next", code=3)
    cli("done", "1.1", "-r", "done"), cli("sync")
    assert (tmp_path / "project/docs/plan.md").read_text().startswith("- [x]")


def test_on_a_server_every_clone_has_the_same_plan(postgres, tmp_path):
    db = postgres.new_store()
    for clone, remote in (("one", "git@example.com:team/app.git"), ("two", "https://user:pw@example.com/team/app")):
        git("init", clone), git("-C", clone, "remote", "add", "origin", remote)
        (tmp_path / clone / "plan.md").write_text("- a\n")
    with Coordinator.open(db) as jetpack:
        assert [jetpack.load(f"{clone}/plan.md").reloaded for clone in ("one", "two")] == [False, True]
        assert jetpack.data.tasks.get("1").repository == "example.com/team/app"


class Author:
    """Edits a plan at random. Titles are unique, so each must keep its id whatever happens around it."""

    def __init__(self, rng):
        self.rng, self.count, self.groups, self.needs = rng, 0, [], {}
        for _ in range(3):
            self.add_group()

    def name(self, kind):
        self.count += 1
        return f"{kind}x{self.count}"

    def add_group(self):
        self.groups.append([self.name("group"), [self.name("job") for _ in range(self.rng.randint(1, 4))]])

    def edit(self):
        rng = self.rng
        group, other = rng.choice(self.groups), rng.choice(self.groups)
        task = rng.choice(group[1])
        match rng.randrange(8):
            case 0:
                self.add_group()
            case 1:
                group[1].insert(rng.randint(0, len(group[1])), self.name("job"))
            case 2:
                rng.shuffle(self.groups), rng.shuffle(group[1])
            case 3:
                group[0] = self.name("group")
            case 4 | 5 if sum(len(tasks) for _, tasks in self.groups) > 2:
                group[1].remove(task)
                other[1].extend([task] * (rng.random() < 0.6))
            case _:
                self.needs[rng.choice([task, group[0]])] = rng.choice([other[0], *other[1]])
        self.groups = [group for group in self.groups if group[1]]

    def text(self):
        lines, earlier = [], set()
        for number, (name, tasks) in enumerate(self.groups):
            for title in (name, *tasks):
                after = f" [after: {self.needs[title]}]" if self.needs.get(title) in earlier else ""
                lines.append(f"{'-' if title != name else '##' if number and len(name) % 2 else '#'} {title}{after}")
                earlier.update([title] * (title != name))
        return "\n".join(lines)


@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 8))])
def test_after_random_edits_no_result_or_claim_is_lost(jetpack, tasks, load, seed):
    rng = random.Random(seed)
    author, results, claims = Author(rng), {}, []
    ids = load(author.text())
    for _ in range(12):
        if claim := jetpack.next("ada"):
            claims.append(claim)
        if claims and rng.random() < 0.6:
            done = jetpack.complete(claims.pop(rng.randrange(len(claims))), f"result {len(results)}")
            results[done.id] = done.result
        for _ in range(rng.randint(1, 3)):
            author.edit()
        before, ids = ids, load(author.text(), into="1", yes=True)
        in_file = {task: group for group, members in author.groups for task in members}
        assert all(ids[title] == before.get(title, ids[title]) for title in in_file)
        assert all(tasks.get(tasks.get(ids[title]).parent_id).title == group for title, group in in_file.items())
        assert {task.title for task in jetpack.list(["ready", "blocked"], leaves_only=True)} <= in_file.keys()
        assert {id: tasks.get(id).result for id in results} == results
        assert all(jetpack.renew(claim).held for claim in claims)
        assert jetpack.data.doctor() == []
        assert all(tasks.get(id).rank == rank for id, rank in jetpack.graph().ranks().items())


def test_new_items_on_both_sides_of_an_old_one_each_get_their_own_age(load, jetpack):
    load("- old")
    load("## Group\n- old\n- new")
    assert [task.title for task in jetpack.list(leaves_only=True)] == ["old", "new"]


@pytest.mark.parametrize(("marker", "limit"), [("skills", 200), ("lane", 200), ("files", 500)])
def test_a_name_in_a_plan_has_the_limit_that_it_has_elsewhere(load, marker, limit):
    load(f"- a\n- b [{marker}: {'n' * limit}]")
    with pytest.raises(PlanError, match=f"line 2: .* limit of {limit} characters"):
        load(f"- a\n- b [{marker}: {'n' * (limit + 1)}]")


def test_a_renamed_file_that_was_loaded_as_new_is_pointed_out_and_can_be_put_right(jetpack, tasks, load, tmp_path):
    load(PLAN)
    renamed = (tmp_path / "plan.md").rename(tmp_path / "renamed.md")
    preview, duplicate = jetpack.load(renamed, dry_run=True), jetpack.load(renamed)
    assert preview.warnings == duplicate.warnings
    assert duplicate.warnings[0].message.endswith("--into bd-0001")
    tasks.drop(duplicate.plan.id)
    assert jetpack.load(renamed).warnings[0].message.endswith("jetpack retry bd-0002")
    assert jetpack.load(renamed, into="1").changes["unchanged"] == 4
    assert (jetpack.load(renamed).plan.id, [synced.plan_id for synced in jetpack.sync()]) == ("bd-0001", ["bd-0001"])


def test_a_tick_that_cannot_complete_a_split_task_says_so(jetpack, load):
    load("- [ ] a\n")
    jetpack.split(jetpack.next("ada"), "- part")
    load("- [x] a\n")
    assert warnings(load) == '"a" (bd-0001.1) is ticked, but has open subtasks'


@pytest.mark.parametrize("heading", ["Billing", "Login"])
def test_items_with_different_ids_are_never_the_same_item(jetpack, tasks, load, heading):
    old = load("# Login\n- [ ] Build it [id: l1]\n- [ ] Write tests [id: login-tests]\n")
    jetpack.complete(jetpack.claim(old["Write tests"], "ada"), "done")
    load(f"# {heading}\n- [ ] Build it [id: l1]\n- [ ] Write tests [id: billing-tests]\n")
    assert [task.title for task in tasks.list("ready")] == ["Build it", "Write tests"]


def test_an_id_may_be_added_or_taken_away(load):
    assert load("- a [id: x]\n- b\n") == load("- a\n- b [id: y]\n")


def test_an_unchanged_file_is_not_parsed_and_gives_the_same_report(jetpack, load, monkeypatch):
    text = "# P\n## Phase 1\n1. [ ] a [id: a]\n2. [ ] b\n## Phase 2\n- [ ] c [after: a] [priorty: high]\n"
    load(text + "\n")
    jetpack.complete(jetpack.next("ada"), "done")
    load(text)
    parsed = load.report
    monkeypatch.setattr("coordinator.plans.load.parse", lambda *_: pytest.fail("it was parsed"))
    load(text)
    assert parsed.edges
    assert parsed.warnings
    assert load_json(load.report, 2) == load_json(parsed, 2)


def test_an_unchanged_file_still_takes_new_options_and_what_was_left_for_later(jetpack, tasks, load):
    jetpack.data.projects.add("shop")
    load("- a\n- b\n")
    claim = jetpack.next("ada")
    load("- b\n")
    jetpack.release(claim)
    load("- b\n")
    assert tasks.get(claim.task.id).status == "dropped"
    load("- b\n", name="Named"), load("- b\n", project="shop")
    assert (load.report.plan.title, load.report.tasks[0].project) == ("Named", "shop")


def test_a_dependency_that_leaves_the_file_is_removed(tasks, load):
    ids = load("- a [id: a]\n- b [after: a]\n")
    load("- a [id: a]\n- b\n")
    task = tasks.get(ids["b"])
    assert (task.status, task.dependencies) == ("ready", [])
