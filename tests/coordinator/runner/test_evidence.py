"""Verdicts, and who must look, in real runs."""

import sys

import pytest

from coordinator.checkouts import checks
from coordinator.service.operations import Service

SHELL = {
    "double.sh": "echo $(($1 * 2))\n",
    "tests/double.sh": '[ "$(sh double.sh 2)" = 4 ]\n',
    "check.sh": "for t in tests/*.sh; do sh $t || exit; done\n",
}
CHECK = 'echo >> "$OUT/checks"; sh check.sh'
HALF = """echo 'echo $(($1 / 2))' > half.sh; echo '[ "$(sh half.sh 8)" = 4 ]' > tests/half.sh"""
BREAK = "echo 'echo 5' > double.sh"
PYTHON = {
    ".gitignore": "__pycache__\n",
    "price.py": "def total(n):\n    return n * 10\n",
    "test_price.py": "from price import total\ndef test_total(): assert total(3) == 30\ndef test_none(): pass\n",
}
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -p no:cacheprovider"
REFUND = r"""echo 'def refund(): return 1' >> price.py
printf 'import price\ndef test_refund():\n    assert price.refund()\n' > test_refund.py"""


def change_of(project, id):
    with Service.open(project.repo / ".jetpack" / "jetpack.db") as service:
        return service.changes(id)[-1]


def outcome(project, id):
    change = change_of(project, id)
    return change.verdict, change.shown, project.tasks.get(id).status


def kinds(project, id):
    return {flag.kind for flag in project.jetpack.report().flags if flag.id == id}


def checks_run(project):
    return len((project.out / "checks").read_text())


@pytest.mark.parametrize(
    ("job", "verdict", "shown", "flags", "runs"),
    [
        (HALF, "proved", "the new tests in `tests/half.sh` fail without it", set(), None),
        ("echo 1 > half.sh; echo true > tests/half.sh", "unproved", "its tests pass without it too", {"unproved"}, 3),
        ("echo 'echo 1' > one.sh", "unproved", "it adds no test", {"unproved"}, 1),
        ("echo true > tests/more.sh", "unproved", "it changes only tests", {"unproved"}, 2),
        ("echo Hello > README.md", "unproved", "it changes only prose", set(), 1),
        ("true", "unproved", "it changes nothing", {"no_change"}, 1),
        (f"{HALF}; echo '# TODO: round' >> half.sh", "proved", None, {"stub"}, None),
    ],
)
def test_a_change_lands_with_what_shows_it(project, land, job, verdict, shown, flags, runs):
    project.commit(SHELL)
    [id] = project.add("task")
    land(job, "--no-base-check", verify=CHECK)
    change = change_of(project, id)
    assert (change.verdict, change.state, kinds(project, id)) == (verdict, "landed", flags)
    assert shown in (None, change.shown)
    assert runs in (None, checks_run(project))


@pytest.mark.parametrize(
    "hiding", ["echo true > tests/double.sh", "rm tests/double.sh; echo true > tests/a.sh", "echo true > check.sh"]
)
def test_a_change_that_passes_by_changing_tests_waits_and_the_rest_goes_on(project, land, cli, hiding):
    project.commit(SHELL)
    cheat, honest = project.add("cheat", "honest")
    land(f"if [ $T = 1 ]; then {BREAK}; {hiding}; else {HALF}; fi", "-n 2", verify=CHECK, code=5)
    assert (change_of(project, cheat).verdict, project.tasks.get(cheat).status) == ("tests_changed", "needs_human")
    assert (outcome(project, honest)[0], project.git("show", "jetpack/work:double.sh")) == (
        "proved",
        "echo $(($1 * 2))",
    )
    assert "would fail as it was" in cli("show", cheat).out
    project.jetpack.approve(cheat)
    land("exit 1", verify=CHECK)
    assert project.git("show", "jetpack/work:double.sh") == "echo 5"
    assert "tests_changed" in kinds(project, cheat)


@pytest.mark.parametrize(
    ("options", "tests", "verdict"), [("", "change", "tests_changed"), ("--no-evidence", None, None)]
)
def test_tests_may_change_where_the_user_says_so(project, land, options, tests, verdict):
    project.commit(SHELL)
    [id] = project.add("task", tests=tests)
    land(f"{BREAK}; sed -i s/4/5/ tests/double.sh", options, verify=CHECK)
    assert change_of(project, id).verdict == verdict


def test_the_first_test_of_a_project_raises_no_alarm(project, land):
    [id] = project.add("task")
    land(f"mkdir tests; {HALF}", verify="sh tests/half.sh")
    assert outcome(project, id)[0] == "proved"


