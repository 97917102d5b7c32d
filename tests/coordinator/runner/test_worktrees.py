import pytest

from tests.support import kills

WRITE = 'echo $T >> file$T; echo $T >> "$OUT/ran"'


def merged_files(project, branch="jetpack/work"):
    return project.git("ls-tree", "-r", "--name-only", branch).split()


def test_dependents_start_from_merged_work_and_the_users_checkout_is_untouched(project):
    first = project.add("one", "two")
    project.add("three", dependencies=first)
    (project.repo / "shared.txt").write_text("the user's own edit\n")
    hook = project.repo / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\nexit 1\n"), hook.chmod(0o755)
    before = project.git("status", "--porcelain", "--branch"), project.git("rev-parse", "HEAD")
    options = ["-n", "3", "--worktrees", "--setup", "echo secret > .env", "--verify", "test -e .env; touch litter"]
    shown = project.run(options, f"[ $T != 3 ] || cat file1 file2 .env || exit 1; {WRITE}")
    assert merged_files(project) == ["file1", "file2", "file3", "shared.txt"]
    assert (project.git("status", "--porcelain", "--branch"), project.git("rev-parse", "HEAD")) == before
    assert project.git("branch", "--format=%(refname:short)").split() == ["jetpack/work", "main"]
    assert "do not see what is uncommitted: shared.txt" in shown


def test_a_conflict_uses_no_attempt_and_the_next_brief_names_the_files_and_the_branch(project):
    project.add("one", "two")
    job = """cat > "$OUT/brief$T"; touch "$OUT/here$T"
        until [ -e "$OUT/here1" ] && [ -e "$OUT/here2" ]; do sleep 0.02; done; echo $T >> shared.txt"""
    project.run("-n 2 --worktrees --backoff 0s", job)
    [loser] = [task for task in project.tasks.list() if list(task.files) == ["shared.txt"]]
    [kept] = project.git("branch", "--format=%(refname:short)", "--list", "jetpack-attempt/*").split()
    brief = project.written(f"brief{loser.id[-1]}")
    assert ("conflict with jetpack/work in: shared.txt" in brief, kept in brief, loser.attempts) == (True, True, 0)
    assert project.git("show", f"{kept}:shared.txt").split() == ["begun", loser.id[-1]]
    assert sorted(project.git("show", "jetpack/work:shared.txt").split()) == ["1", "2", "begun"]


def test_the_merged_tree_is_what_is_verified(project):
    project.add("one", "two", max_attempts=1)
    job = f'touch "$OUT/here$T"; until [ -e "$OUT/here1" ] && [ -e "$OUT/here2" ]; do sleep 0.02; done; {WRITE}'
    project.run(["-n", "2", "--worktrees", "--branch", "mine", "--verify", "! ls file1 file2"], job, code=5)
    [done] = project.tasks.list("completed")
    assert merged_files(project, "mine") == [f"file{done.id[-1]}", "shared.txt"]


def test_a_task_that_changed_nothing_is_flagged(project):
    [id] = project.add("idle")
    project.run("--worktrees", "echo all fine")
    assert project.tasks.get(id).result == "[changed no files] all fine"
    assert project.git("rev-parse", "jetpack/work") == project.git("rev-parse", "main")


def test_an_agent_may_commit_and_switch_branches_itself(project):
    project.add("own commits")
    job = "git checkout -q -b theirs; touch a; git add a; git -c user.name=a -c user.email=a@b commit -qm a; touch b"
    project.run("--worktrees", job)
    assert merged_files(project) == ["a", "b", "shared.txt"]


def test_a_job_that_wrecks_its_worktree_lands_and_harms_nothing_else(project):
    project.add("wrecker", max_attempts=1)
    (project.repo / "untracked").touch()
    project.run("--worktrees", "rm .git; touch work")
    assert (project.git("status", "--porcelain"), merged_files(project)) == ("?? untracked", ["shared.txt", "work"])


def test_work_before_a_question_is_kept_for_the_next_attempt(project):
    [id] = project.add("asks")
    project.run("--worktrees", "touch half; jetpack ask $T -r how", code=5)
    project.tasks.retry(id, "like so")
    project.run("--worktrees", "git checkout $(grep -o 'jetpack-attempt/.*') -- half")
    assert merged_files(project) == ["half", "shared.txt"]


def test_the_checked_out_branch_is_refused(project):
    project.add("one")
    assert "is checked out" in project.run("--worktrees --branch main", WRITE, code=1)
    assert project.tasks.list("ready")


