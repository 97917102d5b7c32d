"""`load --issues` with the real gh."""

import re

import pytest

from coordinator.github import issues as reading
from tests.support import github, hosted_issues
from tests.support.hosted_issues import Issues


@pytest.fixture
def issues(hub, inside):
    return Issues(hub)


def statuses(cli, which):
    loaded = cli("load", "--issues", which, "--json").json
    return {task["title"]: task["status"] for task in loaded["tasks"] if task["itemType"] == "task"}


def test_issues_are_read_with_their_links_authors_and_reasons(hub, issues, cli):
    hub.page_size = 1
    first, second = issues.add(1, "First"), issues.add(2, "Ghost", author=None)
    issues.add(3, "Parent", children=[first, second], labels=["To do, soon"])
    last = issues.add(4, "Last", blockers=[first, issues.elsewhere(2, closed_as="COMPLETED")], labels=["To do, soon"])
    assert statuses(cli, "label:to do, soon") == {"First": "ready", "Ghost": "pending", "Last": "blocked"}
    first.closed_as, last.closed_as = "COMPLETED", "NOT_PLANNED"
    assert statuses(cli, "label:To do, soon") == {"First": "completed", "Ghost": "pending", "Last": "dropped"}
    assert "has no issue #9" in cli("load", "--issues", "9", code=None).err


@pytest.mark.long
def test_more_issues_and_links_than_a_page_or_a_search_holds(hub, issues, cli, monkeypatch):
    for module in (reading, hosted_issues):
        monkeypatch.setattr(module, "MOST_FOUND", 101)
    blockers = [issues.add(number, f"T{number}", labels=["agent"]) for number in range(1, 104)]
    issues.add(200, "Last", labels=["agent"], blockers=blockers), issues.add(201, "Other")
    loaded = cli("load", "--issues", "label:agent", "--json").json
    assert (len(loaded["tasks"]), len(loaded["tasks"][-1]["dependencies"])) == (104, 103)


@pytest.mark.long
def test_an_outage_changes_nothing(hub, issues, cli, project):
    issues.add(1, "First")
    statuses(cli, "1")
    hub.intercept = lambda request, respond: github.DOWN if b"Issue" in request.body else respond(request)
    assert "cannot be reached" in cli("load", "--issues", "1", code=1).err
    assert project.tasks.get("1.1").status == "ready"


@pytest.mark.long
def test_the_pull_request_closes_the_issues_that_it_does_and_no_others(hub, issues, cli, land):
    for number, title in ((11, "Fixes #14 for @ada"), (12, "Changes nothing"), (13, "Fails"), (14, "Not loaded")):
        issues.add(number, title)
    cli("load", "--issues", "11,12,13")
    land('[ $T != 1 ] || { touch a; echo "Closes #13"; }; [ $T != 3 ]', code=None, verify="true")
    cli("deliver", "--pr")
    [pull] = hub.pulls
    published = "\n".join([pull.title, pull.body, hub.repository.git("log", "--format=%B", pull.branch)])
    assert re.findall(r"(?i)(?:closes|fixes) #\d+|@ada", published) == ["Closes #11"]
