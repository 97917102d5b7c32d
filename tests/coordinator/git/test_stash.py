import pytest


@pytest.fixture
def stashed(project, inside):
    project.sh("for n in 1 2 3; do echo $n > shared.txt; echo $n > draft$n; git stash push -qu -m $n; done")
    return listed(project)


def listed(project):
    return project.git("stash", "list", "--format=%H %gs").splitlines()


@pytest.mark.parametrize(("job", "lost"), [("git stash drop 'stash@{1}'", 1), ("git stash clear", 3)])
def test_dropped_entries_are_put_back_in_their_order(project, stashed, work, job, lost):
    saved = work(job)
    assert (listed(project), [flag.kind for flag in saved.flags]) == (stashed, ["stash_restored"] * lost)


def test_a_popped_entry_is_put_back_and_its_files_are_left_out(project, stashed, work):
    saved = work("touch new; git stash pop")
    assert (listed(project), project.git("diff", "--name-only", "main", saved.commit.id)) == (stashed, "new")
    assert ("left_out", "draft3, shared.txt: it came from your stash") in saved.flags


def test_a_job_may_use_the_stash_for_its_own_work(project, stashed, work):
    saved = work("echo own > shared.txt; git stash; git stash pop")
    assert (listed(project), saved.flags, project.git("show", f"{saved.commit.id}:shared.txt")) == (stashed, [], "own")


def test_another_jobs_entry_is_not_put_back(project, work):
    project.sh("echo theirs > shared.txt; git stash", GIT_COMMITTER_NAME="Ada (jetpack job)")
    assert (work("git stash drop").flags, listed(project)) == ([], [])
