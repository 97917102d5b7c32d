"""What a job, a user or the machine can do to git while a run goes on."""

import errno
import os
import subprocess
from pathlib import Path

import pytest

from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.job_checkout import Handover, JobCheckout
from coordinator.git import capture, commits, merged, stash
from coordinator.git.repository import BranchUnusable, GitError, Repository
from coordinator.git.screen import Screen
from coordinator.runner.landing import Landing, clear

BRANCH = "jetpack/work"


class Desk:
    """One job's checkout, without a runner around it."""

    def __init__(self, project):
        self.project, self.warnings = project, []
        self.repository = Repository(project.repo, BRANCH, self.warnings.append)
        self.repository.prepare()
        self.source = CheckoutSource(self.repository, None, {"PATH": ""})
        self.screen = Screen(self.repository, None, [])
        self.checkout = JobCheckout(self.source, "task")

    def work(self, job, setup=""):
        repository, checkout, tip = self.repository, self.checkout, self.repository.tip()
        checkout.create(tip, "jetpack-attempt/task-1")
        self.sh(setup)
        before = capture.baseline(checkout.worktree, tip, repository.tree_of(tip), untouched=not setup)
        self.handover = Handover("task-1", "A task", [], tip, before, stash.entries(repository))
        checkout.hand_over(self.handover)
        self.sh(job)
        return self

    def sh(self, script):
        variables = self.project.env | {"GIT_COMMITTER_NAME": "t (jetpack job)"}
        subprocess.run(["sh", "-ec", script], cwd=self.checkout.path, env=variables, check=True)

    def save(self):
        try:
            return self.checkout.save(self.handover, self.screen, "done")
        finally:
            self.checkout.remove()

    def changed(self):
        commit = self.save().commit
        return self.project.git("diff", "--name-only", commit.parent, commit.id).split()


@pytest.fixture(autouse=True)
def scratch_home(project, monkeypatch):
    monkeypatch.setenv("HOME", project.env["HOME"])
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    project.git("config", "user.name", "t"), project.git("config", "user.email", "t@example.com")


def as_user(project, script):
    subprocess.run(["sh", "-ec", script], cwd=project.repo, env=project.env, check=True)


def land_one(project, repository):
    tip = repository.tip()
    as_user(project, "echo landed > landed; git add landed")
    commit = commits.create(repository, tip, project.git("write-tree"), "Landed\n").id
    as_user(project, "git reset -q --hard")
    assert repository.advance(tip, commit)
    return commit


def test_a_disk_that_fills_while_a_checkout_is_made_costs_the_user_no_file(project, monkeypatch):
    def full(path, *_):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    desk = Desk(project)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full), patch.setattr(Path, "write_text", full)
        with pytest.raises(OSError, match="No space"):
            desk.checkout.create(desk.repository.tip())
    desk.checkout.remove()
    assert (project.repo / "shared.txt").exists()


def test_an_empty_note_of_a_dead_run_clears_nothing(project):
    desk = Desk(project).work("touch work")
    assert clear(Landing(desk.source, None, desk.screen, [], None), Path(""))
    assert desk.changed() == ["work"]


def test_a_job_that_collects_garbage_loses_neither_its_work_nor_the_users_stash(project):
    as_user(project, "echo private > shared.txt; git stash -q")
    job = "touch work; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now"
    assert Desk(project).work(job, setup="echo made > by-setup").changed() == ["work"]
    assert project.git("show", "stash:shared.txt") == "private"
    assert project.git("for-each-ref", "refs/jetpack/held") == ""


def test_what_a_job_leaves_in_the_stash_is_moved_to_a_branch(project):
    as_user(project, "echo private > shared.txt; git stash -q")
    before = project.git("stash", "list")
    [flag] = Desk(project).work("echo half > shared.txt; git stash -q; touch work").save().flags
    assert project.git("stash", "list") == before
    assert project.git("show", f"{flag.detail.partition(':')[0]}:shared.txt") == "half"


@pytest.mark.parametrize("first", ["true", "git checkout -q --detach"])
def test_the_commits_of_a_job_that_removes_its_worktree_are_kept(project, first):
    desk = Desk(project).work(f'{first}; echo hours > work; git add work; git commit -qm work; rm -rf "$PWD"')
    with pytest.raises(GitError, match="Its commits are on") as raised:
        desk.save()
    assert project.git("show", f"{str(raised.value).split()[-1]}:work") == "hours"


@pytest.mark.parametrize("name", ["", "GIT_COMMITTER_NAME=agent"])
def test_a_branch_that_a_job_commits_to_is_put_back_even_if_nothing_lands(project, name):
    desk = Desk(project).work(f"git checkout -q {BRANCH}; touch work; git add work; {name} git commit -qm mine")
    assert desk.changed() == ["work"]
    assert project.git("rev-parse", BRANCH) == project.git("rev-parse", "main")
    assert "put back" in desk.warnings[0]


