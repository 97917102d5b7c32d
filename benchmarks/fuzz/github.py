"""Whatever gh prints. An input has a line of JSON for each call, by words that are in the call. gh is never started."""

import json
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.fuzz.edits import ODD_VALUES, edit_json
from benchmarks.fuzz.stores import use
from coordinator.delivery.following import rules, tasks
from coordinator.delivery.following.permissions import Permissions
from coordinator.delivery.hosting import pull_request
from coordinator.github.errors import GhError
from coordinator.github.gh import Gh, Repo
from coordinator.github.pulls import Pull
from coordinator.service.operations import Service
from datalayer import Invalid, NotFound
from datalayer.registries.deliveries import PullRequest
from tests.support.dummies import token

REPO = "https://github.invalid/o/r"
URL = f"{REPO}/pull/1"
ERRORS = ["HTTP 404", "HTTP 403", "HTTP 502", "unknown flag", "Unknown JSON field", "no checks reported", "rate limit"]
VALUES = [
    *ODD_VALUES,
    *("OPEN", "CLOSED", "MERGED", "FAILURE", "CHANGES_REQUESTED", "Bot", "write", 2, 3, "[check: a]", "http://[", URL),
    *(f"{REPO}/issues/2", "https://github.invalid/o/other/issues/2", f"\x1b[2J {token()[:9]}\x1b[0m{token()[9:]}"),
]


def _comment(id, login):
    return {
        "id": id,
        "author": {"__typename": "User", "login": login},
        "body": "Mend it",
        "url": URL,
        "diffHunk": "@@\n+a",
    }


def _issue(number, login, children=(), blockers=()):
    def links(numbers):
        nodes = [{"number": it, "url": f"{REPO}/issues/{it}", "state": "OPEN"} for it in numbers]
        return {"totalCount": len(nodes), "nodes": nodes}

    return {
        **{
            "number": number,
            "title": "Dig [model: a]",
            "body": "- Deep [check: a]",
            "state": "OPEN",
            "stateReason": "",
        },
        **{"labels": [{"name": "a"}], "author": {"login": login}, "url": f"{REPO}/issues/{number}"},
        **{"subIssues": links(children), "blockedBy": links(blockers)},
    }


THREAD = {"id": "t", "path": "a.py", "line": 3, "startLine": 2, "isResolved": False, "isOutdated": False}
THREAD["comments"] = {"totalCount": 2, "nodes": [_comment("c", "ada"), _comment("d", "eve")]}
CHECK = {"name": "test", "state": "FAILURE", "bucket": "fail", "link": f"{REPO}/actions/runs/1/job/2", "workflow": "CI"}
ABOUT_A_PULL = {
    "pr view": {
        **{"state": "OPEN", "headRefOid": "abc", "baseRefName": "main", "mergeCommit": {"oid": "def"}},
        **{"mergeable": "MERGEABLE", "mergeStateStatus": "BLOCKED", "comments": [_comment("a", "eve")]},
        "reviews": [_comment("b", "ada") | {"state": "CHANGES_REQUESTED"}],
    },
    "pr list": [{"number": 1, "url": URL, "state": "OPEN", "isDraft": False, "headRepositoryOwner": {"login": "o"}}],
    "pr checks": [CHECK],
    "graphql": {"data": {"repository": {"pullRequest": {"reviewThreads": {"nodes": [THREAD]}}}}},
    "check-runs": {"check_runs": [{"name": "test", "conclusion": "failure", "html_url": CHECK["link"]}]},
    "/status": {"statuses": [{"context": "other", "state": "error", "target_url": None, "description": "a"}]},
    "ada/permission": {"permission": "write"},
    "/logs": "error: a",
}
ABOUT_ISSUES = {
    "repo view": {"url": REPO},
    "issue list": [_issue(1, "ada", children=[2]), _issue(3, "eve", blockers=[1, 4])],
    "issue view 2": _issue(2, "ada"),
    "/sub_issues": [{"number": 2, "html_url": f"{REPO}/issues/2", "state": "open"}],
    "/issues/1": {"state_reason": "not_planned"},
    "ada/permission": {"permission": "write"},
}


