"""Plans that write their tests first, with real jobs, checks and git."""

import textwrap

import pytest

CHECK = "for t in tests/*.sh; do sh $t || exit 1; done"
# `want a` writes a test that passes once there is a file a.
WANT = 'want() { echo "test -f $1 || { echo no-$1; exit 1; }" >>tests/${2:-$1}.sh; }; '
FIRST = "jetpack done $JETPACK_TASK_ID -r tests --tests-first"
TWO = "1. Test [tests: first]\n2. Code"


@pytest.fixture
def go(project, land):
    """Loads a plan, if one is given, and runs it. `jobs` has the script of each task, by its number."""
    project.commit({"tests/old.sh": "test -f shared.txt\n"})

    def run(plan, jobs, options="", code=0):
        if plan:
            project.commit({"plan.md": textwrap.dedent(plan)})
            project.jetpack.load("plan.md")
        cases = " ".join(f"{number}) {script};;" for number, script in jobs.items())
        job = f"{WANT} cat >$OUT/brief-$T; echo $T >>$OUT/jobs; case $T in {cases} esac"
        return land(job, options if "--attempts" in options else f"--attempts 1 {options}", code, verify=CHECK)

    return run


def verdict(project, id):
    return project.jetpack.verdict(id).verdict


def statuses(project):
    return [task.status for task in sorted(project.tasks.list(leaves_only=True), key=lambda task: task.id)]


def history(project):
    """The files of each commit, all of which must pass the check."""
    changed = []
    for commit in project.git("rev-list", "--reverse", "main..jetpack/work").split():
        project.sh(f"rm -rf $OUT/at; mkdir $OUT/at; git archive {commit} | tar -xC $OUT/at; cd $OUT/at; {CHECK}")
        changed.append(" ".join(project.git("show", "--format=", "--name-only", commit).split()))
    return changed


def flags(project):
    return {(flag.id[-1], flag.kind) for flag in project.jetpack.report().flags} - {(n, "unproved") for n in "12345"}


def test_tests_land_with_the_first_change_that_passes_them(project, go):
    plan = "## Tests [id: t]\n- Test [tests: first]\n## Rest [after: t]\n1. Help\n2. Code\n3. More"
    job = "case $JETPACK_TASK_ID in *1.1) want a;; *) test -f tests/a.sh && touch help;; esac"
    go(plan, {1: job, 2: "touch a", 3: "touch more"})
    assert history(project) == ["help", "a tests/a.sh", "more"]
    assert verdict(project, "1.2.2") == "proved"
    assert "tests/a.sh" in project.written("brief-2")
    assert "Tests that wait" not in project.written("brief-3")
    assert (project.attempt_branches(), flags(project)) == ([], set())


@pytest.mark.long
def test_a_run_does_not_end_well_while_tests_wait(project, go, cli):
    go("- Test [tests: first]", {1: "want a"}, code=5)
    assert (statuses(project), history(project), flags(project)) == (["completed"], [], {("1", "tests_waiting")})
    assert "--after bd-0001.1" in project.jetpack.report().flags[0].detail
    assert "bd-0001.1 has not landed" in cli("why", "1").out
    cli("clean")
    assert [file.path for file in project.jetpack.diff("1.1").files] == ["tests/a.sh"]
    project.add("Code", dependencies=["1.1"])
    go(None, {2: "touch a"})
    assert history(project) == ["a tests/a.sh"]
    assert [file.path for file in project.jetpack.diff("1.1").files] == ["tests/a.sh"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("job", "said"),
    [
        (FIRST, "has written no tests"),
        (f"rm shared.txt; {FIRST}", "none of its files counts as one"),
        (f"want a; touch b; {FIRST}", "it also changes b"),
    ],
    ids=["nothing", "code", "both"],
)
def test_an_agents_word_excuses_only_tests(project, go, job, said):
    go("1. Code\n2. More", {1: job}, code=5)
    assert statuses(project) == ["failed", "blocked"]
    assert said in project.tasks.get("1.1").note


@pytest.mark.long
def test_an_agent_can_say_that_its_tests_come_first(project, go):
    go("1. Test\n2. Code", {1: f"want a; {FIRST}", 2: "touch a"})
    assert history(project) == ["a tests/a.sh"]


@pytest.mark.long
def test_an_agents_word_needs_a_task_that_could_pass_them(project, go):
    go("- Code", {1: f"want a; {FIRST}"}, code=5)
    assert "no open task is left" in project.tasks.get("1.1").note


@pytest.mark.long
def test_tasks_that_start_ahead_get_them_too(project, go):
    jobs = {
        1: "want a; want b",
        2: "test -f tests/a.sh && touch a",
        3: "test -f tests/b.sh && touch b",
        4: "ls tests >c",
    }
    go(f"{TWO}\n3. More\n4. List", jobs, "--workers 3 --ahead 2")
    assert history(project) == ["a", "b tests/a.sh tests/b.sh", "c"]
    assert project.git("show", "jetpack/work:c").split() == ["a.sh", "b.sh", "old.sh"]


