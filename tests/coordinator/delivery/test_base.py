"""Work follows its base."""

import pytest

RESOLVE = "sed -i '/^[<=>]/d' shared.txt"


@pytest.fixture
def origin(project):
    """Gives a function by which a colleague pushes what a script does."""
    project.sh("git clone -q --bare . $OUT/origin; git remote add origin $OUT/origin; git push -qu origin main")
    project.sh("git clone -q $OUT/origin $OUT/theirs")
    steps = "git pull -q; {}; git add -A; git commit -qm Theirs; git push -q; git rev-parse HEAD"
    return lambda script: project.sh(steps.format(script), project.out / "theirs")


def plan(project, name, *titles):
    (project.out / name).write_text(f"# {name}\n" + "".join(f"- {title}\n" for title in titles))
    project.jetpack.load(project.out / name)


def subjects(project, within):
    return project.git("log", "--reverse", "--format=%s", within).splitlines()


def test_an_agent_resolves_a_conflict_first_and_answers_only_for_its_own_edits(project, origin, land, cli):
    plan(project, "shop", "Cart")
    land("echo agent >> shared.txt")
    start = project.git("rev-parse", "main")
    theirs = origin("echo colleague >> shared.txt; echo A=1 > .env")
    project.tasks.create("Prices", parent_id="1")
    land(f"if grep -q '^<<<' shared.txt; then {RESOLVE}; else echo later >> shared.txt; fi", "-n 2")
    assert project.git("rev-parse", "jetpack/work^^2", "main") == f"{theirs}\n{start}"
    assert [it["path"] for it in cli("diff", "1.3", "--json").json["files"]] == ["shared.txt"]
    cli("deliver")
    assert (subjects(project, f"{theirs}..jetpack/shop"), ".env" in project.files("jetpack/shop")) == (
        ["Cart", "Prices"],
        True,
    )
    assert project.git("show", "jetpack/shop^:shared.txt").split() == ["begun", "agent", "colleague"]
    assert project.git("diff", "jetpack/work", "jetpack/shop") == ""


@pytest.mark.long
def test_a_check_that_now_fails_is_one_task_whose_mending_is_delivered(project, origin, land, cli):
    plan(project, "shop", "Cart")
    check = "! test -e reader || sh reader"
    land("echo 'cat shared.txt' > reader", verify=check)
    origin("git mv shared.txt moved.txt")
    for _ in range(2):
        assert "bd-0001.2 asks an agent" in cli("deliver", code=1).err
    assert "No such file" in project.tasks.get("1.2").description
    land("echo 'cat moved.txt' > reader", verify=check)
    cli("deliver")
    assert subjects(project, "origin/main..jetpack/shop") == ["Cart", "Adapt the work to origin/main"]
    assert project.git("show", "jetpack/shop:reader") == "cat moved.txt"


@pytest.mark.long
def test_markers_do_not_land_and_a_merge_by_hand_ends_the_task(project, land, cli):
    plan(project, "shop", "Cart")
    land("echo agent >> shared.txt")
    project.commit({"shared.txt": "begun\nuser\n"})
    before = project.git("rev-parse", "jetpack/work")
    land("echo more >> shared.txt", "--attempts 2 --keep-work", code=5)
    assert (project.git("rev-parse", "jetpack/work"), "conflict markers" in project.tasks.get("1.2").note) == (
        before,
        True,
    )
    project.sh("git switch -q jetpack/work; git merge main || echo both > shared.txt; git commit -qam Merged")
    cli("deliver")
    assert (project.git("show", "jetpack/shop:shared.txt"), project.tasks.get("1.2").status) == ("both", "dropped")


@pytest.mark.long
@pytest.mark.parametrize("job", ["git rm -q shared.txt", "true"])
def test_a_conflict_with_no_markers_is_merged_though_nothing_is_added(project, land, cli, job):
    plan(project, "shop", "Cart")
    land("echo agent >> shared.txt; touch cart")
    project.sh("git rm -q shared.txt; git commit -qm Gone")
    land(job, code=None)
    if job == "true":
        project.jetpack.approve("1.2")
        land("false")
    assert project.git("rev-parse", "jetpack/work^2") == project.git("rev-parse", "main")
    assert ("shared.txt" in project.files(cli("deliver", "--json").json["branch"])) == (job == "true")


