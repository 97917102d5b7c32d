"""What delivered commits say, whose they are, and how they are signed."""

import shutil
import subprocess
import tempfile

import pytest

from coordinator.delivery.writing import conventions, messages, signing, writer
from coordinator.git import commits
from coordinator.git.commits import Commit
from coordinator.git.repository import Repository

TYPED = 'head -1 "$1" | grep -qE "^(feat|fix|chore): [a-z]" || { echo "needs a type"; exit 1; }'
GRACE = "Grace <grace@example.com> 1000000000 +0200"
ADA = "Ada <ada@example.com>"


def landed(subject, result="", *more, name="one"):
    trailers = ["Jetpack-Task: bd-0001.1", *more, f"Jetpack-Attempt: {name}"]
    return Commit("", "", "", f"{subject}\n\n{result}\n\n" + "\n".join(trailers) + "\n")


def hook(project, script, path=".git/hooks/commit-msg"):
    project.write({path: f"#!/bin/sh\n{script}\n"})
    (project.repo / path).chmod(0o755)


@pytest.fixture
def write(project, inside):
    """Writes drafts on the user's commit, and reads them back from git."""

    def written(*drafts):
        repository = Repository(project.repo, "jetpack/work")
        head = project.git("rev-parse", "HEAD")
        written.notes = []
        with writer.writing(repository, written.notes.append) as opened:
            made = opened.write(head, [it._replace(tree=repository.tree_of(head)) for it in drafts])
        read = commits.read_all(repository, [it.id for it in made])
        assert [it[:4] for it in read] == [it[:4] for it in made]
        return read

    return written


def test_a_reworked_task_is_told_as_a_whole_without_what_was_reverted(write):
    group = [
        landed("bd-0001.1: Save", "By a cache.", name="first"),
        landed('Revert "Save"', "It was rejected.", "Jetpack-Reverts: abc", name="revert"),
        landed("bd-0001.1: Save", "Writes go through a \x1b[1mtemporary file. Fixes #1", name="second"),
        landed("Save", "Fixed the typo.", name="third"),
    ]
    whole, revert = write(messages.of_work(group, ""), messages.of_work(group[:2], "", "Save"))
    told = f"Writes go through a temporary file. Fixes (see #1)\n\n{commits.SENT_BACK}\nFixed the typo."
    assert (whole.subject, whole.result, revert.subject) == ("Save", told, 'Revert "Save"')
    assert whole.trailers(commits.ATTEMPT) == ["first", "revert", "second", "third"]


def test_a_person_keeps_their_words_and_their_authorship_and_no_ref_is_left(project, write):
    theirs = Commit("", "", "", "Größe\n\nCloses #1, for @ada\n", GRACE)
    other = project.git("commit-tree", "-m", "Other", "HEAD^{tree}")
    refs = project.git("for-each-ref")
    own, squash, merge = write(
        messages.of_work([theirs], ""),
        messages.of_squash("Shop", [[landed("Cart")], [theirs]], ""),
        messages.of_own("Merge main", "", merges=[other]),
    )
    assert (own.message, own.author, commits.person_of(squash.author)) == (theirs.message, GRACE, ADA)
    assert (squash.result, squash.trailers("Co-authored-by: ")) == ("- Cart\n- Größe", ["Grace <grace@example.com>"])
    assert (project.git("rev-parse", f"{merge.id}^2"), project.git("for-each-ref")) == (other, refs)


