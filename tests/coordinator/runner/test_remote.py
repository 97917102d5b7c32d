"""Two clones of one bare remote, which share a PostgreSQL store."""

import copy
import signal
from contextlib import chdir

import pytest

from coordinator.git import commits, merged, trees
from coordinator.git.mirror import Mirror
from coordinator.git.remote import NoAnswer
from coordinator.git.repository import BranchUnusable, GaveUp
from coordinator.runner.queue import turns
from coordinator.service.operations import Service
from tests.support import dummies, kills

BRANCH, REMOTE = "jetpack/work", "--worktrees --remote origin"
WRITE = 'echo $T >> file-$T; echo $T >> "$OUT/ran"'


class Bare:
    def __init__(self, project):
        self.project, self.path = project, project.out / "remote.git"
        project.git("clone", "-q", "--bare", ".", str(self.path))
        project.git("remote", "add", "origin", str(self.path))
        project.git("fetch", "-q")

    def git(self, *arguments):
        return self.project.git("-C", str(self.path), *arguments)

    def refs(self):
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)").split()

    def files(self):
        return self.git("ls-tree", "--name-only", BRANCH).split()

    def hook(self, name, script):
        (self.path / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.path / "hooks" / name).chmod(0o755)

    def clone(self, name):
        made = copy.copy(self.project)
        made.repo = self.project.repo.with_name(name)
        self.project.git("clone", "-q", str(self.path), str(made.repo))
        return made


@pytest.fixture
def bare(project, inside):
    return Bare(project)


@pytest.fixture
def other(bare, store):
    return bare.clone("other")


@pytest.fixture
def store(project, inside, postgres, monkeypatch):
    project.env["JETPACK_DB"] = address = postgres.new_store()
    monkeypatch.setenv("JETPACK_DB", address)
    with Service.open(address, actor="person") as opened:
        project.tasks = opened.data.tasks
        yield opened
        assert opened.data.doctor() == []


def until_it_says(runner, words):
    assert any(words in line for line in runner.stdout)


def test_two_machines_build_on_each_other_and_check_each_change_about_once(project, other, bare):
    ids = project.add("one", "two", "three")
    project.add("last", dependencies=ids)
    # Neither goes on until both have a task.
    meet = 'touch "$OUT/began-$T"; until [ -e "$OUT/began-2" ]; do sleep 0.02; done'
    job = f"{meet}; [ $T != 4 ] || cat file-1 file-2 file-3 || exit 1; echo key > .env; git tag -am Tag tag-$T; {WRITE}"
    project.git("config", "push.followTags", "true")
    options = [*REMOTE.split(), "--no-base-check", "--verify", 'git rev-parse HEAD >> "$OUT/checked"']
    for runner in [clone.start(options, job) for clone in (project, other)]:
        assert "starts without" not in project.finish(runner)
    assert (bare.files(), bare.refs()) == ([*(f"file-{n}" for n in range(1, 5)), "shared.txt"], [BRANCH, "main"])
    landed, checked = bare.git("rev-list", f"main..{BRANCH}").split(), project.written("checked").split()
    assert (len(landed), set(landed) - set(checked), len(project.written("ran").split())) == (4, set(), 4)
    assert len(checked) <= 6
    assert {clone.git("rev-parse", BRANCH) for clone in (project, other)} == {landed[0]}


@pytest.mark.parametrize("point", [kills.BEFORE_LANDING, kills.AFTER_LANDING], ids=["before landing", "after landing"])
@pytest.mark.long
def test_another_machine_finishes_a_killed_runners_task_once(project, other, bare, land, point):
    [id] = project.add("one")
    kills.run_until_killed(project, point, [*REMOTE.split(), "--lease", "1s"], WRITE, T="1")
    bare.git("branch", f"jetpack-attempt/{id}-1", bare.refs()[0])  # As an earlier death would have left.
    with chdir(other.repo):
        land(WRITE, REMOTE)
    assert (bare.git("show", f"{BRANCH}:file-1"), project.written("ran"), bare.refs()) == ("1", "1", [BRANCH, "main"])
    assert project.tasks.get(id).commit == bare.git("rev-parse", BRANCH)
    land(WRITE, REMOTE)  # It clears what the dead one left.


@pytest.mark.long
def test_a_run_waits_for_a_remote_that_is_away_and_can_be_interrupted(project, store, bare):
    [id] = project.add("one")
    away = bare.path.with_name("away")
    first = project.start(REMOTE, f"{WRITE}; mv {bare.path} {away}")
    until_it_says(first, "cannot be reached")
    first.send_signal(signal.SIGINT)
    project.finish(first, 130)
    away.rename(bare.path)
    second = project.start(
        [*REMOTE.split(), "--lease", "1s", "--no-base-check", "--verify", f"mv {bare.path} {away}"], WRITE
    )
    until_it_says(second, "cannot be reached")
    began = store.data.now()
    project.until(lambda: (project.tasks.get(id).lease_until - began).total_seconds() > 2)
    away.rename(bare.path)
    said = project.finish(second)
    assert ("is back" in said, "cannot be reached" in said) == (True, False)
    assert (project.tasks.get(id).attempts, project.written("ran"), bare.refs()) == (0, "1", [BRANCH, "main"])
    assert bare.files() == ["file-1", "shared.txt"]


