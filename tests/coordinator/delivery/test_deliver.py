import pytest

from coordinator.git import commits

PLAN = "# Shop\n- [ ] Cart\n- [ ] Prices\n"
JOB = 'echo $JETPACK_TASK_ID >> "file$T"; echo "made file$T"'


def commit(project, files, message="By the user"):
    for name, text in files.items():
        (project.repo / name).write_text(text)
    project.git("add", "-A"), project.git("commit", "-qm", message)


def subjects(project, within):
    return project.git("log", "--reverse", "--format=%s", within).splitlines()


def load(project, text, name="plan.md"):
    commit(project, {name: text})
    project.jetpack.load(project.repo / name)


@pytest.fixture
def landed(project, land):
    load(project, PLAN)
    land(JOB, verify="! test -e poison")


def test_a_delivery_is_on_top_of_the_users_branch_ticked_and_leaves_their_checkout_alone(project, landed, cli):
    commit(project, {"mine": "x"})
    (project.repo / "shared.txt").write_text("uncommitted")
    before = project.git("status", "--porcelain", "--branch"), project.git("rev-parse", "HEAD")
    made = cli("deliver", "--json").json
    assert (made["branch"], made["title"], made["url"]) == ("jetpack/shop", "Shop", None)
    assert all(part in made["body"] for part in ("made file1", "Prices", "! test -e poison"))
    assert subjects(project, "main..jetpack/shop") == ["Cart", "Prices"]
    assert project.git("show", "jetpack/shop:plan.md", "jetpack/shop:mine") == PLAN.replace("[ ]", "[x]") + "x"
    assert (
        project.git("status", "--porcelain", "--branch"),
        project.git("rev-parse", "HEAD"),
    ) == before
    assert (cli("deliver", "--squash", "--json").json["branch"], subjects(project, "main..jetpack/shop")) == (
        "jetpack/shop",
        ["Shop"],
    )


@pytest.mark.parametrize(("name", "said"), [("file1", "in: file1"), ("poison", "fails it together with main")])
def test_a_conflict_or_a_failed_check_makes_no_branch_and_loses_nothing(project, landed, cli, name, said):
    commit(project, {name: "the user's"})
    before = project.git("for-each-ref")
    assert (said in cli("deliver", code=1).err, project.git("for-each-ref")) == (True, before)
    assert project.tasks.get("1.2").title == "Merge main into the work"


def test_a_delivery_that_fails_the_check_makes_no_branch(project, landed, cli):
    before = project.git("for-each-ref")
    assert "fails the check" in cli("deliver", "--verify", "! test -e file1", code=1).err
    assert project.git("for-each-ref") == before


def test_no_branch_of_the_users_is_overwritten(project, landed, cli):
    for name in ("main", "jetpack/work", "-x", "a..b", "@{-1}", "jetpack"):
        assert "--branch" in cli("deliver", f"--branch={name}", code=1).err
    cli("deliver")
    project.git("branch", "-f", "jetpack/shop", "jetpack/shop^")
    assert cli("deliver", "--json").json["branch"] == "jetpack/shop-2"
    project.git("worktree", "add", "-q", folder := project.out / "looking", "jetpack/shop-2")
    assert cli("deliver", "--json").json["branch"] == "jetpack/shop-3"
    project.git("worktree", "remove", folder)


@pytest.mark.parametrize("revert", [False, True])
def test_rejected_code_is_left_out_and_a_task_done_twice_is_one_commit(project, landed, land, cli, revert):
    project.jetpack.reject("1.1.1", "Again", revert=revert)
    assert "bd-0001.1.1" in cli("deliver", "--json").json["notes"][0]
    assert project.git("show", "jetpack/shop:plan.md").splitlines()[1:] == ["- [ ] Cart", "- [x] Prices"]
    assert {"file1", "file2"} & {*project.files("jetpack/shop")} == {"file2"}
    land('echo again >> "file$T"')
    cli("deliver")
    assert (
        len(subjects(project, "main..jetpack/shop")),
        project.git("diff", "jetpack/work", "jetpack/shop", "--", "file1"),
    ) == (2, "")
    assert cli("diff", "1.1.1", "--stat", "--json").json["files"] == [
        {"path": "file1", "added": 2 - revert, "removed": 0}
    ]


