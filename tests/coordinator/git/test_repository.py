import pytest

from coordinator.git import repository as module
from coordinator.git.repository import BranchUnusable, Repository
from datalayer import Invalid


def test_the_branch_moves_only_from_where_it_was_seen(project, repository):
    first, second, third = repository.tip(), project.commit({}), project.commit({})
    assert (repository.advance(first, second), repository.advance(first, third)) == (True, False)
    assert repository.tip() == second


def test_a_race_that_is_lost_to_a_move_which_is_then_undone_does_not_stop_the_run(project, repository, monkeypatch):
    first, second, third = repository.tip(), project.commit({}), project.commit({})
    project.git("branch", "-f", "jetpack/work", second)
    answer = repository.answer

    def undo_and_answer(*arguments):
        project.git("branch", "-f", "jetpack/work", first)
        return answer(*arguments)

    monkeypatch.setattr(repository, "answer", undo_and_answer)
    assert repository.advance(first, third) is False


def test_the_branch_never_names_a_commit_that_does_not_exist(repository):
    tip = repository.tip()
    with pytest.raises(BranchUnusable):
        repository.advance(tip, "1" * 40)
    assert repository.tip() == tip


def test_the_branch_catches_up_with_head_only_once_it_is_merged(project, repository):
    landed = project.git("commit-tree", "-p", "HEAD", "-m", "Landed", "HEAD^{tree}")
    repository.advance(repository.tip(), landed)
    project.commit({"mine": ""})
    repository.prepare()
    assert repository.tip() == landed
    project.git("merge", "jetpack/work")
    repository.prepare()
    assert repository.tip() == project.git("rev-parse", "HEAD")


def test_a_jobs_move_of_the_branch_is_undone_and_its_commit_is_kept(project, repository, work, warned):
    tip = repository.tip()
    work("git checkout -q jetpack/work; for n in 1 2; do touch $n; git add $n; git commit -qm $n; done")
    assert (repository.tip(), project.git("rev-parse", "jetpack/work")) == (tip, tip)
    [warning] = warned
    assert project.files(warning.split()[-1]) == ["1", "2", "shared.txt"]


@pytest.mark.parametrize("mover", ["another run", "the user"])
def test_a_job_that_commits_does_not_make_the_commit_that_it_began_at_a_jobs(project, repository, work, warned, mover):
    old, new = repository.tip(), project.commit({})
    if mover == "the user":
        project.git("branch", "-f", "jetpack/work", new)
    else:
        Repository(project.repo, "jetpack/work").advance(old, new)
    work("touch made; git add made; git commit -qm Made")
    assert (repository.tip(), warned) == (new, [])


def test_what_another_run_has_landed_stands_after_a_job_has_picked_it(project, repository, work, warned):
    old = repository.tip()
    landed = project.git("commit-tree", "-p", old, "-m", "Landed", "HEAD^{tree}")
    Repository(project.repo, "jetpack/work").advance(old, landed)
    work(f"git cherry-pick --ff {landed}")
    assert (repository.tip(), warned) == (landed, [])


def test_the_users_move_of_the_branch_stands(project, repository, warned):
    project.git("branch", "-f", "jetpack/work", moved := project.commit({}))
    assert (repository.tip(), warned) == (moved, [])


def test_a_branch_that_the_user_checks_out_meanwhile_does_not_move(project, repository):
    tip, later = repository.tip(), project.commit({})
    project.git("checkout", "-q", "jetpack/work")
    with pytest.raises(BranchUnusable, match="is checked out"):
        repository.advance(tip, later)
    assert repository.tip() == tip


def test_a_stale_lock_stops_the_run_and_the_work_lands_once_it_is_gone(project, land, monkeypatch):
    monkeypatch.setattr(module, "SETTINGS", (*module.SETTINGS, "core.filesRefLockTimeout=0"))
    [id], lock = project.add("one"), project.repo / ".git/refs/heads/jetpack/work.lock"
    assert f"delete {lock}" in land(f"touch new '{lock}'", code=1)
    assert (project.tasks.get(id).status, project.tasks.get(id).attempts) == ("ready", 0)
    lock.unlink()
    land("touch second-job")
    assert project.files() == ["new", "shared.txt"]


@pytest.mark.parametrize("name", ["two words", "-f", "a..b"])
def test_a_name_that_no_branch_can_have_is_refused(project, inside, name):
    with pytest.raises(Invalid, match="cannot be the name of a branch"):
        Repository(project.repo, name).prepare()


def test_a_repository_without_a_commit_is_refused(project, inside):
    project.git("init", "-q", project.out)
    with pytest.raises(Invalid, match="needs a git repository with a commit"):
        Repository(project.out, "jetpack/work")