@pytest.mark.parametrize("place", ["notes:1", "the message of"])
def test_a_secret_in_a_commit_of_the_users_is_not_pushed_until_they_push_it(project, bare, place):
    mirror = Mirror(project.repo, BRANCH, "origin")
    mirror.prepare()
    token = dummies.token()
    text, message = (token, "Notes") if place == "notes:1" else ("none", token)
    project.sh(f"echo {text} > notes; git add notes; git commit -qm {message}; git rm -q notes; git commit -qm Tidy")
    with pytest.raises(BranchUnusable, match=place) as refusal:
        mirror.prepare()
    assert (token in str(refusal.value), bare.git("rev-list", f"main..{BRANCH}")) == (False, "")
    project.git("push", "-q", "origin", "main")
    project.sh("echo more > other; git add other; git commit -qm More")
    mirror.prepare()
    assert bare.files() == ["other", "shared.txt"]


def test_a_secret_in_the_first_commit_is_not_pushed_to_an_empty_remote(project, inside):
    empty = project.out / "empty.git"
    project.git("init", "-q", "--bare", str(empty))
    project.git("remote", "add", "origin", str(empty))
    project.sh(f"git switch -q --orphan new; echo {dummies.token()} > notes; git add notes; git commit -qm First")
    with pytest.raises(BranchUnusable, match="notes:1"):
        Mirror(project.repo, BRANCH, "origin").prepare()
    assert project.git("-C", str(empty), "for-each-ref") == ""


def test_a_refusal_stops_the_run_and_costs_nothing(project, bare, land, cli):
    [id] = project.add("one")
    assert "no remote named 'orign'. Use one of: origin" in land(WRITE, "--remote orign", code=None)
    assert "--remote needs --worktrees" in cli("run", "--remote", "origin", "--", "true", code=2).err
    bare.hook("update", f"[ $1 != refs/heads/{BRANCH} ] || [ $2 = {'0' * 40} ] || {{ echo Frozen today; exit 1; }}")
    assert "Frozen today" in land(WRITE, REMOTE, code=1)
    bare.hook("update", "")
    project.write({"jetpack.toml": '[run]\nremote = "origin"\n'})
    land(WRITE)
    assert (project.tasks.get(id).attempts, project.written("ran"), "file-1" in bare.files()) == (0, "1", True)


@pytest.mark.long
def test_review_revert_and_reading_work_from_other_clones(project, other, bare, land, cli):
    [id] = project.add("one")
    options = f"{REMOTE} --branch team/work"
    land(WRITE, f"{options} --review human", code=5)
    reader = bare.clone("reader")
    with chdir(other.repo):
        assert "+1" in cli("diff", id).out
        cli("approve", id)
        land("exit 1", options)
    with chdir(reader.repo):
        assert "git merge team/work" in cli("report").out
        assert reader.files(cli("deliver", "--json").json["branch"]) == ["file-1", "shared.txt"]
    cli("reject", id, "-r", "No", "--revert")
    land("touch better", options)
    cli("clean")
    assert (project.files("origin/team/work"), bare.refs()) == (["better", "shared.txt"], ["main", "team/work"])


@pytest.mark.long
def test_a_subtask_on_another_machine_waits_for_the_work_of_the_task_that_was_split(project, other, bare, store):
    [id] = project.add("one")
    (project.out / "parts.md").write_text("- [ ] Part\n")
    hold = 'echo > "$OUT/split"; until [ -e "$OUT/go" ]; do sleep 0.02; done'
    bare.hook("update", f"case $1 in *attempt*) {hold};; esac")
    first = project.start(f"{REMOTE} --keep-work", 'touch begun; jetpack split $JETPACK_TASK_ID -f "$OUT/parts.md"')
    project.written("split")
    second = other.start(f"{REMOTE} --keep-work --attempts 1", "test -e begun && touch part")
    until_it_says(second, "started")
    (project.out / "go").touch()
    project.finish(second), project.finish(first)
    assert (bare.files(), bare.refs()) == (["begun", "part", "shared.txt"], [BRANCH, "main"])
    assert project.tasks.get(id).status == "completed"


def test_a_later_attempt_on_another_machine_goes_on_from_the_work(project, other, bare, land, cli):
    [id] = project.add("one")
    land("touch half; exit 1", f"{REMOTE} --attempts 1", code=5)
    cli("retry", id)
    with chdir(other.repo):
        land("test -e half && touch rest", f"{REMOTE} --keep-work")
    assert (bare.files(), bare.refs()) == (["half", "rest", "shared.txt"], [BRANCH, "main"])


