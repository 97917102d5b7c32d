"""A change remembers its branch, its check, its review, its rejection and its conflicts, from one run to the next."""

import json

import pytest

from coordinator.service.operations import Service
from datalayer import Refused
from tests.support import kills

JOB = 'echo $T >> "$OUT/jobs"; echo $T > file$T'
FOR_REVIEW = "--review human --no-base-check"
# The user lands something on the branch while the job runs.
OVERTAKE = '(cd "$JETPACK_CHECKOUT"; {}; git add -A; git commit -qm Theirs; git branch -f jetpack/work)'


def jobs(project):
    return project.written("jobs").split()


def flags(project, *plan):
    return sorted((flag.id[-1], flag.kind) for flag in project.jetpack.report(*plan).flags if flag.kind != "unproved")


class TestWhatItNeeds:
    @pytest.mark.parametrize("state", ["approved", "cut off"])
    def test_a_change_lands_only_on_its_own_branch(self, project, land, state):
        [id] = project.add("task")
        if state == "approved":
            land(JOB, f"--branch release {FOR_REVIEW}", code=5)
            project.jetpack.approve(id)
        else:
            kills.run_until_killed(project, kills.BEFORE_LANDING, ["--worktrees", "--branch", "release"], JOB, T="1")
        assert "waits for a run with --branch release" in land(JOB, code=5)
        land(JOB, "--branch release")
        assert (project.files(), project.files("release"), jobs(project)) == (
            ["shared.txt"], ["file1", "shared.txt"], ["1"],
        )  # fmt: skip

    def test_the_store_lets_a_change_land_only_on_its_branch_and_with_the_tree_that_passed(
        self, project, land, monkeypatch
    ):
        project.add("task")
        begin_landing = Service.begin_landing
        refusals = []

        def try_others_first(jetpack, claim, change, branch, tree):
            for other in (("release", tree), (branch, project.git("rev-parse", "main^{tree}"))):
                try:
                    begin_landing(jetpack, claim, change, *other)
                except Refused as refusal:
                    refusals.append(str(refusal).removeprefix(f"{change.name} "))
            return begin_landing(jetpack, claim, change, branch, tree)

        monkeypatch.setattr(Service, "begin_landing", try_others_first)
        land(JOB, "--no-base-check", verify="true")
        assert refusals == ["does not wait to land on release", "has not passed its check"]

    def test_a_revert_lands_only_on_the_branch_that_has_the_code(self, project, land):
        [id] = project.add("task")
        land(JOB, "--branch release")
        project.jetpack.reject(id, "No", revert=True)
        land(JOB, code=5)
        land(JOB, "--branch release --until 0s", code=5)
        assert (project.files("release"), jobs(project)) == (["shared.txt"], ["1"])

    def test_a_run_without_a_check_lands_only_what_has_passed_one_as_it_is(self, project, land, cli):
        first, second = project.add("first", "second")
        land(JOB, FOR_REVIEW, code=5, verify="true")
        project.jetpack.approve(first)
        land(JOB, code=5)
        project.jetpack.approve(second)
        assert "Run with --verify" in cli("run", "--worktrees", "--", "false", code=5).out
        assert (project.files(), project.tasks.get(second).attempts) == (["file1", "shared.txt"], 0)
        land(JOB, verify="test -e file1")
        assert ("file2" in project.files(), jobs(project)) == (True, ["1", "2"])

    @pytest.mark.parametrize(("later", "checks"), [("", 1), ("; true", 2)], ids=["the same check", "another"])
    def test_files_that_have_passed_a_check_are_not_put_to_it_again(self, project, land, later, checks):
        [id] = project.add("task")
        verify = 'echo ran >> "$OUT/checks"'
        land(JOB, FOR_REVIEW, code=5, verify=verify)
        project.jetpack.approve(id)
        land(JOB, "--no-base-check", verify=verify + later)
        assert len(project.written("checks").split()) == checks

    @pytest.mark.parametrize("who", ["human", "claude"])
    def test_a_change_that_was_to_be_reviewed_waits_for_a_person_in_a_run_with_no_reviewer(self, project, claude, who):
        [id] = project.add("task")
        claude("exit 1")
        kills.run_until_killed(project, kills.AFTER_STORING, ["--worktrees", "--review", who], JOB, T="1")
        project.run("--worktrees", JOB, code=5)
        assert (project.tasks.get(id).pending_change, project.files(), jobs(project)) == (
            "review",
            ["shared.txt"],
            ["1"],
        )

    def test_finished_work_lands_in_a_run_that_may_start_no_agent(self, project, land):
        project.add("task")
        kills.run_until_killed(project, kills.BEFORE_LANDING, ["--worktrees"], JOB, T="1")
        land("false", "--until 0s")
        assert "file1" in project.files()

    def test_finished_work_whose_branch_the_user_has_deleted_is_done_again(self, project, land):
        [id] = project.add("task", max_attempts=1)
        kills.run_until_killed(project, kills.BEFORE_LANDING, ["--worktrees"], JOB, T="1")
        project.git("branch", "-D", *project.attempt_branches())
        land("touch other")
        assert (project.files(), project.tasks.get(id).attempts) == (["other", "shared.txt"], 0)


