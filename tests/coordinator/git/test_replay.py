import pytest

from coordinator.git import replay
from coordinator.git.replay import Step

LINES = "seq 20 > long"
ODD = r"""echo a > "$(printf 'é "\\\n\377')"; ln -s nowhere link; chmod +x long"""


def history(project, start, *scripts):
    steps = "".join(f"{it}; git add -A; git commit -qm x --allow-empty; git rev-parse HEAD\n" for it in scripts)
    return project.sh(f"git switch -q --detach {start}\n{steps}").split()


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("sed -i 1d long", [ODD, "sed -i 10d long", "true", "sed -i 15d long; rm shared.txt"]),
        ("git mv long moved", ["sed -i 10d long", "rm shared.txt; mkdir shared.txt; touch shared.txt/inner"]),
    ],
)
def test_each_step_has_the_files_that_a_cherry_pick_gives(project, repository, theirs, ours):
    start, onto = history(project, "main", LINES, theirs)
    made = history(project, start, *ours)
    picked = history(project, onto, *(f"git cherry-pick -n {commit} >&2" for commit in made))
    before = project.git("for-each-ref")
    replayed = replay.replay(repository, onto, list(map(Step, [start, *made], made)))
    assert (replayed.trees, replayed.conflicts) == (list(map(repository.tree_of, picked)), [])
    assert project.git("for-each-ref") == before


@pytest.mark.parametrize(
    ("theirs", "ours"), [("echo 1 > new", "echo 2 > new"), ("mkdir new; touch new/inner", "echo 2 > new")]
)
def test_a_conflict_is_named_and_takes_the_resolved_version(project, repository, theirs, ours):
    [onto] = history(project, "main", theirs)
    first, resolved, last = history(project, "main", f"{ours}; touch other", "echo both > new", "echo later >> new")
    steps = [Step(project.git("rev-parse", "main"), first), Step(resolved, last)]
    replayed = replay.replay(repository, onto, steps, last)
    assert (replayed.conflicts, replayed.trees) == (["new"], [repository.tree_of(resolved), repository.tree_of(last)])