def test_two_runners_share_a_store_and_a_branch(project):
    project.add(*["task"] * 9)
    for runner in [project.start("-n 3 --worktrees", WRITE) for _ in range(2)]:
        project.finish(runner)
    assert sorted(project.written("ran").split()) == list("123456789")
    assert len(merged_files(project)) == 10


def test_after_a_runner_is_killed_its_jobs_die_and_a_new_run_finishes(project):
    ids = project.add("one", "two")
    runner = project.start("-n 2 --worktrees", 'touch half$T; sleep 100 & echo $! > "$OUT/pid$T"; wait')
    pids = [project.written("pid1"), project.written("pid2")]
    runner.kill()
    for pid in pids:
        project.wait_until_dead(pid)
    assert "its runner died" in project.run("-n 2 --worktrees", f"grep -q jetpack-attempt/ && {WRITE}")
    assert (merged_files(project), [project.tasks.get(id).attempts for id in ids]) == (
        ["file1", "file2", "shared.txt"],
        [0, 0],
    )


APPEND = 'echo line >> file; echo ran >> "$OUT/ran"; echo the result'


KILL_POINTS = [
    kills.BEFORE_SAVING, kills.BEFORE_STORING, kills.AFTER_STORING, kills.BEFORE_LANDING, kills.AFTER_LANDING,
    kills.BEFORE_COMPLETING,
]  # fmt: skip


@pytest.mark.parametrize("point", KILL_POINTS, ids=lambda point: point[1])
def test_a_killed_runner_lands_nothing_twice_and_a_saved_job_is_not_run_again(project, point):
    [id] = project.add("one")
    kills.run_until_killed(project, point, ["--worktrees"], APPEND)
    project.run("--worktrees", APPEND)
    assert (project.git("show", "jetpack/work:file"), len(project.written("ran").split())) == ("line", 1)
    task = project.tasks.get(id)
    assert (task.result, task.attempts, task.commit) == ("the result", 0, project.git("rev-parse", "jetpack/work"))


def test_a_landed_change_is_recognised_after_the_user_has_merged_it_until_it_is_asked_for_again(project):
    [id] = project.add("one")
    kills.run_until_killed(project, kills.AFTER_LANDING, ["--worktrees"], APPEND)
    landed = project.git("rev-parse", "jetpack/work")
    project.git("-c", "user.name=t", "-c", "user.email=t@example.com", "merge", "--no-ff", "jetpack/work")
    project.git("branch", "-d", "jetpack/work")
    project.run("--worktrees", APPEND)
    assert (project.tasks.get(id).commit, project.written("ran")) == (landed, "ran")
    assert project.git("rev-parse", "jetpack/work") == project.git("rev-parse", "main")
    project.tasks.retry(id)
    project.run("--worktrees", APPEND)
    assert project.git("show", "jetpack/work:file").split() == ["line", "line"]


def test_a_mistyped_check_is_blamed_on_the_base_and_the_next_run_checks_the_same_work(project):
    project.add(*["task"] * 4)
    shown = project.run("--worktrees --verify pytets", WRITE, code=1)
    assert ("pytets: not found" in shown, "fails the check in a clean checkout" in shown) == (True, True)
    assert {(task.status, task.attempts) for task in project.tasks.list()} == {("ready", 0)}
    project.run("--worktrees --verify true", WRITE)
    assert (sorted(project.written("ran").split()), len(merged_files(project))) == (list("1234"), 5)


def test_a_repository_that_a_job_makes_is_merged_as_files_and_one_from_setup_is_not(project):
    project.add("scaffold")
    job = "git init -q new; touch new/a; git clone -q . cloned; git clone -q . cloned/inner"
    project.run(["--worktrees", "--setup", "git clone -q . tool"], job)
    assert merged_files(project) == ["cloned/inner/shared.txt", "cloned/shared.txt", "new/a", "shared.txt"]


def test_deleting_the_branch_stops_the_run_and_keeps_the_work_and_the_attempts(project):
    project.add("one", "two")
    delete = f'git -C "$JETPACK_CHECKOUT" branch -D jetpack/work; {WRITE}'
    assert "jetpack/work has been deleted" in project.run("--worktrees", delete, code=1)
    assert {(task.status, task.attempts) for task in project.tasks.list()} == {("ready", 0)}
    [kept] = project.git("branch", "--format=%(refname:short)", "--list", "jetpack-attempt/*").split()
    assert merged_files(project, kept) == ["file1", "shared.txt"]