class TestConflictsWithoutMarkers:
    @pytest.fixture(
        params=[
            (r"printf 'ours\0' > data", r"printf 'theirs\0' > data"),
            ("echo ours >> data", "rm data"),
            ("rm data", "echo theirs >> data"),
            ("echo ours > made", "mkdir made; touch made/theirs"),
        ],
        ids=["binary", "they deleted it", "we deleted it", "a file against a folder"],
    )
    def conflict(self, request, project):
        """A job's first attempt, which conflicts. Later ones go on with the next command."""
        project.commit({"data": "base\n"})
        ours, theirs = request.param
        return f'cat > "$OUT/brief"; if [ ! -e half ]; then touch half; {ours}; {OVERTAKE.format(theirs)}; exit; fi'

    def test_one_that_the_job_leaves_alone_goes_to_a_person_and_its_work_is_kept(self, project, land, conflict):
        [id] = project.add("task", max_attempts=1)
        land(conflict, "--keep-work", code=5)
        first, _ = project.attempt_branches()
        assert (first in project.written("brief"), "half" in project.files()) == (True, False)
        assert ("left one side's version" in project.tasks.get(id).note, flags(project)) == (
            True, [("1", "conflict_unresolved")],
        )  # fmt: skip
        waiting, earlier = json.loads(project.sh(f"jetpack diff {id} --json"))["parts"]
        assert (waiting["place"], earlier["commits"]) == ("waiting", [project.git("rev-parse", first)])
        project.jetpack.approve(id)
        land("false")
        assert ("half" in project.files(), project.attempt_branches()) == (True, [first])

    def test_it_is_remembered_over_an_attempt_that_fails_until_one_resolves_it(self, project, land, conflict):
        [id] = project.add("task")
        land(f'{conflict}; ! mkdir "$OUT/once"', "--keep-work", code=5)
        assert project.tasks.get(id).pending_change == "review"
        project.jetpack.reject(id, "Resolve it")
        land(f"{conflict}; rm -f made~*; echo both > data", "--keep-work")
        assert (project.git("show", "jetpack/work:data"), flags(project), project.attempt_branches()) == (
            "both",
            [],
            [],
        )


class TestRejectedWork:
    @pytest.mark.parametrize("keep", ["--keep-work", ""])
    @pytest.mark.parametrize("when", ["waiting", "landed", "reverted"])
    def test_it_goes_to_a_person_if_it_comes_back_unchanged_even_on_newer_code(self, project, land, when, keep):
        [id] = project.add("task")
        land(JOB, FOR_REVIEW if when == "waiting" else "", code=5 if when == "waiting" else 0)
        project.add("lands in between", lane="other")
        project.jetpack.reject(id, "No", revert=when == "reverted")
        land(JOB, "--lane other")
        land(JOB, keep, code=5)
        assert "has come back unchanged" in project.tasks.get(id).note
        assert ("file1" in project.files()) == (when == "landed")
        project.jetpack.approve(id)
        land("false")
        assert ("file1" in project.files(), flags(project)) == (True, [])

    def test_a_change_of_white_space_is_a_change(self, project, land):
        [id] = project.add("task")
        land(r"printf 'a\r\n' > file", FOR_REVIEW, code=5)
        project.jetpack.reject(id, "No CRLF")
        land(r"printf 'a\n' > file")

    def test_going_back_to_an_earlier_rejected_version_is_no_change(self, project, land):
        [id] = project.add("task")
        for text in ("first", "second"):
            land(f"echo {text} > file", f"--keep-work {FOR_REVIEW}", code=5)
            project.jetpack.reject(id, "No")
        land("echo first > file", "--keep-work", code=5)

    def test_a_rejected_answer_of_no_change_is_not_accepted_the_second_time(self, project, land):
        [id] = project.add("task")
        land("true")
        project.jetpack.reject(id, "It does need one")
        land("true", code=5)

    def test_an_agent_that_defends_it_is_heard_by_a_person_and_not_by_the_reviewer(self, project, claude):
        [id] = project.add("task")
        claude(r"""[ "$JETPACK_TOKEN" ] || finish '"result": "Bad\nVERDICT: REJECT"'
            echo work > file; jetpack done $T -r "It is right as it is"; finish""")
        project.run("--worktrees --preset claude --review claude", code=5)
        assert ("It is right as it is" in project.tasks.get(id).note, len(project.written("starts").split())) == (
            True,
            3,
        )