def test_every_commit_passes_the_hook_with_the_best_subject_that_does(project, write):
    hook(project, f'{TYPED}; ! grep -q forbidden "$1"')
    made = write(
        messages.of_work([landed("Old title", "forbidden")], "", "feat: the title"),
        messages.of_work([landed("Cart", "Done", "Job-Commit: wip", "Job-Commit: fix: its own")], ""),
        messages.of_work([landed("Cart", "feat: its reply\nMore")], ""),
        messages.of_work([landed("Add tax")], ""),
        messages.of_work([landed('Revert "Tax"', "", "Jetpack-Reverts: abc")], ""),
        messages.of_own("Merge main", ""),
        messages.of_squash("Shop", [[landed("fix: a")], [landed("feat: b")]], ""),
    )
    assert [it.subject for it in made] == [
        *("feat: the title", "fix: its own", "feat: its reply", "chore: add tax"),
        *('chore: revert "Tax"', "chore: merge main", "feat: shop"),
    ]
    assert (made[0].result, len(write.notes), "made up" in write.notes[0]) == ("", 1, True)


def test_what_a_hook_writes_is_kept_and_so_are_the_trailers(project, write):
    project.git("switch", "-qc", "SHOP-7")
    hook(project, 'sed -i "1s/^/$(git branch --show-current) /" "$1"; exit 1', ".git/hooks/prepare-commit-msg")
    hook(project, 'sed -i /Attempt/d "$1"; printf "\\nChange-Id: I1\\n" >> "$1"')
    [made] = write(messages.of_work([landed("Cart", "Done")], ""))
    assert made.message == "SHOP-7 Cart\n\nDone\n\nChange-Id: I1\nJetpack-Task: bd-0001.1\nJetpack-Attempt: one\n"


PLACES = {
    "hooksPath": "mkdir .githooks; mv rule .githooks/commit-msg; git config core.hooksPath .githooks",
    "home": "mkdir ~/hooks; mv rule ~/hooks/commit-msg; git config --global core.hooksPath '~/hooks'",
    "link": "ln -s ../../rule .git/hooks/commit-msg",
    "script": """git add rule; git commit -qm Rule; echo 'exec "${0%/*}/../../rule" "$1"' > .git/hooks/commit-msg
        chmod +x .git/hooks/commit-msg""",
    "husky": """mkdir -p .husky/_; mv rule .husky/commit-msg; git config core.hooksPath .husky/_; cd .husky/_
        echo '*' > .gitignore; echo 'sh -e "${0%/*}/../${0##*/}" "$@"' > h; echo '. "${0%/*}/h"' > commit-msg
        chmod +x commit-msg""",
}


@pytest.mark.parametrize("place", [pytest.param(it, marks=[] if it == "husky" else pytest.mark.long) for it in PLACES])
def test_the_hook_is_found_wherever_git_would_find_it(project, write, place):
    hook(project, TYPED, "rule")
    project.sh(PLACES[place])
    assert write(messages.of_own("Merge main", ""))[0].subject == "chore: merge main"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo never; exit 1", "It said: never"),
        ("missing-tool", "status 127"),
        ("echo No module named lint; exit 1", "has not seen"),
    ],
)
def test_a_hook_that_accepts_nothing_is_reported_and_holds_nothing_up(project, write, script, said):
    hook(project, script)
    assert (write(messages.of_work([landed("Cart")], ""))[0].subject, said in write.notes[0]) == ("Cart", True)


@pytest.mark.long
def test_a_hook_may_ask_for_a_sign_off(project, write):
    hook(project, 'grep -q "^Signed-off-by: " "$1"')
    [made] = write(messages.of_work([landed("Cart", "Signed-off-by: Eve <eve@example.com>")], ""))
    assert (made.subject, made.message.count("Signed-off-by:"), made.trailers("Signed-off-by: ")) == ("Cart", 1, [ADA])


def guide(text):
    return f"echo '{text}' > CONTRIBUTING.md"