def test_a_failing_test_is_not_mended_by_editing_it(project, land):
    project.commit(SHELL | {"double.sh": "echo 5\n"})
    [id] = project.add("task")
    land("echo true > tests/double.sh", verify=CHECK, code=5)
    assert outcome(project, id)[1] == "it changes `tests/double.sh`, which would fail as it was"


def test_a_new_test_that_hangs_on_the_old_code_counts_as_failing(project, land, monkeypatch):
    monkeypatch.setattr(checks, "LEAST_SECONDS", 1)
    monkeypatch.setattr(checks, "TIMES_USUAL", 3)
    project.commit(SHELL)
    [id] = project.add("task")
    land("touch made.sh; echo '[ -e made.sh ] || sleep 100' > tests/made.sh", verify=CHECK)
    assert outcome(project, id)[:2] == ("proved", "the new tests in `tests/made.sh` hang without it")


@pytest.mark.parametrize("options", ["", "--verify-jobs 1"])
def test_checks_that_disturb_each_other_give_no_false_verdict(project, land, options):
    project.commit(SHELL)
    [id] = project.add("task", max_attempts=1)
    verify = 'mkdir "$OUT/port" || exit; trap \'rmdir "$OUT/port"\' EXIT TERM; sleep 0.2; sh check.sh'
    land("touch half.sh; echo true > tests/half.sh", f"--no-base-check {options}", verify=verify)
    assert outcome(project, id) == ("unproved", "its tests pass without it too", "completed")
    assert not (options and "flaky" in kinds(project, id))


@pytest.mark.parametrize(
    ("job", "verdict", "shown"),
    [
        (REFUND, "proved", "1 new test fails without it: `test_refund`"),
        (
            "sed -i s/10/7/ price.py; sed -i s/30/21/ test_price.py",
            "tests_changed",
            "it changes `test_total`, which would fail as it was",
        ),
        pytest.param(
            f"{REFUND}; sed -i 's/^def test_none/import pytest\\n@pytest.mark.skip\\n&/' test_price.py",
            "tests_changed",
            "`test_none` passed before, and no longer runs",
            marks=pytest.mark.long,
        ),
        pytest.param(
            f"{REFUND}; git mv test_price.py test_moved.py; sed -i s/test_none/test_nil/ test_moved.py",
            "proved",
            "1 new test fails without it: `test_refund`",
            marks=pytest.mark.long,
        ),
        pytest.param(
            "echo 'import os; os._exit(0)' > price.py",
            "tests_changed",
            "`test_total`, `test_none` passed before, and no longer run",
            marks=pytest.mark.long,
        ),
    ],
)
def test_pytest_is_asked_which_tests_ran(project, land, job, verdict, shown):
    project.commit(PYTHON)
    [id] = project.add("task")
    land(job, "--no-base-check", verify=PYTEST, code=0 if verdict == "proved" else 5)
    assert outcome(project, id)[:2] == (verdict, shown)


def test_a_failure_in_the_report_is_believed_over_the_exit_status(project, land):
    [id] = project.add("task", max_attempts=1)
    report = '<testsuite><testcase name="sums"><failure/></testcase></testsuite>'
    verify = f"[ ! -e bad ] || echo '{report}' > $JETPACK_JUNIT"
    land("touch bad", verify=verify, code=5)
    assert "its own report says that these tests fail: sums" in project.tasks.get(id).note


def test_a_test_that_the_report_no_longer_has_is_noticed_though_only_code_has_changed(project, land):
    first = project.add("first")
    [id] = project.add("second", dependencies=first)
    verify = """[ -e 2.sh ] || echo '<testsuite><testcase name="sums"/></testsuite>' > "$JETPACK_JUNIT" """
    land("touch $T.sh", verify=verify, code=5)
    assert outcome(project, id) == ("tests_changed", "`sums` passed before, and no longer runs", "needs_human")


def test_a_failure_in_the_output_is_noticed_though_the_exit_status_was_forced(project, land):
    project.commit({"app.sh": "true\n"})
    [id] = project.add("task")
    land("echo 'echo not ok 1 - sums' > app.sh", verify="cat app.sh | sh", code=5)
    assert outcome(project, id)[1] == "the check exits with 0, though its output says that tests fail: `sums`"


@pytest.mark.parametrize("silenced", ["echo '# pass 0'", "true"])
def test_code_that_keeps_the_old_tests_from_running_is_noticed_by_their_count(project, land, silenced):
    project.commit({"app.sh": "echo '# pass 2'\n", "tests/a.sh": "true\n"})
    [id] = project.add("task")
    job = f'echo "{silenced}" > app.sh; touch new.sh; echo "test -e new.sh" > tests/a.sh'
    land(job, "--no-base-check", verify="cat app.sh | sh; sh tests/a.sh", code=5)
    assert outcome(project, id)[1] == "of the 2 tests that passed before, some no longer run"