class TestWhatIsShown:
    @pytest.fixture
    def rejected(self, project, land):
        """Two plans have landed a task each, and that of the second is rejected."""
        for title in ("good", "bad"):
            project.add(title, parent_id=project.tasks.create("plan").id)
        land("touch $JETPACK_TASK_ID")
        project.jetpack.reject("2.1", "No")
        return "bd-0002.1"

    @pytest.mark.parametrize("arguments", [(), ("1",), ("--since", "0s")])
    @pytest.mark.parametrize("then", ["open", "dropped", "forced"])
    def test_rejected_code_is_named_wherever_a_merge_would_be_advised(self, cli, rejected, then, arguments):
        if then == "dropped":
            cli("drop", rejected)
        if then == "forced":
            cli("done", rejected, "--force", "-r", "As it is")
        shown = cli("report", *arguments).out
        assert (f"rejected code of {rejected}" in shown, "git merge" in shown) == (True, False)
        assert [it["id"] for it in cli("report", *arguments, "--json").json["rejected"]] == [rejected]

    @pytest.mark.parametrize("way", ["mended", "reverted", "reverted by hand", "its branch deleted"])
    def test_it_is_named_only_while_it_is_there(self, project, land, cli, rejected, way):
        assert flags(project, "2") == [("1", "rejected_code")]
        if way == "mended":
            land("echo better > $JETPACK_TASK_ID")
        elif way == "reverted":
            project.jetpack.reject(rejected, "No", revert=True)
            land("false", "--until 0s", code=5)
        elif way == "reverted by hand":
            project.sh("git checkout -q jetpack/work; git revert --no-edit HEAD; git checkout -q main")
        else:
            project.git("branch", "-D", "jetpack/work")
        assert (flags(project), "rejected" in cli("report").out) == ([], False)
        assert "On jetpack/work, with" not in cli("diff", "2").out

    def test_a_plans_diff_keeps_the_branch_apart_from_what_waits_and_what_failed(self, project, land, cli):
        plan = project.tasks.create("plan").id
        lands, waits, fails = project.add("lands", "waits", "fails", parent_id=plan, max_attempts=1)
        land(f"{JOB}; [ $T != 3 ]", FOR_REVIEW, code=5)
        project.jetpack.approve(lands)
        land("false", code=5)
        project.jetpack.approve(waits)
        shown = cli("diff", plan, "--json").json
        parts = [(part["place"], [file["path"] for file in part["files"]]) for part in shown["parts"]]
        assert parts == [("landed", ["file1"]), ("waiting", ["file2"]), ("not_landed", ["file3"])]
        assert [file["path"] for file in shown["files"]] == ["file1", "file2"]
        report = cli("report", "--json").json
        assert [[it["id"] for it in report[key]] for key in ("waiting", "notLanded")] == [[waits], [fails]]
        assert f"still waiting to land: {waits}" in cli("deliver").err
        project.git("branch", "-D", project.attempt_branches()[-1])
        assert (cli("report", "--json").json["notLanded"], cli("diff", fails).out) == ([], "")

    def test_a_running_task_has_no_diff(self, project, land):
        project.add("task")
        land('jetpack diff $T > "$OUT/diff"; touch file')
        assert (project.out / "diff").read_text() == ""

    def test_the_revert_of_merged_work_is_delivered_although_its_task_is_dropped(self, project, land, cli):
        [id] = project.add("task")
        land(JOB)
        project.git("merge", "-q", "jetpack/work")
        project.jetpack.reject(id, "No", revert=True)
        land("false", "--until 0s", code=5)
        cli("drop", id)
        assert project.files(cli("deliver", "--json").json["branch"]) == ["shared.txt"]


