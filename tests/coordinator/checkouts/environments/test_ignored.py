import pytest

from coordinator.checkouts.environments import ignored


@pytest.fixture(autouse=True)
def ignoring(project):
    project.commit({".gitignore": "vendor/\nbuild/\n"})


def test_what_a_job_installs_goes_to_its_check_and_to_later_ones(project, land):
    first = project.add("installs")
    project.add("relies on it", dependencies=first)
    job = "touch file$T; [ $T = 2 ] || { mkdir vendor; touch vendor/package; }"
    land(job, "--no-base-check", verify="test -e vendor/package")
    [flag] = project.flags(*first)
    assert flag.startswith("checked_with_ignored_files: vendor/")
    assert project.files() == [".gitignore", "file1", "file2", "shared.txt"]


def test_a_change_that_needs_an_ignored_source_file_fails_and_is_told_which(project, land):
    [id] = project.add("one", max_attempts=1)
    land("mkdir build; touch build/part user", code=5, verify="test ! -e user || test -e build/part")
    assert ("git ignores: build/" in project.attempts(id)[0].detail, "user" in project.files()) == (True, False)


def test_other_ignored_files_go_to_a_check_that_cannot_pass_without_them_anyway(project, land):
    [id] = project.add("one", max_attempts=1)
    land("mkdir build; touch build/part user", verify="test -e build/part")
    assert [flag.split(": ")[:2] for flag in project.flags(id)] == [["checked_with_ignored_files", "build/"]]


def test_a_jobs_virtual_environment_names_its_new_place(project):
    job, check, store = (project.out / name for name in ("job", "check", "store"))
    project.sh(
        f"mkdir -p {check} {job}/.venv/bin; cd {job}/.venv; echo $PWD | tee bin/tool app.pth; ln -s {job}/src app"
    )
    (job / ".venv/bin/tool").chmod(0o755)
    ignored.take(job, [job / ".venv"], store)
    ignored.lay_over(store, check)
    shown = project.sh("test -x bin/tool; cat bin/tool app.pth; readlink app", check / ".venv")
    assert shown.split() == [f"{check}/.venv", f"{check}/.venv", f"{check}/src"]
