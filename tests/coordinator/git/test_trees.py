"""A merge of trees gives what `git merge` would give the user, and leaves nothing in their repository but objects."""

import pytest

from coordinator.git import trees
from coordinator.git.repository import Repository

FILES = "find . -path ./.git/objects -prune -o -path ./.jetpack -prune -o -type f -exec cksum {} + | sort"


@pytest.fixture
def merge(project, inside):
    """Merges what two scripts make of the user's HEAD. The user's checkout has neither side."""

    def run(ours, theirs):
        base = project.git("rev-parse", "HEAD")
        commit = (
            "git checkout -q --detach; {}; git add -A; git commit -qm Side; git rev-parse HEAD; git checkout -q main"
        )
        sides = [project.sh(commit.format(script)) for script in (ours, theirs)]
        before = project.sh(FILES)
        merged = trees.merge(Repository(project.repo, "jetpack/work"), base, *sides)
        assert project.sh(FILES) == before
        return merged

    return run


@pytest.mark.parametrize(
    ("file", "rule"),
    [
        (".gitattributes", "log"),
        ("a b/.gitattributes", "/deep/log"),
        (".git/info/attributes", "log"),
        ("../rules", "*"),
    ],
)
def test_a_union_keeps_both_sides_wherever_the_attribute_is_set(project, merge, file, rule):
    project.git("config", "core.attributesFile", "~/rules")
    project.commit({file: f"{rule} merge=union\n", "a b/deep/log": "0\n"})
    tree, conflicts = merge("echo 1 >> 'a b/deep/log'", "echo 2 >> 'a b/deep/log'")
    assert (project.git("show", f"{tree}:a b/deep/log"), conflicts) == ("0\n1\n2", [])


def test_the_attributes_are_those_of_our_side_and_not_of_the_users_checkout(project, merge):
    project.commit({".gitattributes": "old merge=union\n", "old": "", "new": ""})
    merged = merge("echo 'new merge=union' > .gitattributes; echo 1 | tee old > new", "echo 2 | tee old > new")
    assert merged.conflicts == ["old"]


def test_a_file_that_is_not_to_be_merged_conflicts_though_the_edits_are_apart(project, merge):
    project.commit({".gitattributes": "lock -merge\n", "lock": "1\n2\n3\n4\n5\n", "text": "1\n2\n3\n4\n5\n"})
    tree, conflicts = merge("sed -i 1d lock text", "sed -i 5d lock text")
    assert (conflicts, project.git("show", f"{tree}:lock")) == (["lock"], "2\n3\n4\n5")


@pytest.mark.parametrize(
    "driver", ["./join %A %B", './join "%A" "%B"', "sh join '%A' '%B'", "git merge-file --union %A %O %B"]
)
def test_the_users_merge_driver_is_run(project, merge, driver, monkeypatch):
    (project.out / "100% odd").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(project.out / "100% odd"))
    project.write({"join": '#!/bin/sh\ncat "$2" >> "$1"\n'})
    project.sh("chmod +x join")
    project.git("config", "merge.join.driver", driver)
    project.commit({".gitattributes": "shared.txt merge=join\n"})
    tree, conflicts = merge("echo 1 > shared.txt", "echo 2 > shared.txt")
    assert (project.git("show", f"{tree}:shared.txt"), conflicts) == ("1\n2", [])


@pytest.mark.parametrize(
    ("ours", "theirs", "conflict"),
    [
        ("echo 1 > shared.txt", "echo 2 > shared.txt", "shared.txt"),
        (r"printf '1\0' > shared.txt", r"printf '2\0' > shared.txt", "shared.txt"),
        ("rm shared.txt", "echo 2 > shared.txt", "shared.txt"),
        ("echo 1 > shared.txt", "rm shared.txt", "shared.txt"),
        ("echo 1 > docs", "mkdir docs; echo 2 > docs/page", "docs"),
        ("mkdir docs; echo 1 > docs/page", "echo 2 > docs", "docs"),
        ("echo 1 > docs", "ln -s shared.txt docs", "docs"),
        ("echo 1 > 'é \"\n'", "echo 2 > 'é \"\n'", 'é "\n'),
    ],
)
def test_a_conflict_is_named_by_its_file(merge, ours, theirs, conflict):
    assert set(map(trees.without_side, merge(ours, theirs).conflicts)) == {conflict}


def test_a_file_against_a_folder_loses_neither(project, merge):
    tree, _ = merge("echo file > docs", "mkdir docs; echo page > docs/page")
    texts = [project.git("show", f"{tree}:{path}") for path in project.files(tree)]
    assert sorted(texts) == ["begun", "file", "page"]


def test_an_edit_follows_a_rename(project, merge):
    tree, conflicts = merge("mv shared.txt moved", "echo edit >> shared.txt")
    assert (project.files(tree), project.git("show", f"{tree}:moved"), conflicts) == (["moved"], "begun\nedit", [])