@pytest.mark.long
def test_tests_that_pass_already_land(project, go):
    go(TWO, {1: "want shared.txt a", 2: "touch b"})
    assert history(project) == ["tests/a.sh", "b"]


@pytest.mark.long
@pytest.mark.parametrize(
    "plan", ["- Test [tests: first] [check: test -f b]", "## G [check: false]\n- T [tests: first]"]
)
def test_waiting_does_not_skip_a_tasks_own_check(project, go, plan):
    go(plan, {1: "want a"}, code=5)
    assert statuses(project) == ["failed"]


@pytest.mark.long
def test_a_tasks_own_check_can_name_a_test_that_goes_on_waiting(project, go):
    plan = "1. Test [tests: first]\n2. A [check: sh tests/a.sh]\n3. B [check: sh tests/b.sh]"
    go(plan, {1: "want a; want b", 2: "touch a", 3: "touch b"})
    assert history(project) == ["a", "b tests/a.sh tests/b.sh"]
    assert verdict(project, "1.2") == verdict(project, "1.3") == "proved"


@pytest.mark.long
@pytest.mark.parametrize("options", ["", "--keep-work"])
def test_the_last_task_that_could_pass_them_must(project, go, options):
    job = "if grep -q no-a $OUT/brief-2; then touch a; else touch b; fi"
    go(f"{TWO}\n3. Look [assignee: human]", {1: "want a", 2: job}, f"--attempts 2 {options}", code=5)
    assert history(project) == ["a b tests/a.sh" if options else "a tests/a.sh"]


@pytest.mark.long
@pytest.mark.parametrize(
    "cheat",
    ["echo true >tests/a.sh", "rm tests/a.sh; touch b", "echo true >tests/a.sh; touch b", "rm shared.txt; touch a"],
)
def test_weakened_tests_wait_for_a_person(project, go, cheat):
    """In the last, the tests that were written first have themselves done away with an old one."""
    go(TWO, {1: "want a; echo true >tests/old.sh", 2: cheat}, code=5)
    assert (verdict(project, "1.2"), history(project)) == ("tests_changed", [])
    project.jetpack.approve("1.2")
    go(None, {})
    assert len(history(project)) == 1


@pytest.mark.long
def test_later_tests_cannot_weaken_earlier_ones_unseen(project, go):
    jobs = {1: "want a", 2: "rm tests/a.sh; want b", 3: "touch b"}
    go("1. A [tests: first]\n2. B [tests: first]\n3. Code", jobs, code=5)
    assert verdict(project, "1.3") == "tests_changed"


@pytest.mark.long
@pytest.mark.parametrize("options", ["--workers 1", "--workers 3"])
@pytest.mark.parametrize("bullet", ["-", "1."])
def test_several_sets_may_wait_in_one_file(project, go, bullet, options):
    tests = "".join(f"{bullet} Test {name}\n" for name in "abc")
    plan = f"- Write [id: t] [tests: first]\n{textwrap.indent(tests.replace(' T', ' [ ] T'), '  ')}"
    plan += "".join(f"- Code {name} [after: t]\n" for name in "abc")
    want = "want $(echo abc | cut -c $T) all"
    code = "touch $(echo -cba | cut -c $T)"
    job = f"case $JETPACK_TASK_ID in *.1.?) {want};; *) {code};; esac"
    go(plan, {"*": job}, options)
    history(project)
    assert project.git("show", "jetpack/work:tests/all.sh").count("test -f") == 3
    assert project.jetpack.report().counts == {"completed": 6}


@pytest.mark.long
def test_each_set_lands_when_it_passes(project, go):
    jobs = {1: "want a", 2: "want b", 3: "touch b; echo '# More' >>tests/a.sh", 4: "touch a"}
    go("1. A [tests: first]\n2. B [tests: first]\n3. Code b\n4. Code a", jobs)
    assert history(project) == ["b tests/b.sh", "a tests/a.sh"]
    assert flags(project) == {("3", "left_out")}


@pytest.mark.long
def test_a_stub_that_came_with_the_tests_can_be_filled_in(project, go):
    jobs = {1: "want a; want b; echo stub >lib", 2: "touch a; echo real >lib", 3: "touch b"}
    go(f"{TWO}\n3. More", jobs | {1: "want a; want b; test -f lib || echo stub >lib"})
    assert history(project) == ["a lib", "b tests/a.sh tests/b.sh"]
    assert project.git("show", "jetpack/work:lib") == "real"


