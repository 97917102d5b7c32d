"""Changes that add a secret."""

import pytest

from coordinator.git import added_secrets, trees
from tests.support import kills
from tests.support.dummies import private_key, token

TOKEN = token()


@pytest.fixture
def added(project, repository):
    def find(files):
        base = project.git("rev-parse", "HEAD")
        changes = trees.diff(repository, base, project.commit(files))
        return [secret.place for secret in added_secrets.find(repository, base, changes)]

    return find


def test_only_values_that_the_base_lacks_count(added):
    assert added({"a": f"one\n{TOKEN}\n", "key": private_key()}) == ["a:2", "key:4"]
    assert added({"a": f"{TOKEN}\n", "copy": TOKEN + " " + private_key()}) == []
    assert added({"key": private_key("other"), f"{token('name')}.txt": ""}) == ["[masked].txt", "key:4"]


def test_a_secret_is_found_in_a_binary_file_and_across_the_pieces_of_a_large_one(added):
    before = added_secrets.PIECE - 10
    files = {"binary": f"\0{token('binary')}", "large": "\n" * before + TOKEN + "\n" * before + token("later")}
    assert added(files) == ["binary:1", f"large:{before + 1}", f"large:{2 * before + 1}"]


def test_it_goes_back_and_no_trace_lands_or_is_pushed_with_the_mended_work(project, land):
    project.sh("""git init -q --bare "$OUT/remote"; git remote add origin "$OUT/remote"; git push -q origin main""")
    [id] = project.add("one")
    job = f"""if [ -e client ]; then cp "$JETPACK_BRIEF_FILE" "$OUT/brief"; echo mended > client
        else printf 'a\\n{TOKEN}\\n' > client; echo kept > other; fi; git add -A; git commit -qm 'Use {TOKEN}'"""
    land(job, "--keep-work --remote origin")
    brief = (project.out / "brief").read_text()
    assert ("client:2 has a GitHub token" in brief, TOKEN in brief) == (True, False)
    assert (project.tasks.get(id).status, project.files()) == ("completed", ["client", "other", "shared.txt"])
    pushed = project.sh("""git -C "$OUT/remote" cat-file --batch-all-objects --batch | tr -cd '[:print:]'""")
    assert ("Job-Commit: Use [masked]" in pushed, TOKEN in pushed) == (True, False)


def test_nor_does_a_later_run_push_it_while_it_waits_for_a_person(project, land):
    project.sh("""git init -q --bare "$OUT/remote"; git remote add origin "$OUT/remote"; git push -q origin main""")
    [id] = project.add("one")
    options = "--worktrees", "--remote", "origin", "--attempts", "1"
    kills.run_until_killed(project, kills.AFTER_STORING, options, f"echo {TOKEN} > fixture")
    land("false", "--remote origin", code=5)
    assert project.tasks.get(id).pending_change == "review"
    assert "jetpack-attempt" not in project.git("ls-remote", "origin")


@pytest.mark.parametrize(("attempts", "jobs"), [(3, 2), (1, 1)])
def test_a_fixture_lands_once_a_person_has_approved_it(project, land, attempts, jobs):
    [id] = project.add("one")
    land(f"echo {TOKEN} > fixture", f"--attempts {attempts}", code=5)
    task = project.tasks.get(id)
    assert (task.pending_change, len(project.attempts(id)), project.files()) == ("review", jobs, ["shared.txt"])
    assert "fixture:1 has a GitHub token" in task.note
    project.jetpack.approve(id)
    land("false")
    assert project.git("show", "jetpack/work:fixture") == TOKEN