MERGES = {
    "merge": [["merge", "-q", "--no-ff", "--no-edit", "jetpack/shop"]],
    "rebase": [["cherry-pick", "main..jetpack/shop"]],
    "squash": [["merge", "-q", "--squash", "jetpack/shop"], ["commit", "-qm", "Its own words"]],
    "squash of the integration branch": [["merge", "-q", "--squash", "jetpack/work"], ["commit", "-qm", "All"]],
}


@pytest.mark.parametrize("way", MERGES)
def test_after_any_merge_the_next_run_starts_from_the_users_branch(project, landed, land, cli, way):
    cli("deliver")
    commit(project, {"before": "x"})
    for step in MERGES[way]:
        project.git(*step)
    commit(project, {"file1": "rewritten since\n"})
    assert "nothing on jetpack/work to deliver" in cli("deliver", code=1).err
    load(project, "# Second\n- Next\n", "second.md")
    assert land("cat file1 > seen") == ""
    assert (subjects(project, "main..jetpack/work"), project.git("show", "jetpack/work:seen")) == (
        ["Next"],
        "rewritten since",
    )
    project.git("reflog", "expire", "--expire=now", "--all"), project.git("gc", "-q", "--prune=now")
    assert "+bd-0001.1.1" in cli("diff", "1").out


def test_another_plans_work_stays_on_the_branch_when_one_plan_is_merged(project, land, cli):
    load(project, PLAN), load(project, "# Other\n- Elsewhere\n", "other.md")
    land("touch $JETPACK_TASK_ID", "-n 2")
    assert [file["path"] for file in cli("diff", "1", "--json").json["files"]] == ["bd-0001.1.1", "bd-0001.1.2"]
    cli("deliver", "1", "--squash")
    for step in MERGES["squash"]:
        project.git(*step)
    land("true")
    assert (subjects(project, "jetpack/work..main"), subjects(project, "main..jetpack/work")) == (
        [],
        ["Elsewhere"],
    )
    assert cli("deliver", "--json").json["title"] == "Other"


def test_quoted_text_cannot_pass_for_a_trailer():
    quoted = f"{commits.ATTEMPT}other"
    text = commits.message(quoted, quoted, [commits.TASK + "own", commits.JOB_COMMIT + quoted])
    assert (quoted in text, commits.TASK + "own" in text) == (False, True)


def test_diff_and_show_give_a_waiting_or_failed_change_as_text(project, land, cli):
    waits, fails, _ = project.add("waits", "fails", "unchanged", max_attempts=1)
    land(
        r"[ $T = 3 ] || { printf '\033[2J\377\n' > text$T; printf '\0' > binary$T; }; [ $T != 2 ]",
        "--review human",
        code=5,
    )
    assert ("+\\x1b[2J\ufffd" in cli("diff", waits).out, "binary" in cli("diff", fails, "--stat").out) == (True, True)
    assert cli("show", waits, "--json").json["changedFiles"] == ["binary1", "text1"]
    assert (cli("diff", "3").out, "no change" in cli("diff", "3").err) == ("", True)


def test_the_code_of_a_task_that_was_rejected_and_then_split_is_delivered(project, landed, land, cli):
    project.jetpack.reject("bd-0001.1.1", "More")
    project.tasks.create("The rest", parent_id="bd-0001.1.1")
    land("touch rest")
    assert {"file1", "rest"} <= set(project.files(cli("deliver", "--json").json["branch"]))


def test_a_task_whose_branch_was_deleted_is_named_and_not_ticked(project, landed, land, cli):
    project.git("branch", "-D", "jetpack/work")
    project.jetpack.reject("bd-0001.1.2", "Again")
    land("touch better")
    assert "your branch: bd-0001.1.1." in cli("deliver").err
    assert project.git("show", "jetpack/shop:plan.md") == "# Shop\n- [ ] Cart\n- [x] Prices"