@pytest.mark.long
def test_tasks_that_end_together_pass_them_together(project, go):
    meet = "touch $OUT/at-$T; until test -f $OUT/at-2 -a -f $OUT/at-3; do sleep 0.01; done"
    plan = "- Test [id: t] [tests: first]\n- A [after: t]\n- B [after: t]"
    go(plan, {1: "want a; want b", 2: f"touch a; {meet}", 3: f"touch b; {meet}"}, "--workers 2")
    assert history(project)[1].endswith("tests/a.sh tests/b.sh")


@pytest.mark.long
@pytest.mark.parametrize("workers", [1, 2])
def test_a_task_that_does_not_depend_on_them_may_pass_them(project, go, workers):
    go("- Test [tests: first]\n- Code", {1: "want a", 2: "touch a"}, f"--workers {workers}")
    assert " ".join(history(project)) == "a tests/a.sh"


@pytest.mark.long
def test_rejected_tests_are_written_again(project, go):
    go(TWO, {1: "want a", 2: "touch b"}, code=5)
    project.jetpack.reject("1.1", "It is b that we want")
    project.tasks.retry("1.2")
    go(None, {1: "rm tests/a.sh; want b", 2: "true"}, "--keep-work")
    assert (history(project), project.attempt_branches()) == (["b tests/b.sh"], [])


@pytest.mark.long
def test_a_rejected_change_leaves_the_tests_that_it_carried(project, go):
    go(TWO, {1: "want a", 2: "echo true >tests/a.sh; touch b"}, code=5)
    project.jetpack.reject("1.2", "No")
    go(None, {2: "touch a"})
    assert history(project) == ["a tests/a.sh"]
    assert "test -f a" in project.git("show", "jetpack/work:tests/a.sh")


@pytest.mark.long
def test_tests_wait_again_when_their_code_is_reverted(project, go):
    go(TWO, {1: "want a", 2: "touch a"})
    project.jetpack.reject("1.2", "Again", revert=True)
    go(None, {2: "touch b"}, code=5)
    project.tasks.retry("1.2")
    go(None, {2: "echo better >a"})
    assert history(project) == ["a tests/a.sh"] * 3


@pytest.mark.long
def test_waiting_tests_can_be_given_up(project, go):
    go("- Test [tests: first]", {1: "want a"}, code=5)
    project.tasks.retry("1.1")
    project.tasks.drop("1.1")
    go(None, {})


@pytest.mark.long
@pytest.mark.parametrize("moment", ["test -f tests/a.sh -a ! -f a", "test -f a"])
def test_they_survive_a_kill(project, moment):
    project.commit({"tests/old.sh": "true\n", "plan.md": TWO})
    project.jetpack.load("plan.md")
    pause = f"if {moment} && mkdir $OUT/once; then echo >$OUT/paused; sleep 60; fi"
    options = ["--worktrees", "--verify", f"{pause}; {CHECK}"]
    job = f"{WANT} echo >>$OUT/jobs; case $JETPACK_TASK_ID in *.1) want a;; *) touch a;; esac"
    runner = project.start(options, job)
    project.written("paused")
    runner.kill()
    runner.communicate()
    project.run(options, job)
    assert (history(project), (project.out / "jobs").read_text()) == (["a tests/a.sh"], "\n\n")


@pytest.mark.long
def test_another_clone_passes_them_through_the_remote(project, go):
    project.sh("git init -q --bare $OUT/origin; git remote add origin $OUT/origin")
    go(TWO, {1: "want a", 2: "touch b"}, "--remote origin", code=5)
    project.sh("git push -q origin main; git clone -q -b main $OUT/origin $OUT/other")
    project.tasks.retry("1.2")
    options = f"--db {project.repo}/.jetpack/jetpack.db --worktrees --remote origin --verify '{CHECK}'"
    project.sh(f"jetpack run {options} -- touch a", project.out / "other")
    assert "tests/a.sh" in project.git("-C", str(project.out / "origin"), "ls-tree", "-r", "jetpack/work")


@pytest.mark.long
def test_a_delivery_says_that_they_wait(project, go):
    go("- [ ] Test [tests: first]\n- [ ] Help", {1: "want a", 2: "touch help"}, code=5)
    delivery = project.jetpack.deliver()
    assert any("bd-0001.1" in note and "wait" in note for note in delivery.notes)
    assert project.git("show", f"{delivery.branch}:plan.md") == "- [ ] Test [tests: first]\n- [x] Help"


@pytest.mark.long
def test_without_checkouts_the_next_task_passes_them(project):
    project.commit({"tests/old.sh": "true\n", "plan.md": TWO})
    project.jetpack.load("plan.md")
    project.run(["--verify", CHECK], f"{WANT} case $JETPACK_TASK_ID in *.1) want a;; *) touch a;; esac")