def test_a_branch_that_a_job_makes_anew_goes_back_to_what_had_landed(project):
    desk = Desk(project).work("true")
    landed = land_one(project, desk.repository)
    desk.sh(f"git branch -qD {BRANCH}; git branch {BRANCH} main")
    desk.save()
    assert project.git("rev-parse", BRANCH) == landed


def test_what_had_landed_outlives_a_deleted_branch(project):
    repository = Desk(project).repository
    landed = land_one(project, repository)
    project.git("branch", "-D", BRANCH)
    with pytest.raises(BranchUnusable) as raised:
        repository.tip()
    as_user(project, str(raised.value).partition("run: ")[2])
    assert repository.tip() == landed


def test_the_tip_is_the_branchs_even_if_its_reflog_is_behind(project):
    landed = land_one(project, Desk(project).repository)
    project.git("reflog", "delete", f"{BRANCH}@{{0}}")
    assert Repository(project.repo, BRANCH).tip() == landed


def test_the_branch_catches_up_after_a_squash_and_not_before(project):
    repository = Desk(project).repository
    landed = land_one(project, repository)
    as_user(project, "touch mine; git add mine; git commit -qm Mine")
    merged.catch_up(repository)
    assert repository.tip() == landed
    as_user(project, f"git merge -q --squash {BRANCH}; git commit -qm Squashed")
    merged.catch_up(repository)
    assert repository.tip() == project.git("rev-parse", "main")
    assert project.git("for-each-ref", "--contains", landed)  # Completed tasks name it.


def test_a_stale_lock_on_packed_refs_does_not_fail_a_job_that_changed_nothing(project):
    desk = Desk(project).work("true")
    project.git("config", "core.packedRefsTimeout", "0")
    (project.repo / ".git/packed-refs.lock").touch()
    assert not desk.save().changed


def test_a_name_that_git_refuses_is_put_to_a_person_and_stops_no_other_task(project):
    desk = Desk(project).work("mkdir .GIT; touch .GIT/file work")
    with pytest.raises(capture.CannotCapture, match="invalid path"):
        desk.checkout.save(desk.handover, desk.screen, "done")
    assert (desk.checkout.clear(desk.screen) / "work").exists()


def test_markers_are_found_in_a_file_that_is_marked_as_not_for_diffs(project):
    as_user(project, "echo '*.lock -diff' > .gitattributes; git add .gitattributes; git commit -qm attributes")
    assert Desk(project).work("printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' > deps.lock").save().marked == ["deps.lock"]


def test_a_file_that_git_would_normalise_is_no_part_of_the_change(project):
    as_user(project, "printf 'a\\r\\n' > dos; git add dos; echo '* text' > .gitattributes; git add .gitattributes")
    project.git("commit", "-qm", "attributes")
    assert Desk(project).work("touch dos work").changed() == ["work"]


def test_a_submodule_that_became_plain_files_is_saved_as_files(project):
    declare = "git config -f .gitmodules submodule.{0}.path {0}"
    link = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib"
    as_user(project, f"mkdir old; touch old/a; {declare.format('old')}; {declare.format('lib')}; git add .; {link}")
    project.git("commit", "-qm", "submodules")
    job = "git config -f .gitmodules --remove-section submodule.lib; echo code > lib/a; echo more > old/b"
    assert Desk(project).work(job).changed() == [".gitmodules", "lib", "lib/a", "old/b"]


def test_a_run_does_not_rewrite_the_users_index(project):
    project.add("one")
    os.utime(project.repo / "shared.txt", (1, 1))
    before = (project.repo / ".git/index").read_bytes()
    project.run("--worktrees", "touch work")
    assert (project.repo / ".git/index").read_bytes() == before


def test_the_queue_outlives_the_loss_of_a_commit_that_it_has_made(project):
    project.add("one")
    # The first checkout for a check finds that its commit has been collected.
    collect = '[ -e "$OUT/gc" ] || { touch "$OUT/gc"; /usr/bin/git prune --expire=now; }'
    project.program("git", f'case "$*" in *"worktree add"*--detach*) {collect};; esac; exec /usr/bin/git "$@"')
    project.run(["--worktrees", "--no-base-check", "--verify", "test -e work"], "touch work")
    assert project.git("log", "--format=%s", f"main..{BRANCH}").endswith("one")


def test_what_the_setup_installed_for_a_refused_change_does_not_help_the_next(project):
    as_user(project, "echo vendor > .gitignore; touch wanted; git add .gitignore wanted; git commit -qm start")
    project.add("declares it, and fails", "uses it undeclared", max_attempts=1)
    setup = "mkdir -p vendor; for name in $(cat wanted); do touch vendor/$name; done"
    options = ["--worktrees", "--no-base-check", "--setup", setup, "--verify", "test ! -e bad && test -e vendor/tool"]
    project.run(options, 'if [ $T = 1 ]; then echo tool > wanted; touch bad; else touch "uses"; fi', code=5)
    assert project.tasks.list("completed") == []