class TestFlags:
    @pytest.fixture(autouse=True)
    def with_tests(self, project):
        project.commit({"test_a.py": "def test_a(): ...\n", "gate.sh": "true\n"})

    def test_those_of_an_attempt_that_failed_go_with_its_work(self, project, land):
        project.add("task")
        land(
            'touch new; ! mkdir "$OUT/once" || { rm test_a.py; echo > gate.sh; touch .env; false; }',
            verify="sh gate.sh",
        )
        assert flags(project) == []

    def test_those_that_are_still_true_go_on_with_kept_work(self, project, land):
        project.add("task")
        first = "rm test_a.py; echo > gate.sh; touch .env; false"
        land(f"if [ -e test_a.py ]; then {first}; else echo true > gate.sh; fi", "--keep-work", verify="sh gate.sh")
        assert flags(project) == [("1", "left_out"), ("1", "tests_removed")]

    @pytest.mark.parametrize(
        ("rework", "left"), [("git checkout main -- test_a.py", []), ("touch other", [("1", "tests_removed")])]
    )
    def test_those_of_landed_code_outlast_its_rejection_until_it_is_mended(self, project, land, rework, left):
        [id] = project.add("task")
        land("rm test_a.py; touch new")
        project.jetpack.reject(id, "No")
        assert flags(project) == [("1", "rejected_code"), ("1", "tests_removed")]
        land(rework)
        assert flags(project) == left

    def test_work_is_built_on_rejected_work_until_that_is_done_again(self, project, land):
        [first] = project.add("first")
        project.add("second", dependencies=[first])
        land(JOB)
        project.jetpack.reject(first, "No")
        assert ("2", "built_on_rejected") in flags(project)
        land("touch better")
        assert flags(project) == []

    @pytest.mark.parametrize(("rework", "left"), [("echo new > file1", []), ("touch other", [("1", "not_reverted")])])
    def test_code_that_could_not_be_reverted_is_flagged_until_it_is_changed(self, project, land, rework, left):
        first, _ = project.add("first", "second")
        land("echo $T >> file1")
        project.jetpack.reject(first, "No", revert=True)
        land("false", "--until 0s", code=5)
        assert flags(project) == [("1", "not_reverted"), ("1", "rejected_code")]
        land(rework)
        assert flags(project) == left

    def test_no_change_goes_once_there_is_one(self, project, claude):
        [id] = project.add("task")
        claude("[ $N -le 2 ] || touch new; finish")
        project.run("--worktrees --preset claude", code=5)
        assert flags(project) == [("1", "no_change")]
        project.tasks.retry(id, "Do it")
        project.run("--worktrees --preset claude")
        assert flags(project) == []


def test_a_check_whose_script_is_about_one_task_covers_no_batch_and_no_revert(project, land):
    project.commit({"check.sh": '[ -z "$JETPACK_TASK_ID" ] || grep -q good "$JETPACK_TASK_ID"\n'})
    first, _, third = project.add(*["task"] * 3, max_attempts=1)
    job = 'if [ $T = 2 ]; then echo bad; else echo good; fi > "$JETPACK_TASK_ID"'
    assert "by itself" in land(job, "-n 3 --verify-jobs 1 --batch 8", code=5, verify="sh check.sh")
    project.jetpack.reject(first, "No", revert=True)
    land(job, "--until 0s", code=5, verify="sh check.sh")
    assert project.files() == [third, "check.sh", "shared.txt"]


def test_a_jobs_commit_runs_no_hook_of_the_repositorys(project, land):
    project.program("hook", 'touch "$OUT/hooked"')
    project.sh('mkdir -p .git/hooks; cp "$HOME/bin/hook" .git/hooks/pre-commit')
    project.add("task", max_attempts=1)
    land('touch new; git add new; git commit -qm New && ! test -e "$(git rev-parse --git-path hooks/pre-commit)"')
    assert not (project.out / "hooked").exists()


def test_a_plan_that_is_loaded_during_a_run_reaches_its_jobs(project, land):
    project.add("loads it")
    load = """cd "$JETPACK_CHECKOUT"; mkdir specs; touch specs/spec.md
        printf '# Plan\\n- Build it\\n' > specs/plan.md; jetpack load specs/plan.md"""
    land(f'if [ $JETPACK_TASK_ID = bd-0001 ]; then {load}; else echo $(ls specs) > "$OUT/seen"; fi')
    assert project.written("seen") == "plan.md spec.md"


def test_the_run_logs_its_decisions_as_lines_of_text(project, land):
    [id] = project.add("task", max_attempts=1)
    land(JOB, code=5, verify=r"printf 'no\033[2J\nway'; false")
    [log] = project.repo.glob(".jetpack/logs/run-*.log")
    lines = log.read_text().splitlines()
    assert all(line[:2] == "20" and line.isprintable() for line in lines)
    decisions = [line.split("  ", 2)[2] for line in lines if f"  {id}  " in line]
    assert ("starts from" in decisions[1], "ends as failed_like_base" in decisions[-1]) == (True, True)
    assert "ends as stuck" in lines[-1]
