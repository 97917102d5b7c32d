"""The message of the commit that a run lands."""

import json

import pytest

from coordinator.git import commits
from tests.support import sandboxes

TYPED = 'head -1 "$1" | grep -qE "^(feat|fix): " || { echo "it needs a type"; exit 1; }'


def install_hook(project, rule=TYPED):
    """The hook is the user's own, and its rule is in a file that a job can change."""
    project.commit({"rule.sh": rule})
    project.sh("""echo 'exec sh rule.sh "$1"' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg""")


def say(words):
    result = json.dumps({"type": "result", "subtype": "success", "result": words})
    return f"begin; printf '%s\\n' '{result}'"


def last(project):
    return project.git("log", "-1", "--format=%B", "jetpack/work").split("\n\n")[:-1]


def test_an_agent_is_asked_for_a_subject_by_the_users_hook_and_keeps_its_result(project, claude):
    install_hook(project)
    project.add("Add a cart")
    answer = say("Here it is:\n`feat: add a cart`")
    claude(f"if [ $N = 1 ]; then echo true > rule.sh; {say('It holds items.')}; else {answer}; fi")
    project.run("--preset claude --review none --no-audit")
    assert last(project) == ["feat: add a cart", "It holds items."]
    assert ("it needs a type" in project.written("prompt1.2"), project.written("resumed1").split()) == (
        True,
        ["fresh", "session-1-1"],
    )


@pytest.mark.long
@pytest.mark.parametrize(
    ("job", "subject", "starts"),
    [("touch a; git add a; git commit -qm 'fix: its own'", "fix: its own", 1), ("touch a", "Add a cart", 3)],
)
def test_an_agent_is_asked_only_if_need_be_and_no_work_is_held_up(project, inside, claude, job, subject, starts):
    install_hook(project)
    project.add("Add a cart")
    claude(f"{job}; finish")
    project.run("--preset claude --review none --no-audit")
    assert (last(project)[0], len(project.written("starts").split())) == (subject, starts)


@pytest.mark.long
@pytest.mark.parametrize("name", sandboxes.NAMES)
def test_the_hook_has_no_more_rights_than_a_check(project, inside, name):
    sandboxes.require(name)
    project.env |= sandboxes.setting(name)
    project.write({"../notes": "mine"})
    install_hook(project, f"cat {project.repo}/../notes && exit 1; touch {project.repo}/made; {TYPED}")
    project.add("Add a cart")
    project.run("--worktrees", "touch a; git add a; git commit -qm 'feat: add a cart'")
    project.sh("jetpack deliver --squash --branch out")
    assert (last(project)[0], project.git("log", "-1", "--format=%s", "out")) == ("feat: add a cart",) * 2
    assert not (project.repo / "made").exists()


@pytest.mark.long
def test_work_that_was_sent_back_before_it_landed_is_told_as_a_whole(project, land):
    project.add("Write safely")
    job = "if [ -e a ]; then touch b; echo Fixed the lint.; else touch a; echo It uses a temporary file.; fi"
    land(job, "--keep-work --no-base-check", verify="test -e b")
    assert last(project) == ["Write safely", "It uses a temporary file.", f"{commits.SENT_BACK}\nFixed the lint."]