@contextmanager
def answering(data):
    """A call that has no line fails as one for a missing thing does, and one whose answer is a text fails with that."""
    answers = {}
    for line in data.splitlines():
        with suppress(ValueError, TypeError, RecursionError):
            answers |= json.loads(line)

    def run(command, *, stdout, **_):
        call = " ".join(command)
        assert "\0" not in call, "gh cannot be started with that"
        call.encode()
        answer = next((answer for words, answer in answers.items() if str(words) in call), "HTTP 404")
        if not isinstance(answer, str):
            stdout.write(b"" if "/logs" in call else json.dumps(answer).encode())
            return subprocess.CompletedProcess(command, 0)
        stdout.write(text := answer.encode(errors="replace"))
        return subprocess.CompletedProcess(command, "/logs" not in call, stderr=text)

    with patch("shutil.which", return_value="gh"), patch("subprocess.run", run):
        yield


def _require_plain(text):
    assert "\x1b" not in text, "a terminal would obey it"
    assert token()[9:] not in text, "a secret survives"


def pull(data):
    with Service.open(":memory:") as jetpack:
        item = jetpack.data.tasks.create("Delivered")
        request = PullRequest(item.id, "origin", "work", "origin", "main", "abc", URL, 1)
        try:
            with answering(data):
                seen, logs = _look(request)
        except GhError as error:
            _require_plain(str(error))
            return

        def look(tx):
            work = rules.decide(seen, tasks.known(tx, URL, {})).add
            return tasks.add(tx, request, work, logs, None)

        for task in jetpack._store.write(look):
            _require_plain(task.title + task.description)
            assert (task.check, task.tests, task.model) == (None, None, None), "GitHub's text set a marker"
        assert not jetpack._store.write(look), "a second look added more"
        use(jetpack)


def _look(request):
    repository = SimpleNamespace(top=Path.cwd())
    view = pull_request.view(repository, request)
    assert view.request.state in ("open", "merged", "closed"), "the store cannot hold that state"
    opened = pull_request.Host(repository, Repo.at(URL), None).find_open(request) or request
    assert (type(opened.url), type(opened.number)) == (str, int), "the store cannot hold that pull request"
    reader = Pull(Gh(Path.cwd()), URL, 1)
    overview, threads = reader.overview(), reader.threads()
    checks = reader.checks(overview.head)
    comments = [
        *overview.comments,
        *(it.comment for it in overview.reviews),
        *(c for it in threads for c in it.comments),
    ]
    writers = Permissions().writers(reader, comments)
    failing = {it.name for it in reader.checks_on("base")} - {"test"}
    return rules.Seen(overview, checks, threads, writers, failing), {it.full_name: reader.log(it) for it in checks}


def issues(data):
    """Up to the first NUL is what GitHub says at first, and what follows is what it says later."""
    with Service.open(":memory:") as jetpack:
        for version in data.split(b"\0")[:2]:
            before = list(jetpack.data.export())
            with answering(version):
                try:
                    jetpack.load_issues("label:a", yes=True)
                except (GhError, Invalid, NotFound) as error:
                    _require_plain(str(error))
                    assert list(jetpack.data.export()) == before, "a refusal changed the store"
                    continue
                assert not jetpack.load_issues("label:a").loaded.differences, "the same issues changed something"
        for task in jetpack.list():
            _require_plain(task.title + task.description)
            assert (task.check, task.tests, task.model) == (None, None, None), "an issue's text set a marker"
        use(jetpack)


def _lines(answers):
    return "\n".join(json.dumps({words: answer}) for words, answer in answers.items())


def edit(text, rng):
    versions = text.split("\0")
    at = rng.randrange(len(versions))
    versions[at] = edit_json(versions[at], rng, ERRORS if rng.random() < 0.1 else VALUES)
    return "\0".join(versions)


TARGETS = {
    "gh-pull": (pull, edit, lambda: [_lines(ABOUT_A_PULL), _lines(ABOUT_A_PULL | {"pr checks": "unknown flag"})]),
    "gh-issues": (issues, edit, lambda: [_lines(ABOUT_ISSUES), "\0".join([_lines(ABOUT_ISSUES)] * 2)]),
}
