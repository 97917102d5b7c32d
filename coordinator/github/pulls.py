"""Reads a pull request's state, checks and threads, and replies on it. It works with gh 2.23 and later."""

import re
from collections.abc import Iterable, Iterator

from coordinator.github.answers import Answer
from coordinator.github.errors import GhError, NotLoggedIn, Unavailable
from coordinator.github.gh import Gh, Repo
from coordinator.github.model import Check, Comment, Merging, Overview, PullState, Result, Review, Thread

MOST_LOG_BYTES = 2 * 2**20
THREADS = """query($o:String!,$r:String!,$n:Int!,$endCursor:String){
  repository(owner:$o,name:$r){pullRequest(number:$n){reviewThreads(first:100,after:$endCursor){
    pageInfo{hasNextPage endCursor}
    nodes{id isResolved isOutdated path line startLine originalLine originalStartLine
      comments(last:100){totalCount
        nodes{id author{__typename login} body diffHunk state isMinimized viewerDidAuthor url}}}}}}}"""
REPLY = """mutation($t:ID!,$b:String!){
  addPullRequestReviewThreadReply(input:{pullRequestReviewThreadId:$t,body:$b}){comment{id url}}}"""
# GitHub's conclusions and states, and gh's buckets. Any other word means that the check has not ended.
RESULTS = {
    **dict.fromkeys(("failure", "error", "timed_out", "startup_failure", "fail"), Result.FAILED),
    **dict.fromkeys(("success", "pass"), Result.PASSED),
    **dict.fromkeys(("cancelled", "action_required", "stale", "cancel"), Result.HALTED),
    **dict.fromkeys(("skipped", "neutral", "skipping"), Result.SKIPPED),
}
STATES: dict[str, PullState] = {"OPEN": "open", "MERGED": "merged", "CLOSED": "closed"}
MERGING = {"DIRTY": Merging.CONFLICTS, "BEHIND": Merging.BEHIND, "BLOCKED": Merging.BLOCKED}


