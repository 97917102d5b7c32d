"""With the real gh, against the mock of GitHub."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from coordinator.github.errors import Offline
from tests.support import dummies, github
from tests.support.github import hub

__all__ = ["hub"]
JOB = 'echo $JETPACK_TASK_ID >> "file$T"'


@pytest.fixture
def planned(project, hub, inside):
    project.commit({"plan.md": "# Shop\n- [ ] Cart\n"})
    project.git("push", "-q")
    project.jetpack.load(project.repo / "plan.md")


@pytest.fixture
def pull(hub, planned, land, cli):
    land(JOB)
    cli("deliver", "--pr")
    return hub.pulls[0]


def more(project, title="Prices", **values):
    return project.tasks.create(title, parent_id="1", **values).id


def shown(hub, pull, path):
    return hub.repository.git("show", f"{pull.head}:{path}")


def test_a_pull_request_is_pushed_only_when_asked_and_its_words_stay_text(project, hub, land, cli):
    project.add("--web $(touch pwned) @all")
    land('touch a; echo "# Closes #1"')
    cli("deliver")
    assert hub.repository.git("branch") == "* main"
    made = cli("deliver", "--pr", "--json").json
    [pull] = hub.pulls
    assert (made["url"], pull.branch, pull.base) == (pull.url, "jetpack/web-touch-pwned-all", "main")
    assert (pull.title, "Closes #1" in pull.body) == ("--web $(touch pwned) \uff20all", False)


def test_delivering_again_adds_to_what_others_pushed_which_the_agents_get_too(project, hub, pull, land, cli):
    theirs = hub.repository.push(pull.branch, "echo reviewed > file1")
    main = hub.repository.push("main", "touch moved")
    project.jetpack.reject("1.1.1", "Go on")
    later = more(project, place="inbox")
    land("cat file1 moved > seen; echo again >> file1", code=None)
    cli("deliver")
    cli("deliver", "--pr")
    assert (shown(hub, pull, "seen"), shown(hub, pull, "file1")) == ("reviewed", "reviewed\nagain")
    assert (hub.repository.git("rev-list", theirs, main, "--not", pull.head), pull.is_draft) == ("", True)
    subjects = hub.repository.git("log", "--first-parent", "--format=%s", f"main..{pull.head}").split("\n")
    assert subjects == ["Cart", "Merge origin/main", "Colleague", "Cart"]
    before = pull.head
    project.tasks.drop(later)
    cli("deliver", "--pr")
    assert (hub.pulls, pull.head, pull.is_draft, "Prices" in pull.body) == ([pull], before, False, False)


@pytest.mark.long
def test_a_push_of_others_that_conflicts_goes_to_an_agent(project, hub, pull, land, cli):
    more(project)
    land("echo agent >> file1")
    theirs = hub.repository.push(pull.branch, "echo reviewer >> file1")
    assert "conflicts with origin/jetpack/shop in: file1" in cli("deliver", "--pr", code=1).err
    land("sed -i '/^[<=>]/d' file1")
    cli("deliver", "--pr")
    assert shown(hub, pull, "file1").split() == ["bd-0001.1.1", "agent", "reviewer"]
    assert hub.repository.git("rev-parse", f"{pull.head}^") == theirs


@pytest.mark.long
def test_a_branch_that_somebody_rewrote_is_not_put_back(project, hub, pull, land, cli):
    project.sh(f"git clone -q -b {pull.branch} {hub.repository.path} .", project.out)
    project.sh("echo amended > file1; git commit -qa --amend -m Theirs; git push -qf", project.out)
    theirs = pull.head
    more(project)
    land("cp file1 seen")
    cli("deliver", "--pr")
    assert (shown(hub, pull, "seen"), hub.repository.git("rev-parse", f"{pull.head}^")) == ("amended", theirs)


@pytest.mark.long
def test_a_push_in_the_middle_of_a_delivery_is_kept(project, hub, pull, land, cli):
    more(project)
    land(JOB)
    clone = f"git clone -q -b {pull.branch} {hub.repository.path} $OUT/late"
    late = f"test -d $OUT/late || {{ {clone}; cd $OUT/late; touch late; git add .; git commit -qm Late; git push -q; }}"
    cli("deliver", "--pr", "--verify", late)
    assert {"late", "file2"} <= set(hub.repository.files(pull.head))


@pytest.mark.long
@pytest.mark.parametrize("is_open", [False, True])
def test_from_its_own_branch(project, hub, planned, land, cli, is_open):
    land(JOB)
    cli("deliver", *["--pr"] * is_open)
    project.git("switch", "-q", "jetpack/shop")
    mine = project.commit({"mine": "by hand\n"})
    more(project)
    land(JOB)
    assert "what you committed on jetpack/shop" in cli("deliver", "--pr").err
    [pull] = hub.pulls
    assert (pull.branch, pull.base, project.git("rev-parse", "HEAD", f"{pull.head}^")) == (
        "jetpack/shop",
        "main",
        f"{mine}\n{mine}",
    )
    assert ("file2" in hub.repository.files(pull.head), project.git("status", "--porcelain")) == (True, "")


@pytest.mark.long
def test_from_a_fork_it_follows_and_targets_the_project(project, hub, planned, land, cli):
    upstream = hub.repository.parent = hub.host("org/repo")
    project.git("remote", "add", "upstream", f"{upstream.url}.git")
    project.git("push", "-q", "upstream", "main")
    upstream.push("main", "touch moved")
    land(JOB)
    for _ in range(2):
        cli("deliver", "--pr")
    [pull] = upstream.pulls
    assert (pull.source, "moved" in hub.repository.files(pull.head)) == (hub.repository, True)


@pytest.mark.long
@pytest.mark.parametrize("squash", [True, False])
@pytest.mark.parametrize("is_same_plan", [True, False])
def test_after_the_merge_new_work_starts_clean(project, hub, pull, land, cli, squash, is_same_plan):
    hub.repository.push(pull.branch, "echo reviewed > file1")
    pull.merge(squash=squash)
    if is_same_plan:
        more(project)
    else:
        project.add("Prices")
    land("cp file1 seen")
    assert project.git("log", "--format=%s", "origin/main..jetpack/work") == "Prices"
    cli("deliver", "--pr")
    second = hub.pulls[1]
    assert hub.repository.git("diff", "--name-only", "main", second.head) == "seen"
    assert (shown(hub, second, "seen"), "Cart" in second.body) == ("reviewed", False)


@pytest.mark.long
@pytest.mark.parametrize("has_more", [False, True])
def test_a_commit_of_the_users_that_was_squashed_with_the_work_does_not_come_in_again(
    project, hub, land, cli, has_more
):
    project.commit({"plan.md": "# Shop\n- [ ] Cart\n"})
    project.jetpack.load(project.repo / "plan.md")
    land(JOB)
    cli("deliver", "--pr")
    hub.repository.push("jetpack/shop", "echo reviewed > file1")
    hub.pulls[0].merge()
    if has_more:
        project.commit({"mine": ""})
    project.add("Prices")
    land("touch prices")
    assert ("1 commit of yours" in cli("deliver", "--pr").err) == has_more
    assert hub.repository.git("diff", "--name-only", "main", hub.pulls[1].head).split() == [
        *["mine"] * has_more,
        "prices",
    ]


@pytest.mark.long
def test_a_revert_reaches_it_as_one_more_commit_and_takes_the_tick_back(project, hub, pull, land, cli):
    first = pull.head
    project.jetpack.reject("1.1.1", "No", revert=True)
    land("true", "--until 0s", code=None)
    cli("deliver", "--pr")
    assert hub.repository.git("diff", "main", pull.head) == ""
    assert (hub.repository.git("rev-parse", f"{pull.head}^"), pull.is_draft) == (first, True)
    assert "Still open" in pull.body


@pytest.mark.long
def test_a_push_that_the_users_hook_refuses_is_made_up_for_later(project, hub, pull, land, cli):
    project.sh("printf '#!/bin/sh\\necho Not now; exit 1' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push")
    more(project)
    land(JOB)
    assert "Not now" in cli("deliver", "--pr", code=1).err
    project.sh("rm .git/hooks/pre-push")
    cli("deliver", "--pr")
    assert hub.repository.git("log", "--format=%s", f"main..{pull.head}") == "Prices\nCart"


@pytest.mark.long
def test_the_same_commit_passes_the_same_check_only_once(project, pull, cli):
    for word in ("one", "one", "two"):
        cli("deliver", "--pr", "--verify", f"echo {word} >> $OUT/checked")
    assert project.written("checked") == "one\ntwo"


@pytest.mark.long
def test_each_plan_has_its_own_and_neither_gets_what_was_pushed_to_the_other(project, hub, pull, land, cli):
    hub.repository.push(pull.branch, "touch review")
    (project.out / "other.md").write_text("# Other\n- Elsewhere\n")
    project.jetpack.load(project.out / "other.md")
    land("touch other")
    assert "other plans: bd-0001" in cli("deliver", "--pr").err
    assert hub.repository.git("diff", "--name-only", "main", hub.pulls[1].head) == "other"
    before = pull.head
    cli("deliver", "1", "--pr")
    assert pull.head == before


@pytest.mark.long
def test_the_login_and_the_base_are_checked_before_the_push(project, hub, planned, land, cli, monkeypatch):
    project.git("switch", "-qc", "feature")
    land(JOB)
    assert "git push origin feature" in cli("deliver", "--pr", code=1).err
    project.git("push", "-q", "origin", "feature")
    project.commit({"private": ""})
    with monkeypatch.context() as patch:
        patch.setenv("GH_TOKEN", "another")
        assert "gh auth login" in cli("deliver", "--pr", code=1).err
    assert hub.repository.tip("jetpack/shop") is None
    assert "1 commit of yours that origin/feature lacks" in cli("deliver", "--pr").err
    assert hub.pulls[0].base == "feature"


@pytest.mark.long
def test_an_outage_loses_nothing_and_opens_no_second_one(project, hub, planned, land, cli):
    land(JOB)
    hub.intercept = lambda request, respond: github.DOWN
    with pytest.raises(Offline, match="jetpack/shop is made"):
        project.jetpack.deliver(pr=True)
    hub.intercept = lambda request, respond: [respond(request), github.DOWN][bool(hub.pulls)]
    with pytest.raises(Offline):
        project.jetpack.deliver(pr=True)
    hub.intercept = lambda request, respond: respond(request)
    assert [cli("deliver", "--pr", "--json").json["url"]] == [pull.url for pull in hub.pulls]


@pytest.mark.long
def test_deliveries_at_the_same_time_open_one(project, hub, planned, land):
    land(JOB)
    with ThreadPoolExecutor() as pool:
        command = "jetpack deliver --pr --verify 'echo >>$OUT/checked'"
        list(pool.map(project.sh, [command] * 3))
    assert (len(hub.pulls), (project.out / "checked").read_text()) == (1, "\n")


@pytest.mark.long
def test_a_clone_finds_the_one_that_another_opened_and_did_not_record(project, hub, pull, cli):
    project.sh("git branch -D jetpack/shop")
    project.sh("git for-each-ref --format='delete %(refname)' refs/jetpack/deliveries | git update-ref --stdin")
    with closing(sqlite3.connect(project.repo / ".jetpack" / "jetpack.db")) as store, store:
        store.execute("DELETE FROM pull_requests")
    before = pull.head
    assert (cli("deliver", "--pr", "--json").json["url"], hub.pulls, pull.head) == (pull.url, [pull], before)


@pytest.mark.long
def test_it_does_not_stay_a_draft_because_an_answer_was_lost(project, hub, pull, cli):
    def lose_the_answer(request, respond):
        answer = respond(request)
        return None if b"convertPullRequestToDraft" in request.body else answer

    later = more(project)
    hub.intercept = lose_the_answer
    cli("deliver", "--pr", code=1)
    assert pull.is_draft
    project.tasks.drop(later)
    cli("deliver", "--pr")
    assert not pull.is_draft


@pytest.mark.long
def test_what_others_pushed_is_not_undone_though_the_integration_branch_could_not_take_it(
    project, hub, pull, land, cli
):
    more(project)
    land(JOB)
    hub.repository.push(pull.branch, "touch theirs")
    project.git("switch", "-q", "jetpack/work")
    refused = cli("deliver", "--pr", code=None)
    project.git("switch", "-q", "main")
    cli("deliver", "--pr")
    assert {"theirs", "file2"} <= set(hub.repository.files(pull.head))
    assert "jetpack/work is checked out" in refused.err


@pytest.mark.long
def test_a_secret_is_pushed_only_if_a_person_has_approved_it_or_pushed_it(project, hub, planned, land, cli):
    approved = dummies.token()
    unread = approved[:4] + approved[:3:-1]
    land(f"echo {approved} > fixture", "--attempts 1", code=5)
    project.jetpack.approve("1.1.1")
    land("false")
    project.git("switch", "-q", "jetpack/work")
    project.commit({"notes": f"{unread}\n"})
    project.commit({"notes": "gone again\n"})
    project.git("switch", "-q", "main")
    said = " ".join(cli("deliver", "--pr", code=1).err.split())
    assert ("notes:1 has a GitHub token" in said, "fixture" in said, unread in said) == (True, False, False)
    assert hub.repository.tip("jetpack/shop") is None
    project.git("push", "-q", "origin", "jetpack/shop")
    more(project)
    land(JOB)
    cli("deliver", "--pr")
    assert "file2" in hub.repository.files(hub.pulls[0].head)


@pytest.mark.parametrize(
    ("branch", "place"),
    [
        ("main", "notes:1"),
        pytest.param("main", "the message of", marks=pytest.mark.long),
        pytest.param("jetpack/work", "the message of", marks=pytest.mark.long),
    ],
)
def test_a_secret_in_a_commit_that_the_user_has_not_pushed_stops_the_push(
    project, hub, planned, land, cli, branch, place
):
    token = dummies.token()
    text, message = (token, "Notes") if place == "notes:1" else ("none", token)
    land(JOB)
    project.sh(f"git switch -q {branch}; echo {text} > notes; git add notes; git commit -qm {message}")
    project.git("switch", "-q", "main")
    said = " ".join(cli("deliver", "--pr", code=1).err.split())
    assert (place in said, token in said) == (True, False)
    assert hub.repository.tip("jetpack/shop") is None


@pytest.mark.long
def test_another_host_gets_the_branch_and_the_user_the_description(project, hub, planned, land, cli):
    project.git("remote", "set-url", "origin", str(hub.repository.path))
    land(JOB)
    said = cli("deliver", "--pr")
    first = hub.repository.tip("jetpack/shop")
    assert ("Cart" in said.out, "no pull request" in said.err, hub.pulls) == (True, True, [])
    more(project)
    land(JOB)
    cli("deliver", "--pr")
    assert hub.repository.git("rev-parse", "jetpack/shop^") == first
