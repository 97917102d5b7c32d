import shutil

import pytest

from coordinator.checkouts import scratch

TEXT = "the launch code"
CIPHER = "openssl enc -aes-256-cbc -pbkdf2 -nosalt -pass pass:opensesame"
UNLOCKING = {
    "git-crypt": "git-crypt init",
    "hidden": f"""git config filter.hidden.clean '{CIPHER}'; git config filter.hidden.smudge '{CIPHER} -d'
        git config filter.hidden.required true""",
}
needs_git_crypt = pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")


@pytest.fixture(autouse=True, params=[pytest.param("git-crypt", marks=needs_git_crypt), "hidden"])
def encrypted(request, project):
    project.sh(UNLOCKING[request.param])
    project.commit({".gitattributes": f"*.yml filter={request.param} diff={request.param}\n", "live.yml": TEXT})


def changed(project, saved):
    return project.git("diff", "--name-only", "main", saved.commit.id).split()


def test_a_job_gets_neither_the_text_nor_the_key(project, work):
    saved = work("touch live.yml new; git add -A; git commit -qm Mine; git log -p >/dev/null")
    given = [path for path in work.checkout.folder.rglob("*") if path.is_file()]
    for secret in (TEXT, "opensesame", "GITCRYPTKEY"):
        assert not [path for path in given if secret.encode() in path.read_bytes()]
    assert changed(project, saved) == ["new"]


def test_one_that_a_job_only_touches_is_not_encrypted_twice(project, work):
    saved = work("touch live.yml new")
    assert (changed(project, saved), saved.flags) == (["new"], [])


def test_what_a_job_writes_in_their_place_is_left_out(project, work):
    saved = work("echo plain | tee live.yml test.yml new")
    assert changed(project, saved) == ["new"]
    assert [(it.kind, it.paths) for it in saved.flags] == [("left_out", ("live.yml", "test.yml"))]


def test_the_text_that_a_setup_copies_in_never_lands(project, work):
    saved = work(": > .gitattributes; echo more >> live.yml", setup=f"cp '{project.repo}/live.yml' .")
    assert changed(project, saved) == [".gitattributes"]


def test_a_planner_does_not_get_them(project, inside, tmp_path):
    copy = scratch.copy_project(tmp_path / "planning")
    assert sorted(path.name for path in copy.iterdir()) == [".git", ".gitattributes", "shared.txt"]