class Pull:
    def __init__(self, gh: Gh, url: str, number: int) -> None:
        self._gh = gh
        self._repo = Repo.at(url)
        self._url = url
        self._number = number
        self._which = str(number), "-R", self._repo.full_name

    def permission(self, login: str | None) -> bool | None:
        return self._gh.permission(self._repo, login)

    def overview(self) -> Overview:
        fields = "state,headRefOid,mergeable,mergeStateStatus,reviews,comments"
        found = self._gh.ask("pr", "view", *self._which, "--json", fields, repo=self._repo)
        reviews = tuple(Review(self._comment(it), it["state"].word) for it in _shown(found.get("reviews")))
        comments = tuple(map(self._comment, _shown(found.get("comments"))))
        return Overview(state_of(found), found["headRefOid"].word, _merging(found), reviews, comments)

    def _comment(self, node: Answer) -> Comment:
        author = node.get("author")
        login = author.get("login").text or None
        if author.get("__typename").text == "Bot":  # A person may have the same name.
            login = f"{login}[bot]"
        url = node["url"].word if node.get("url") else self._url
        return Comment(node["id"].word, login, node.get("body").text, url, bool(node.get("viewerDidAuthor")))

    def threads(self) -> list[Thread]:
        repo = self._repo
        names = "-f", f"o={repo.owner}", "-f", f"r={repo.name}", "-F", f"n={self._number}"
        pages = self._gh.pages("graphql", *names, "-f", f"query={THREADS}", repo=repo)
        lists = (page["data"]["repository"]["pullRequest"]["reviewThreads"]["nodes"] for page in pages)
        return [self._thread(node) for nodes in lists for node in nodes]

    def _thread(self, node: Answer) -> Thread:
        first, last = node.get("startLine"), node.get("line")
        if not last:
            first, last = node.get("originalStartLine"), node.get("originalLine")
        comments = list(node["comments"]["nodes"])
        return Thread(
            node["id"].word,
            node["path"].text,
            tuple(map(self._comment, _shown(comments))),
            lines=((first or last).number, last.number) if last else None,
            is_resolved=bool(node["isResolved"]),
            is_outdated=bool(node.get("isOutdated")),
            hunk=comments[0].get("diffHunk").text if comments else "",
            is_cut=node["comments"]["totalCount"].number > len(comments),
        )

    def checks(self, head: str) -> list[Check]:
        """Those of its last commit, one of each name."""
        fields = "name,state,bucket,link,workflow,description"
        try:
            rows = self._gh.ask("pr", "checks", *self._which, "--json", fields, repo=self._repo)
        except GhError as error:
            if "no checks reported" in error.said:
                return []
            if "unknown flag" not in error.said:
                raise
            return _distinct([*self._runs(head), *self._statuses(head)])  # An old gh has no --json here.
        return _distinct(map(_check, rows))

    def checks_on(self, commit: str, *, with_statuses: bool = True) -> list[Check]:
        """Those of another commit, or none if the token is not for that."""
        try:
            return _distinct([*self._runs(commit), *(self._statuses(commit) if with_statuses else ())])
        except (Unavailable, NotLoggedIn):
            raise
        except GhError:
            return []

    def _runs(self, commit: str) -> Iterator[Check]:
        for run in self._listed(f"{commit}/check-runs", "check_runs"):
            yield Check(run["name"].text, _result(run.get("conclusion")), link=run.get("html_url").text)

    def _statuses(self, commit: str) -> Iterator[Check]:
        """A CI other than Actions may report these, and not runs."""
        for it in self._listed(f"{commit}/status", "statuses"):
            link, description = it.get("target_url").text, it.get("description").text
            yield Check(it["context"].text, _result(it["state"]), link=link, description=description)

    def _listed(self, path: str, key: str) -> list[Answer]:
        pages = self._gh.pages(f"repos/{self._repo.full_name}/commits/{path}", repo=self._repo)
        return [row for page in pages for row in page.get(key)]

    def log(self, check: Check) -> str | None:
        """The end of the log of a job of Actions, if GitHub has it."""
        job = job_of(check)
        if not job:
            return None
        whole = "api", f"repos/{self._repo.full_name}/actions/jobs/{job}/logs"
        # A new gh prints a log with colours only if told to, and an old one does not know that option.
        for arguments in (
            whole,
            (*whole, "--allow-escape-sequences"),
            ("run", "view", "--job", job, "--log-failed", "-R", self._repo.full_name),
        ):
            try:
                return self._gh.run(*arguments, repo=self._repo, last_bytes=MOST_LOG_BYTES)
            except (Unavailable, NotLoggedIn):
                raise
            except GhError:
                continue
        return None

    def reply(self, thread: str, text: str) -> None:
        self._gh.run("api", "graphql", "-f", f"t={thread}", "-f", f"b={text}", "-f", f"query={REPLY}", repo=self._repo)

    def comment(self, text: str) -> None:
        self._gh.run("pr", "comment", *self._which, "--body-file", "-", repo=self._repo, given=text)


def job_of(check: Check) -> str | None:
    found = re.search(r"/actions/runs/\d+/jobs?/(\d+)", check.link)
    return found[1] if found else None


def state_of(pull: Answer) -> PullState:
    state = pull["state"]
    if state.text not in STATES:
        state.refuse("that of a pull request")
    return STATES[state.text]


def _merging(pull: Answer) -> Merging:
    mergeable = pull.get("mergeable").text
    if mergeable == "CONFLICTING":
        return Merging.CONFLICTS
    if mergeable == "UNKNOWN":
        return Merging.UNKNOWN
    return MERGING.get(pull.get("mergeStateStatus").text, Merging.POSSIBLE)


def _shown(nodes: Iterable[Answer]) -> list[Answer]:
    """Leaves out drafts, and what a maintainer has hidden."""
    return [node for node in nodes if node.get("state").text != "PENDING" and not node.get("isMinimized")]


def _result(word: Answer) -> Result:
    return RESULTS.get(word.text.lower(), Result.PENDING)


def _check(row: Answer) -> Check:
    result = _result(row.get("state"))
    if result is Result.PENDING:
        result = _result(row.get("bucket"))
    return Check(row["name"].text, result, *(row.get(name).text for name in ("workflow", "link", "description")))


def _distinct(checks: Iterable[Check]) -> list[Check]:
    """A check may run once for the push and once for the pull request."""
    weightiest_last = sorted(checks, key=lambda check: list(Result).index(check.result), reverse=True)
    return sorted({check.full_name: check for check in weightiest_last}.values())