@pytest.mark.parametrize(
    ("script", "signs_off", "signs"),
    [
        ("git config format.signOff true; git config commit.gpgSign true", True, True),
        ("echo 'Signed-off-by: Ada' > t; git config commit.template t", True, False),
        ("mkdir .github; echo 'require: {}' > .github/dco.yml", True, False),
        ("for n in 1 2 3 4 5 6; do git commit -sqm $n --allow-empty; done", True, False),
        (guide("Please sign off\nyour commits."), True, False),
        (guide("Commits must be signed off. We will not merge others."), True, False),
        (guide("We do not require a Signed-off-by line. A maintainer must sign off on a release."), False, False),
        (guide("Others will not be accepted, use git commit -s"), True, False),
        (guide("Squash once a maintainer has signed off."), False, False),
        (guide("All commits must be signed.") + "; git config user.signingKey key", False, True),
        ("git config user.signingKey key", False, False),
    ],
)
def test_what_the_user_and_the_project_ask_for(project, inside, script, signs_off, signs):
    project.sh(script)
    project.sh("git add -A; git commit -qm More --allow-empty --no-gpg-sign")
    assert conventions.read(Repository(project.repo, "jetpack/work"))[:2] == (signs_off, signs)


@pytest.fixture
def key(project, inside, request):
    """Makes a dummy key with a passphrase, which may be empty, and has git sign with it."""
    kind = request.param
    if not shutil.which({"ssh": "ssh-keygen", "openpgp": "gpg"}[kind]):
        pytest.skip(f"no program for {kind} signatures is installed")
    project.sh(f"git config gpg.format {kind}; git config commit.gpgSign true; git config format.signOff true")
    scripts = {
        "ssh": """ssh-keygen -qt ed25519 -N "$PHRASE" -f ~/key; git config user.signingKey ~/key
            echo "ada@example.com $(cat ~/key.pub)" > ~/signers; git config gpg.ssh.allowedSignersFile ~/signers""",
        "openpgp": f"""gpg -q --batch --passphrase "$PHRASE" --quick-gen-key '{ADA}' ed25519; gpgconf --kill all""",
    }
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:  # A socket's path is short.
        project.env["GNUPGHOME"] = folder
        patch.setenv("GNUPGHOME", folder)
        yield lambda phrase: project.sh(scripts[kind], PHRASE=phrase)
        if kind == "openpgp":
            subprocess.run(["gpgconf", "--kill", "all"], check=True)


KINDS = ["ssh", pytest.param("openpgp", marks=pytest.mark.long)]


@pytest.mark.parametrize("key", KINDS, indirect=True)
def test_commits_are_signed_and_signed_off_with_their_authors_kept(project, write, key):
    key("")
    made = write(messages.of_work([landed("Cart")], ""), messages.of_work([Commit("", "", "", "Mine\n", GRACE)], ""))
    assert project.git("log", "--format=%G?", f"HEAD..{made[-1].id}").split() == ["G", "G"]
    assert ([it.trailers("Signed-off-by: ") for it in made], made[1].author) == ([[ADA], [ADA]], GRACE)


@pytest.mark.long
@pytest.mark.parametrize("key", KINDS, indirect=True)
def test_a_locked_key_is_an_error_that_names_the_remedy(write, key):
    key("a dummy phrase")
    with pytest.raises(signing.CannotSign, match="unlock it"):
        write(messages.of_own("Merge main", ""))


def test_a_signer_that_waits_is_ended(project, write, monkeypatch):
    project.program("signer", "exec sleep 60")
    project.sh("git config commit.gpgSign true; git config gpg.program signer")
    monkeypatch.setattr(signing, "UNATTENDED_SECONDS", 0.1)
    with pytest.raises(signing.CannotSign, match="no signature in"):
        write(messages.of_own("Merge main", ""))
    assert "will fail" in signing.warnings(Repository(project.repo, "jetpack/work"))[0]


def test_a_hook_in_gits_settings_counts_too(project, write):
    project.needs_git(2, 54, "hooks in the settings")
    hook(project, TYPED, "../rule")
    project.sh("git config hook.rule.event commit-msg; git config hook.rule.command ~/rule")
    assert write(messages.of_own("Merge main", ""))[0].subject == "chore: merge main"
