import pytest

from coordinator.checkouts import huge_files


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(huge_files, "MOST_BYTES", 1000)


def test_one_is_named_and_never_stored(project, work):
    project.commit({".gitignore": "forced\nhidden.py\n"})
    saved = work("""touch small; git init -q web; truncate -s 1001 new shared.txt hidden.py web/nested
        truncate -s 1002 forced; git add -f forced""")
    assert project.git("diff", "--name-only", "main", saved.commit.id) == "small"
    assert [it.paths for it in saved.flags] == [("forced", "new", "shared.txt", "web/nested")]
    sizes = project.git("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)").split()
    assert max(map(int, sizes)) < 1000


def test_a_project_that_has_one_may_move_it(project, work):
    project.commit({"model": "x" * 2000})
    assert project.files(work("mv model moved").commit.id) == ["moved", "shared.txt"]


def test_one_that_lfs_turns_into_a_pointer_lands(project, work):
    project.git("config", "filter.lfs.clean", "wc -c")
    saved = work("echo 'model filter=lfs' > .gitattributes; truncate -s 2000 model other")
    assert project.git("show", f"{saved.commit.id}:model") == "2000"
    assert [it.paths for it in saved.flags] == [("other",)]
