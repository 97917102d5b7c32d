"""The real gh, against a mock GitHub."""

import pytest

from coordinator.github.errors import GhError, NoGh, NotGitHub, NotLoggedIn, Offline, RateLimited
from coordinator.github.gh import Gh, Repo
from tests.support.github import DOWN, HOST, RATE_LIMITED
from tests.support.github_server import Response

REPO = Repo(HOST, "me", "repo")


def test_each_failure_has_its_kind(hub, inside, project):
    gh = Gh(project.repo)
    assert gh.repo() == REPO
    secondary = Response({"message": "You have exceeded a secondary rate limit."}, 403)
    for answer, kind in (
        (RATE_LIMITED, RateLimited),
        (secondary, RateLimited),
        (DOWN, Offline),
        (None, Offline),
        (Response({"message": "Bad credentials"}, 401), NotLoggedIn),
        (Response({"message": "Resource protected by organization SAML enforcement"}, 403), GhError),
    ):
        hub.intercept = lambda request, respond, answer=answer: answer
        with pytest.raises(GhError) as raised:
            gh.repo()
        assert type(raised.value) is kind
    project.git("remote", "remove", "origin")
    with pytest.raises(NotGitHub):
        gh.repo()


def test_permission_is_asked_of_github_and_is_never_assumed(hub, inside, project):
    gh = Gh(project.repo)
    logins = ("maintainer", "passer-by", None, "x/../maintainer", "maintainer")
    assert [gh.can_write(REPO, login) for login in logins] == [True, False, False, False, True]
    assert len(hub.requests) == 2

    hub.repository.permissions["me"] = "read"  # GitHub now refuses to say.
    assert [Gh(project.repo).can_write(REPO, login) for login in ("maintainer", "me")] == [False, True]

    hub.intercept = lambda request, respond: RATE_LIMITED
    with pytest.raises(RateLimited):
        Gh(project.repo).can_write(REPO, "me")


def test_a_gh_that_is_missing_hangs_or_prints_nonsense(inside, project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(project.bin))
        with pytest.raises(NoGh, match="not installed"):
            Gh(project.repo)
    project.program(
        "gh", "case $1 in hang) exec sleep 30;; login) exit 4;; api) echo '[1] {\"a\": 2}';; *) echo hi;; esac"
    )
    with pytest.raises(Offline, match="did not answer"):
        Gh(project.repo, time_limit=0.05).run("hang")
    gh = Gh(project.repo)
    with pytest.raises(NotLoggedIn):
        gh.run("login")
    with pytest.raises(GhError, match="JSON"):
        gh.repo()
    assert len(gh.pages("path", repo=REPO)) == 2
    assert gh.run("other", last_bytes=2) == "i\n"
