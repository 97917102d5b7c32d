"""What a clone has of the user's repository, and what it cannot do to it."""

import errno
import os
from pathlib import Path

import pytest

from coordinator.checkouts.checkout import Checkout, CheckoutSource

STATE = """cat .git/config "$HOME/.gitconfig"; ls .git/hooks "$OUT/hooks"; git stash list; git status -s
    git for-each-ref | grep -v jetpack; git -C "$OUT/origin" for-each-ref"""
MEDDLE = """set -e
    git config user.name Other; git config core.bare false; git remote set-url origin nowhere
    hooks=$(git rev-parse --git-path hooks); mkdir -p "$hooks"; touch "$hooks/post-merge"
    git branch -qD mine; git branch theirs; git tag -d v1; git tag v2; git update-ref refs/heads/main HEAD^
    git update-ref -d refs/remotes/origin/main; git stash clear; git worktree prune
    git reflog expire --expire=now --all; git gc -q --prune=now; echo >> "$OUT/meddled" """


@pytest.fixture
def origin(project, inside):
    project.commit({"second": ""})
    project.sh("""git init -q --bare -b main "$OUT/origin"; git remote add origin "$OUT/origin"; git tag -am One v1
        git push -qu origin main; git remote set-head origin main; git branch mine; mkdir -p "$OUT/hooks" .git/hooks""")
    return project.out / "origin"


@pytest.mark.parametrize(
    "hooks", ["true", 'git config core.hooksPath "$OUT/hooks"', "git config --global core.hooksPath '~/out/hooks'"]
)
def test_no_job_setup_or_check_touches_the_users_repository(project, origin, land, hooks):
    project.sh(f"{hooks}; echo private > shared.txt; git stash -q")
    project.add("one", max_attempts=1)
    before = project.sh(STATE)
    project.program("meddle", MEDDLE)
    land("touch new; meddle", "--no-base-check", verify="meddle")
    project.add("two", max_attempts=1)
    land("touch newer", setup="meddle")
    assert (project.sh(STATE), (project.out / "meddled").read_text()) == (before, "\n" * 3)
    assert project.git("show", "stash:shared.txt") == "private"


def test_a_job_cannot_move_or_delete_the_integration_branch(project, work):
    saved = work("git checkout -q jetpack/work; touch a; git add a; git commit -qm a; git branch -qm elsewhere")
    assert (project.files(), project.files(saved.commit.id)) == (["shared.txt"], ["a", "shared.txt"])


@pytest.mark.parametrize(
    "users",
    [
        "true",
        'git config remote.origin.pushurl "$OUT/origin"',
        'git config url."$OUT/".pushInsteadOf "$OUT/"',
        'git config --global remote.origin.pushurl "$OUT/origin"',
        'git config --global url."$OUT/".pushInsteadOf "$OUT/"',
        'git config --global remote.added.url "$OUT/origin"; git config --global remote.added.pushurl "$OUT/origin"',
    ],
)
def test_a_push_reaches_no_remote_and_no_path(project, origin, work, users):
    project.sh(users)
    before = project.sh(STATE)
    work("""git config remote.added.url "$OUT/origin"
        for target in origin added "$OUT/origin" "file://$OUT/origin" "$JETPACK_CHECKOUT"; do
            if git push --no-verify "$target" HEAD:refs/heads/pushed; then exit 1; fi; done""")
    assert project.sh(STATE) == before


def test_a_jobs_tests_may_push_between_repositories_of_their_own(project, work):
    work('git init -q --bare "$OUT/far"; git clone -q . "$OUT/near"; git -C "$OUT/near" push -q ../far HEAD:pushed')
    assert project.sh('git -C "$OUT/far" rev-parse pushed') == project.git("rev-parse", "main")


@pytest.mark.parametrize("address", ['"$OUT/origin"', "../out/origin", "link"])
def test_a_clone_has_the_users_remotes_branches_and_tags(project, origin, work, address):
    project.sh(f'ln -s "$OUT/origin" link; git remote set-url origin {address}')
    look = "git rev-parse origin/main main@{upstream} mine v1; git symbolic-ref refs/remotes/origin/HEAD; git describe"
    work(f"git fetch -q; {look}")
    assert work.output == project.sh(look)


def test_a_clone_has_the_users_settings_from_wherever_they_come(project, work):
    project.sh(r"""git config my.local 'a "quoted" \ # value'; printf '[my]\nbare\n' >> .git/config
        git config --add my.Sub.many 1; git config --add my.Sub.many 2
        git config -f .git/more my.included yes; git config include.path more
        git config -f ~/at-work user.email ada@work.example; git config --global "includeIf.gitdir:$PWD/.path" at-work
        git config extensions.worktreeConfig true; git config --worktree my.worktree yes
        mkdir -p .git/info; echo private > .git/info/exclude""")
    look = """git config my.local; git config --bool my.bare; git config --get-all my.Sub.many; git config my.included
        git config user.email; git config my.worktree; git check-ignore private"""
    work(look)
    assert work.output == project.sh(look)


