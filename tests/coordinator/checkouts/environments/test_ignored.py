import pytest


@pytest.fixture(autouse=True)
def ignoring(project):
    project.commit({".gitignore": "vendor/\nbuild/\n"})


def test_what_git_ignores_of_a_job_goes_to_no_check_and_its_packages_to_no_later_job(project, land):
    first = project.add("installs", max_attempts=1)
    project.add("comes later", dependencies=first, max_attempts=1)
    job = "touch file$T; mkdir vendor && mkdir -p build && touch vendor/package build/part"
    land(job, "--no-base-check", verify="test ! -e vendor && test ! -e build")
    assert project.files() == [".gitignore", "file1", "file2", "shared.txt"]


def test_a_change_that_needs_an_ignored_source_file_fails_and_is_told_which(project, land):
    [id] = project.add("one", max_attempts=1)
    land("mkdir build; touch build/part user", code=5, verify="test ! -e user || test -e build/part")
    assert ("git ignores: build/" in project.attempts(id)[0].detail, "user" in project.files()) == (True, False)
