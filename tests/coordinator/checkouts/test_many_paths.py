"""More paths than fit in a command's arguments, in time that grows no faster than their number."""

import resource
import sys

import pytest

from coordinator.git import commits

MANY = 30_000
FOLDER = "a-folder-whose-name-is-long-enough-that-all-of-the-paths-together-would-not-fit-in-arguments"
WRITE = """
import os, sys
count, text = sys.argv[1:]
for number in range(int(count)):
    os.makedirs(folder := f"{os.environ['FOLDER']}/{number % 100}", exist_ok=True)
    with open(f"{folder}/{number}.dat", "a") as file:
        file.write(f"{text}\\n")
"""


@pytest.fixture(autouse=True)
def write(project):
    (project.out / "write.py").write_text(WRITE)
    project.program("write", f'FOLDER={FOLDER} exec "{sys.executable}" "$OUT/write.py" "$@"')
    project.git("config", "gc.auto", "0")


def seconds():
    """Of the processor, without the kernel's, so that neither the disk nor other tests count."""
    return sum(resource.getrusage(whose).ru_utime for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def ignored(project, work, count):
    project.commit({".gitignore": "*.dat\n", **{f"{FOLDER}/{number}/kept": "" for number in range(100)}})
    saved = work(f"write {count} job; echo {count} > new", setup=f"write {count // 2} setup")
    assert project.git("diff", "--name-only", "main", saved.commit.id) == "new"


def added(project, work, count):
    assert len(project.files(work(f"write {count} job", setup="touch made").commit.id)) == count + 1


def added_by_force(project, work, count):
    project.commit({".gitignore": "*.dat\n"})
    assert len(project.files(work(f"write {count} job; git add -f .").commit.id)) == count + 2


def deleted(project, work, count):
    project.sh(f"write {count} user"), project.commit({})
    assert project.files(work(f"rm -r {FOLDER}").commit.id) == ["shared.txt"]


def moved_though_ignored(project, work, count):
    project.sh(f"write {count} user"), project.commit({}), project.commit({".gitignore": "*.dat\n"})
    assert len(project.files(work(f"mv {FOLDER} moved").commit.id)) == count + 2


def changed_by_setup_too(project, work, count):
    project.sh(f"write {count} user"), project.commit({})
    [flag] = work(f"write {count} job", setup=f"write {count} setup").flags
    assert len(flag.paths) == count


def in_conflict(project, work, count):
    project.sh(f"write {count} user"), project.commit({})
    commit = work(f"write {count} job").commit
    project.sh(f"write {count} other")
    assert len(commits.apply(work.checkout.repository, commit, project.commit({})).conflicts) == count


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "case", [ignored, added, added_by_force, deleted, moved_though_ignored, changed_by_setup_too, in_conflict]
)
def test_ten_times_the_paths_take_about_ten_times_as_long(project, work, case):
    first = project.git("rev-parse", "HEAD")
    taken = []
    for count in (MANY // 10, MANY):
        project.sh(f"git reset -q --hard {first}; git update-ref -d refs/heads/jetpack/work")
        start = seconds()
        case(project, work, count)
        taken.append(seconds() - start)
    assert taken[1] < 25 * taken[0]


def test_no_git_is_started_for_each_file(project, work):
    project.program("git", f'echo >> "$OUT/started"; exec "{project.real_git}" "$@"')
    changed_by_setup_too(project, work, 200)
    assert len((project.out / "started").read_text()) < 100