def test_without_a_remote_nothing_is_pushed_and_missing_code_is_named(project, other, bare, land):
    [first] = project.add("one")
    land(WRITE)
    [second] = project.add("two", dependencies=[first])
    with chdir(other.repo):
        said = land(f'[ -e "$OUT/tried" ] || {{ touch "$OUT/tried"; exit 1; }}; {WRITE}')
    assert (said.count(f"{second} starts without the code of {first}"), bare.refs()) == (1, ["main"])
    project.sh(f"git merge -q --squash {BRANCH}; git commit -qm Squashed; git branch -qD {BRANCH}")
    project.add("three", dependencies=[first])
    assert "starts without" not in land(WRITE)


def test_the_change_that_has_waited_longest_has_the_turn_but_not_for_ever(project, monkeypatch):
    project.add("one", "two")
    with Service.open(project.repo / ".jetpack" / "jetpack.db") as service:
        for agent in ("theirs", "ours"):
            service.record_attempt(claim := service.next(agent), phase="check", branch=BRANCH)
        ours = turns.attempt_name(claim.task.id, claim.task.claimed_at)
        waiting = turns.Turns(service, BRANCH, ours.__eq__)
        assert not waiting.is_ours([ours], 0)
        assert turns.Turns(service, "another", ours.__eq__).is_ours([ours], 0)
        monkeypatch.setattr(turns, "LEAST_SECONDS", 0)
        assert (waiting.is_ours([ours], 60), waiting.is_ours([ours], 0)) == (False, True)


# The branch, without runs


def started(clone, warned=None):
    mirror = Mirror(clone.repo, BRANCH, "origin", (warned if warned is not None else []).append)
    mirror.prepare()
    with Service.open(clone.out / "unused.db") as service:
        base = service.choose_base(mirror, None, None)
        service.look_at_base(mirror, base, None, lambda: False).bring_in(None, None, lambda text: None)
    return mirror


def change(mirror, name):
    tip, entry = mirror.tip(), trees.TreeEntry("100644", trees.write(mirror, name))
    tree = trees.edit(mirror, mirror.tree_of(tip), {name: entry})
    return tip, commits.create(mirror, tip, tree, commits.message(name, "Done", [commits.ATTEMPT + name])).id


def test_a_push_fails_if_the_tip_has_moved_and_counts_if_only_its_answer_is_lost(project, bare):
    one, two = started(project), started(bare.clone("two"))
    late = change(two, "late")
    bare.hook("post-receive", "kill -9 $PPID")
    assert one.advance(*change(one, "first"))
    assert not two.advance(*late)
    assert (bare.files(), one.tip()) == (["first", "shared.txt"], two.tip())


def test_catching_up_keeps_what_others_have_landed(project, bare):
    stale = bare.clone("stale")
    one, two = started(project), started(stale)
    one.advance(*change(one, "merged"))
    project.sh(f"git merge -q --squash {BRANCH}; git commit -q --no-edit")
    head = project.commit({"mine": ""})
    two.refresh(), two.advance(*change(two, "theirs"))
    before = two.tip()
    tip = started(project).tip()
    assert (bare.files(), one.is_ancestor(before, tip)) == (["merged", "mine", "shared.txt", "theirs"], True)
    assert [merged.key(it) for it in merged.unmerged(one, head, tip)] == ["theirs"]
    assert (started(stale).tip(), started(project).tip()) == (tip, tip)


@pytest.mark.parametrize("merge", ["git merge -q {}", "git merge -q --squash {}; git commit -qm Squashed"])
def test_a_branch_that_undoes_landed_work_is_followed_only_once_it_is_pushed(project, bare, warned, merge):
    one = started(project)
    one.advance(*change(one, "needed"))
    project.sh(f"{merge.format(BRANCH)}; git rm -q needed; git commit -qm Undone")
    started(project, warned)
    assert (bare.files(), len(set(warned))) == (["needed", "shared.txt"], 1)
    project.git("push", "-q", "origin", "main")
    started(project)
    assert bare.files() == ["shared.txt"]


def test_commits_that_only_the_local_branch_has_are_never_lost(project, bare, repository):
    two = bare.clone("two")
    repository.advance(*change(repository, "local"))
    started(project)
    mirror = started(two)
    mirror.advance(*change(mirror, "theirs"))
    repository.advance(*(apart := change(repository, "apart")))
    with pytest.raises(BranchUnusable, match="each have commits that the other lacks"):
        started(project)
    assert (bare.files(), repository.tip()) == (["local", "shared.txt", "theirs"], apart[1])
    bare.git("branch", "-f", BRANCH, "main")
    with pytest.raises(BranchUnusable, match="deleted or rewritten"):
        mirror.refresh()


def test_a_remote_that_hangs_is_cut_off(project, bare):
    mirror = started(project)
    project.git("config", "remote.origin.uploadpack", 'echo $$ > "$OUT/pid"; exec sleep 600 #')
    mirror.remote.is_halted = (project.out / "pid").exists
    with pytest.raises(GaveUp):
        mirror.refresh()
    mirror.remote.is_halted, mirror.remote.limit = lambda: False, 0.2
    with pytest.raises(NoAnswer, match="no answer"):
        mirror.fetch()
    project.wait_until_dead(project.written("pid"))