@pytest.mark.long
def test_a_revert_by_hand_is_delivered_also_for_a_named_plan(project, land, cli):
    project.commit({"plan.md": "# Shop\n- [ ] Cart\n- [ ] Prices\n"})
    project.jetpack.load(project.repo / "plan.md")
    land("touch file$T")
    project.sh("git switch -q jetpack/work; git revert --no-edit HEAD; git switch -q main")
    assert "reverted by hand: bd-0001.1.2" in cli("deliver", "1").err
    assert project.files("jetpack/shop") == ["file1", "plan.md", "shared.txt"]
    assert project.git("show", "jetpack/shop:plan.md") == "# Shop\n- [x] Cart\n- [ ] Prices"


@pytest.mark.long
def test_offline_it_says_so_and_goes_on(project, origin, land, cli):
    plan(project, "shop", "Cart")
    (project.out / "origin").rename(project.out / "away")
    assert "origin cannot be reached" in land("touch cart")
    assert "origin cannot be reached" in cli("deliver").err
    assert "cart" in project.files("jetpack/shop")


@pytest.mark.long
def test_a_plan_keeps_its_base_and_another_base_gets_a_branch_of_its_own(project, land, cli):
    project.git("branch", "release")
    project.commit({"new": ""})
    plan(project, "shop", "Cart")
    land("touch cart")
    plan(project, "fix", "Patch")
    assert "no branch 'relase'" in land("true", "--base relase", code=1)
    land("touch patch", "--base release")
    project.git("switch", "-qc", "elsewhere")
    project.commit({"unrelated": ""})
    project.tasks.create("Prices", parent_id="1")
    assert "stays main" in land("true", "--base release", code=1)
    land("touch prices")
    made = [cli("deliver", id, "--json").json for id in "12"]
    assert [(it["base"], project.files(it["branch"])) for it in made] == [
        ("main", ["cart", "new", "prices", "shared.txt"]),
        ("release", ["patch", "shared.txt"]),
    ]


@pytest.mark.long
@pytest.mark.parametrize("undo", ["git reset -q --hard HEAD^", "git rm -q private; git commit -q --amend -m Other"])
def test_a_commit_that_the_user_took_back_is_not_delivered(project, land, cli, undo):
    project.commit({"private": "", "other": ""})
    plan(project, "shop", "Cart")
    land("touch cart")
    project.sh(undo)
    cli("deliver")
    assert project.git("log", "--format=", "--name-only", "main..jetpack/shop") == "cart"


@pytest.mark.long
def test_a_base_that_has_parted_from_its_upstream_comes_in_with_it(project, origin, land, cli):
    plan(project, "shop", "Cart")
    land("touch cart")
    origin("touch theirs")
    mine = project.commit({"mine": ""})
    cli("deliver")
    assert (project.files("jetpack/shop"), project.git("rev-parse", "main")) == (
        ["cart", "mine", "shared.txt", "theirs"],
        mine,
    )


@pytest.mark.long
def test_work_that_is_left_out_stays_out_when_the_base_renames_its_file(project, land, cli):
    project.commit({"shared.txt": "".join(f"{number}\n" for number in range(20))})
    plan(project, "shop", "Cart", "Prices")
    land('[ $T = 1 ] && echo rejected >> shared.txt || sed -i "1s/.*/wanted/" shared.txt')
    project.sh("git mv shared.txt moved.txt; git commit -qm Move")
    project.jetpack.reject("1.1.1", "No")
    cli("deliver")
    text = project.git("show", "jetpack/shop:moved.txt")
    assert ("wanted" in text, "rejected" in text) == (True, False)


@pytest.mark.long
def test_a_squash_that_the_rest_conflicts_with_is_not_delivered_again(project, land, cli):
    plan(project, "shop", "Cart")
    land("touch cart")
    cli("deliver")
    plan(project, "next", "Prices")
    land("echo agent >> shared.txt")
    project.sh("git merge -q --squash jetpack/shop; git commit -qm Squashed; git rm -q cart")
    project.commit({"shared.txt": "begun\nuser\n"})
    land(RESOLVE)
    cli("deliver")
    assert (subjects(project, "main..jetpack/next"), project.files("jetpack/next")) == (["Prices"], ["shared.txt"])
