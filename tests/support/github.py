"""A mock GitHub for the real gh and the real git, backed by bare repositories.

gh speaks plain HTTP to the host `github.localhost`, and `GitHub.env` sends that to the mock as a proxy. To answer more,
add to `routes`, to `root` (GraphQL's queries and mutations) or to a repository's `fields`."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from itertools import count

import pytest

from tests.support.github_graphql import Refusal, connection, execute
from tests.support.github_pulls import Comment, Pull, user
from tests.support.github_server import Response, Server, git_response

HOST = "github.localhost"
TOKEN = "dummy-token-of-the-mock-github"
RATE_LIMITED = Response({"message": "API rate limit exceeded for user ID 1."}, 403)
DOWN = Response({"message": "Service Unavailable"}, 503)
NOT_FOUND = Response({"message": "Not Found"}, 404)
REPOSITORY = r"/repos/([^/]+/[^/]+)"


def programs():
    """Each gh to test with: those that JETPACK_TEST_GH lists as a PATH does, or else the one on the PATH."""
    listed = [path for path in os.environ.get("JETPACK_TEST_GH", "").split(os.pathsep) if path]
    return listed or [shutil.which("gh")]


# Only the first runs in `make test`.
EVERY_GH = [pytest.param(it, id=f"gh{n}", marks=[pytest.mark.long] if n else []) for n, it in enumerate(programs())]
IS_CI = bool(os.environ.get("CI"))


class Hosted:
    """A repository on the mock."""

    def __init__(self, hub, full_name, parent=None):
        self.hub, self.full_name, self.parent = hub, full_name, parent
        self.owner, self.name = full_name.split("/")
        self.url = f"http://{HOST}/{full_name}"
        self.path = hub.folder / f"{full_name}.git"
        self.path.mkdir(parents=True)
        self.git("init", "-q", "--bare", "-b", "main")
        self.permissions = {hub.login: "admin", "maintainer": "write"}
        self.pulls = []
        self.fields = {}
        self.next_number = count(1).__next__

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.path, env=self.hub.git_env, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def tip(self, branch):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}") or None

    def files(self, commit):
        return self.git("ls-tree", "-r", "--name-only", commit).split()

    def push(self, branch, script):
        """A colleague commits what a shell script does. Returns the commit."""
        steps = f'git clone -q -b "$1" "$0" .; {script}\ngit add -A; git commit -qm Colleague; git push -q'
        with tempfile.TemporaryDirectory(dir=self.hub.folder) as clone:
            subprocess.run(["sh", "-ec", steps, self.path, branch], cwd=clone, env=self.hub.git_env, check=True)
        return self.tip(branch)

    def _pull(self, number):
        for pull in self.pulls:
            if pull.number == number:
                return pull.node()
        raise Refusal(f"Could not resolve to a PullRequest with the number of {number}.", "NOT_FOUND")

    def _pulls(self, headRefName=None, baseRefName=None, states=None, **paging):
        found = [it for it in self.pulls if headRefName in (None, it.branch) and baseRefName in (None, it.base)]
        return connection([it.node() for it in reversed(found) if not states or it.state in states])(**paging)

    def node(self):
        return {
            "id": self.full_name,
            "name": self.name,
            "nameWithOwner": self.full_name,
            "owner": user(self.owner),
            "url": self.url,
            "isFork": bool(self.parent),
            "parent": self.parent and self.parent.node,
            "hasIssuesEnabled": True,
            "viewerPermission": self.permissions.get(self.hub.login, "read").upper(),
            "defaultBranchRef": {"name": "main"},
            "pullRequest": self._pull,
            "pullRequests": self._pulls,
            **self.fields,
        }


class GitHub:
    def __init__(self, folder):
        self.folder = folder
        self.login = "me"
        self.page_size = 100
        self.git_env = {"HOME": str(folder), "PATH": "/usr/bin:/bin"}
        for role in ("AUTHOR", "COMMITTER"):
            self.git_env |= {f"GIT_{role}_NAME": "Colleague", f"GIT_{role}_EMAIL": "colleague@example.com"}
        self.repositories = {}
        self.repository = self.host("me/repo")
        self.checks = {}
        """By commit."""
        self.ci = lambda commit: []
        """Gives the checks of a commit that `checks` lacks. It is asked until it gives some."""
        self.requests = []
        """Those to the API."""
        self.intercept = lambda request, respond: respond(request)
        """Replace it to spoil an answer of the API. With None for an answer, the connection is lost."""
        self.intercept_git = self.intercept
        """The same, for a fetch or a push."""
        self.routes = {
            "POST /graphql": self._graphql,
            "GET /user": lambda request: {"login": self.login},
            f"GET {REPOSITORY}/collaborators/([^/]+)/permission": self._permission,
            f"GET {REPOSITORY}/commits/(.+)/check-runs": self._check_runs,
            f"GET {REPOSITORY}/commits/(.+)/status": self._statuses,
            rf"GET {REPOSITORY}/actions/jobs/(\d+)/logs": self._log,
        }
        self.root = {
            "viewer": lambda: user(self.login),
            "repository": self._repository,
            "node": lambda id: self._pull(id).node(),
            "__type": lambda name: {"fields": []},  # gh asks which of its newer features a host has.
            "createPullRequest": self._create,
            "updatePullRequest": self._update,
            "markPullRequestReadyForReview": lambda input: self._set_draft(input, False),
            "convertPullRequestToDraft": lambda input: self._set_draft(input, True),
            "addComment": self._comment,
            "addPullRequestReviewThreadReply": self._reply,
        }
        self.lock = threading.RLock()
        """Hold it to change several things between two requests."""
        self._server = Server(self._respond)
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), self._server.url)
        self.env = {"GH_HOST": HOST, "GH_TOKEN": TOKEN, "GH_TELEMETRY": "false", **proxies}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.close()

    def host(self, full_name, parent=None):
        self.repositories[full_name] = Hosted(self, full_name, parent)
        return self.repositories[full_name]

    def serve(self, project, gh):
        """Gives a project that gh and a login, and `repository` as its origin."""
        if not gh:
            (pytest.fail if IS_CI else pytest.skip)("gh is not installed, so its tests did not run")
        (project.bin / "gh").symlink_to(gh)
        project.env |= self.env
        project.git("remote", "add", "origin", f"{self.repository.url}.git")
        project.git("push", "-qu", "origin", "main")

    @property
    def pulls(self):
        return [pull for repository in self.repositories.values() for pull in repository.pulls]

    def checks_of(self, commit):
        if not self.checks.get(commit):
            self.checks[commit] = self.ci(commit)
        return self.checks[commit]

    def _respond(self, request):
        with self.lock:
            if ".git/" in request.path:
                return self.intercept_git(request, lambda it: git_response(it, self.folder, self.git_env))
            self.requests.append(request)
            return self.intercept(request, self._route)

    def _route(self, request):
        if request.headers.get("authorization") != f"token {TOKEN}":
            return Response({"message": "Bad credentials"}, 401)
        for pattern, route in self.routes.items():
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                answer = route(request, *found.groups())
                return answer if isinstance(answer, Response) else Response(answer)
        return NOT_FOUND

    # REST

    def _permission(self, request, name, login):
        permissions = self.repositories[name].permissions
        if permissions.get(self.login) not in ("admin", "write"):
            return Response({"message": "Must have push access to view collaborator permission."}, 403)
        return {"permission": permissions.get(login, "read")}

    def _check_runs(self, request, name, ref):
        repository = self.repositories[name]
        runs = [it.record(repository) for it in self.checks_of(repository.git("rev-parse", ref)) if not it.is_status]
        return {"total_count": len(runs), "check_runs": runs}

    def _statuses(self, request, name, ref):
        repository = self.repositories[name]
        checks = self.checks_of(repository.git("rev-parse", ref))
        return {"statuses": [it.record(repository) for it in checks if it.is_status]}

    def _log(self, request, name, job):
        logs = [check.log for checks in self.checks.values() for check in checks if check.id == int(job)]
        if not any(logs):
            return NOT_FOUND
        return Response(logs[0].encode(), headers=(("Content-Type", "text/plain"),))

    # GraphQL

    def _graphql(self, request):
        sent = json.loads(request.body)
        return execute(self.root, sent["query"], sent.get("variables"))

    def _repository(self, owner, name):
        if f"{owner}/{name}" not in self.repositories:
            raise Refusal(f"Could not resolve to a Repository with the name '{owner}/{name}'.", "NOT_FOUND")
        return self.repositories[f"{owner}/{name}"].node()

    def _pull(self, id):
        return next(pull for pull in self.pulls if pull.id == id)

    def _create(self, input):
        target = self.repositories[input["repositoryId"]]
        owner, _, branch = input["headRefName"].rpartition(":")
        source = self.repositories.get(f"{owner or target.owner}/{target.name}")
        if not (source and source.tip(branch) and target.tip(input["baseRefName"])):
            raise Refusal("Head sha can't be blank, Base sha can't be blank, Head ref must be a branch")
        if any((it.source, it.branch, it.state) == (source, branch, "OPEN") for it in target.pulls):
            raise Refusal(f"A pull request already exists for {source.owner}:{branch}.")
        self._require_short(input)
        target.pulls.append(Pull(target, source, input))
        return {"pullRequest": target.pulls[-1].node()}

    def _require_short(self, input):
        if len(input.get("body") or "") > 65536:
            raise Refusal("Body is too long (maximum is 65536 characters)")

    def _update(self, input):
        self._require_short(input)
        pull = self._pull(input["pullRequestId"])
        pull.title = input.get("title", pull.title)
        pull.body = input.get("body", pull.body)
        pull.base = input.get("baseRefName", pull.base)
        return {"pullRequest": pull.node()}

    def _set_draft(self, input, is_draft):
        pull = self._pull(input["pullRequestId"])
        pull.is_draft = is_draft
        return {"pullRequest": pull.node()}

    def _comment(self, input):
        self._require_short(input)
        pull = self._pull(input["subjectId"])
        pull.comments.append(Comment(self.login, input["body"]))
        return {"commentEdge": {"node": pull.comments[-1].node(pull)}}

    def _reply(self, input):
        self._require_short(input)
        for pull in self.pulls:
            for thread in pull.threads:
                if thread.id == input["pullRequestReviewThreadId"]:
                    thread.comments.append(Comment(self.login, input["body"]))
                    return {"comment": thread.comments[-1].node(pull)}
        raise Refusal("Could not resolve to a node with the global id", "NOT_FOUND")


@pytest.fixture(params=EVERY_GH)
def hub(request, project, tmp_path):
    """List it before `inside`, which copies the project's environment."""
    with GitHub(tmp_path / "github") as made:
        made.serve(project, request.param)
        yield made