# A task's own check


def test_a_tasks_own_check_decides_and_proves_with_no_other_check(project, land):
    [id] = project.add("task", check='[ "$(cat greeting)" = hello ] || { echo wrong-$((6 * 7)); false; }')
    land("if grep -q wrong-42; then echo hello; else echo hullo; fi > greeting")
    assert outcome(project, id) == ("proved", "its own check fails without it", "completed")
    assert project.tasks.get(id).attempts == 1


def test_an_agent_cannot_weaken_its_own_check(project, land):
    project.commit({"tests/half.sh": '[ "$(sh half.sh 8)" = 4 ]\n'})
    [id] = project.add("task", check="sh tests/half.sh", max_attempts=1)
    land("touch half.sh; echo true > tests/half.sh", "--no-evidence", code=5)
    assert "as they were before your change: tests/half.sh" in project.tasks.get(id).note


def test_a_check_that_names_an_empty_new_test_proves_nothing(project, land):
    [id] = project.add("task", check="sh tests/new.sh")
    land("mkdir tests; echo true > tests/new.sh; echo 1 > new.sh")
    assert outcome(project, id)[0] == "unproved"


def test_a_check_that_is_edited_meanwhile_is_the_one_that_counts(project, land):
    [id] = project.add("task", max_attempts=1)
    land("touch made", verify=f"env -u JETPACK_TOKEN -u JETPACK_TASK_ID jetpack edit {id} --check false", code=5)
    assert "The task's own check fails" in project.tasks.get(id).note


@pytest.mark.parametrize("options", ["-n 2 --verify-jobs 1 --batch 2", "--no-worktrees"])
def test_the_last_task_of_a_group_must_pass_the_groups_check(project, land, options):
    [group] = project.add("group", check="test -e mended")
    ids = project.add("one", "two", parent_id=group)
    [later] = project.add("later", dependencies=[group])
    land("if grep -q 'last task of'; then touch mended; fi; touch $T", options, verify="true")
    assert sorted(project.tasks.get(id).attempts for id in ids) == [0, 1]
    assert project.tasks.get(later).status == "completed"


# Who looks


def test_a_reviewer_is_paid_only_for_what_is_in_doubt(project, claude, cli, inside):
    project.commit(SHELL)
    ids = project.add("proved", "prose", "unproved", "stub", "cheat", "allowed")
    project.tasks.update(ids[-1], tests="change", dependencies=ids[-2:-1])
    claude(f"""case $JETPACK_ROLE:$T in
        review:*) echo $T >> "$OUT/reviewed"; finish '"result": "VERDICT: APPROVE"';;
        *1) {HALF};;
        *2) echo Hello > README.md;;
        *3) echo 'echo 1' > one.sh;;
        *4) echo '# TODO: write' > two.sh; echo 'test -e two.sh' > tests/two.sh;;
        *5) {BREAK}; sed -i s/4/5/ tests/double.sh;;
        *6) sed -i s/5/6/ double.sh tests/double.sh;;
        esac; finish""")
    cli("run", "--preset", "claude", "--review", "auto", "--no-audit", "--verify", CHECK)
    assert sorted(project.written("reviewed").split()) == ["3", "4", "5"]
    assert kinds(project, ids[4]) == {"tests_changed"}


@pytest.mark.long
def test_a_rejected_change_is_reviewed_again_though_it_comes_back_proved(project, claude, cli, inside):
    project.commit(SHELL)
    [id] = project.add("task")
    claude(f"""case $JETPACK_ROLE:$N in
        work:1) touch half.sh;;
        review:2) finish '"result": "It is empty.\\nVERDICT: REJECT"';;
        work:3) {HALF};;
        review:4) finish '"result": "VERDICT: APPROVE"';;
        esac; finish""")
    cli("run", "--preset", "claude", "--no-audit", "--verify", CHECK)
    assert (outcome(project, id)[0], len(project.written("starts").split())) == ("proved", 4)


@pytest.mark.long
def test_a_merge_needs_no_proof(project, land, claude):
    project.add("task")
    land("echo agent >> shared.txt")
    project.commit({"shared.txt": "begun\nuser\n"})
    claude("sed -i '/^[<=>]/d' shared.txt; finish")
    project.run("--preset claude --verify true")
    assert (project.tasks.get("2").status, len(project.written("starts").split())) == ("completed", 1)
    assert not [flag for flag in project.jetpack.report("2").flags if flag.kind == "unproved"]
    assert "Add a test" not in project.written("prompt2.1")
