import os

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


@pytest.mark.parametrize("version", ["2.30.2", "2.38.5 (Apple Git-1)", "1.99.0"])
def test_a_git_that_is_too_old_is_refused_by_name(project, land, version):
    project.add("one")
    project.program("git", f'case "$*" in *" version") echo "git version {version}";; *) exit 129;; esac')
    said = land("touch new", code=None)
    (project.bin / "git").unlink()
    assert f"{project.bin}/git is git {version}, and jetpack needs 2.39 or newer" in " ".join(said.split())


@pytest.fixture
def landed(project, repository):
    project.sh("git checkout -q --detach")
    commit = project.commit({"landed": ""})
    project.sh("git checkout -q main")
    assert repository.advance(repository.tip(), commit)
    return commit


def test_what_had_landed_outlives_a_deleted_branch(project, repository, landed):
    project.git("branch", "-D", "jetpack/work")
    with pytest.raises(BranchUnusable) as raised:
        repository.tip()
    project.sh(str(raised.value).partition("run: ")[2])
    assert repository.tip() == landed


def test_a_stale_lock_on_packed_refs_fails_no_job(project, land):
    project.add("changes nothing", "changes a file", max_attempts=1)
    project.git("config", "core.packedRefsTimeout", "0")
    (project.repo / ".git/packed-refs.lock").touch()
    land("[ $T = 1 ] || touch new", setup="touch made")
    assert project.files() == ["new", "shared.txt"]


def test_a_run_does_not_rewrite_the_users_index(project, land):
    project.add("one")
    os.utime(project.repo / "shared.txt", (1, 1))
    before = (project.repo / ".git/index").read_bytes()
    land("touch work")
    assert (project.repo / ".git/index").read_bytes() == before


def test_the_queue_outlives_the_loss_of_a_commit_that_it_has_made(project, land):
    project.add("one")
    # The first checkout for a check finds that its commit has been collected.
    collect = f'mkdir "$OUT/gc" && env -i "{project.real_git}" -C "{project.repo}" prune --expire=now'
    project.program("git", f'case "$*" in */check-*read-tree*) {collect};; esac; exec "{project.real_git}" "$@"')
    land("touch work", "--no-base-check", verify="test -e work")
    assert ((project.out / "gc").exists(), project.files()) == (True, ["shared.txt", "work"])


@pytest.mark.parametrize("kind", ["file", "hooks path", "setting", "global setting"])
def test_no_hook_of_the_users_runs_for_jetpacks_own_git(project, land, kind):
    project.program("hook", 'echo ran >> "$OUT/hooks"')
    events = "reference-transaction post-index-change post-checkout pre-commit post-commit pre-push"
    if kind.endswith("setting"):
        project.needs_git(2, 54, "hooks that are set in the configuration")
    install = {
        "file": 'mkdir -p .git/hooks; cp "$HOME/bin/hook" .git/hooks/$event',
        "hooks path": 'cp "$HOME/bin/hook" "$OUT/$event"; git config --global core.hooksPath "$OUT"',
        "setting": "git config hook.My.lint.command hook; git config --add hook.My.lint.event $event",
        "global setting": "git config --global hook.a.command hook; git config --global --add hook.a.event $event",
    }
    project.sh(f"for event in {events}; do {install[kind]}; done; git branch mine")
    (project.out / "hooks").unlink()  # It has run for the user.
    project.add("one", "two")
    land("touch $T", "-n 2", setup="touch made", verify="true")
    assert ((project.out / "hooks").exists(), project.files()) == (False, ["1", "2", "shared.txt"])