def test_a_clone_has_no_credential_of_the_repositorys(project, work):
    settings = {
        "remote.origin.url": "https://ada:made-up@git.example/app",
        "remote.other.url": "HTTPS://made-up@git.example/app",
        "remote.other.pushurl": "https://made-up@git.example/app",
        "remote.shell.url": "ssh://git@git.example/app",
        "url.https://made-up@git.example/.insteadOf": "short:",
        "http.https://git.example/.extraHeader": "Authorization: made-up",
        "http.proxy": "socks5://ada:made-up@proxy.example",
        "https.proxy": "ada:made-up@proxy.example",
        "credential.helper": "!echo password=made-up",
        "github.token": "made-up",
        "tool.apiKey": "made-up",
        "imap.pass": "made-up",
    }
    for key, value in settings.items():
        project.git("config", key, value)
    work('! grep -r made-up "$(git rev-parse --git-dir)" && git remote get-url origin && git remote get-url shell')
    assert work.output.split() == ["https://git.example/app", "ssh://git@git.example/app"]


CLONE = 'git clone -q {} "file://$PWD" "$USERS"'
ANEW = 'git init -q -b main {} "$USERS"; git fast-export main | git -C "$USERS" fast-import --quiet; cd "$USERS"; '
KINDS = {
    "reftable": ANEW.format("--ref-format=reftable") + "git reset -q --hard",
    "sha256": ANEW.format("--object-format=sha256") + "git reset -q --hard",
    "shallow": CLONE.format("--depth 1"),
    "partial": "git config uploadpack.allowFilter true; " + CLONE.format("--filter=blob:none --sparse"),
    "treeless": "git config uploadpack.allowFilter true; " + CLONE.format("--filter=tree:0"),
    "sparse": CLONE.format("") + '; git -C "$USERS" sparse-checkout set --sparse-index near',
    "linked": CLONE.format("").replace("$USERS", "$OUT/main") + '; git -C "$OUT/main" worktree add -qb side "$USERS"',
    "linked to bare": 'git clone -q --bare . "$OUT/bare"; git -C "$OUT/bare" worktree add -q "$USERS" main',
    "git elsewhere": CLONE.format('--separate-git-dir "$OUT/apart"'),
}


@pytest.mark.parametrize("kind", KINDS)
def test_work_is_merged_checked_and_kept_in_every_kind_of_repository(project, inside, cli, kind):
    if kind == "reftable":
        project.needs_git(2, 45, "reftable")
    project.commit({"far/list": "old\n"})
    project.commit({"far/list": "1\n2\n3\n4\n5\n", "near/file": ""})
    users = project.out / "the user's files"
    project.sh(KINDS[kind], USERS=str(users))
    os.chdir(users)
    cli("add", "one"), cli("add", "two")
    job = """set -e; T=${JETPACK_TASK_ID##*0}; touch "$OUT/began$T"; git log -p > /dev/null; test -z "$(git status -s)"
        until [ -e "$OUT/began1" ] && [ -e "$OUT/began2" ]; do sleep 0.02; done
        echo stashed > shared.txt; git stash -q; sed -i "$((T * 4 - 3))s/.*/job/" far/list; git commit -qam Edit"""
    options = ["-n", "2", "--worktrees", "--attempts", "1", "--timeout", "30s", "--no-base-check", "--verify"]
    cli("run", *options, "git diff --exit-code && grep job far/list", "--", "sh", "-c", job)
    assert project.sh("git show jetpack/work:far/list", users).split() == ["job", "2", "3", "4", "job"]
    kept = project.sh("git for-each-ref --format='%(refname):shared.txt' 'refs/heads/*/*-commits-*'", users).split()
    assert [project.sh(f"git show {file}", users) for file in kept] == ["stashed"] * 2
    assert project.sh("git fsck --no-dangling --no-progress; git status -s", users) == ""


def test_the_settings_of_the_users_own_linked_worktree_count(project, work):
    project.commit({".gitattributes": "new filter=caps\n"})
    linked = project.out / "linked"
    project.sh("""git config extensions.worktreeConfig true; git worktree add -q "$OUT/linked"
        git -C "$OUT/linked" config --worktree filter.caps.clean 'tr a-z A-Z'""")
    saved = work("echo text > new", user=linked)
    project.git("worktree", "remove", "--force", linked)
    assert project.git("show", f"{saved.commit.id}:new") == "TEXT"


def test_a_disk_that_fills_while_a_checkout_is_made_costs_the_user_no_file(project, repository, monkeypatch):
    def full(path, *_):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    checkout = Checkout(CheckoutSource(repository, None, {"PATH": ""}), "task")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full), patch.setattr(Path, "write_text", full)
        with pytest.raises(OSError, match="No space"):
            checkout.create(repository.tip())
    checkout.remove()
    assert (checkout.folder.exists(), project.git("status", "-s")) == (False, "")


def test_an_empty_note_of_a_dead_run_clears_nothing(project, repository, land):
    kept = Checkout(CheckoutSource(repository, None, {"PATH": ""}), "kept-one")
    kept.create(repository.tip())
    project.write({".jetpack/runs/run.1-dead/one.checkout": ""})
    project.add("one")
    land("touch new")
    assert ((kept.path / "shared.txt").exists(), project.git("status", "-s")) == (True, "")
