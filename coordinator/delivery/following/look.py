"""One look at a pull request: reads it, adds tasks for what is new there, and replies to what has been done."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from coordinator.delivery.following import last_look, rules, tasks, texts
from coordinator.delivery.following.findings import Look, Shown
from coordinator.delivery.following.permissions import Permissions
from coordinator.delivery.following.rules import Checks, Decision, Known, Seen, Stage, Work
from coordinator.git import sources
from coordinator.git.locks import wait_for_lock
from coordinator.git.repository import DEFAULT_BRANCH, Repository
from coordinator.git.sources import Source
from coordinator.github.gh import Gh, GhError, NotLoggedIn, Unavailable
from coordinator.github.logs import plain
from coordinator.github.model import Check, Result
from coordinator.github.pulls import Pull, job_of
from coordinator.secrets import project
from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.registries import feedback
from datalayer.registries.deliveries import PullRequest
from datalayer.registries.feedback import Cause, Feedback

LOCK_SECONDS = 120
BASE_COMMITS = 5


class LookOptions(NamedTuple):
    delivered_commit: Callable[[str], str | None]
    permissions: Permissions
    lane: str | None = None
    before_adding: Callable[[], object] = lambda: None
    """Is called if there is new work, before any agent can claim it."""


def look(store: Store, request: PullRequest, options: LookOptions) -> Look:
    assert request.url
    repository = Repository.for_reading(Path.cwd(), DEFAULT_BRANCH)
    project.learn(repository.top)
    pull = _pull(request)
    with _alone(repository):
        found = _Looking(store, repository, request, request.url, pull, options).carry_out()
        last_look.keep(store, request, found)
    return found


def is_open(request: PullRequest) -> bool:
    return _pull(request).overview().state == "open"


def _pull(request: PullRequest) -> Pull:
    assert request.url
    assert request.number
    return Pull(Gh(Path.cwd()), request.url, request.number)


@contextmanager
def _alone(repository: Repository) -> Iterator[None]:
    """Two looks at once would each find that a reply is still to be sent."""
    with (repository.common / "jetpack-follow.lock").open("a") as file:
        is_ours = wait_for_lock(file.fileno(), LOCK_SECONDS)
        if not is_ours:
            raise Unavailable("another jetpack is looking at the pull request. Try again later")
        yield


class _Looking(NamedTuple):
    store: Store
    repository: Repository
    request: PullRequest
    url: str
    pull: Pull
    options: LookOptions

    def carry_out(self) -> Look:
        store = self.store
        seen = self._see()
        landed = store.read(lambda tx: tasks.landed(tx, self.url))
        delivered = {id: self.options.delivered_commit(id) for id in landed}
        read_known = partial(tasks.known, url=self.url, delivered=delivered)
        decision = rules.decide(seen, store.read(read_known))
        logs = self._logs(seen, decision)

        def ready(decided: Decision) -> list[Work]:
            return [work for work in decided.add if not work.check or work.subject in logs]

        if any(work.cause not in rules.FOR_PERSON for work in ready(decision)):
            self.options.before_adding()

        def record(tx: Transaction) -> tuple[Decision, list[Task]]:
            # It decides again, since a run may have claimed a task meanwhile, or another machine may have looked.
            decided = rules.decide(seen, read_known(tx))
            for id in decided.withdraw:
                tasks.withdraw(tx, id)
            for id in decided.settle:
                feedback.settle(tx, id)
            return decided, tasks.add(tx, self.request, ready(decided), logs, self.options.lane)

        added: list[Task] = []
        if decision.add or decision.withdraw or decision.settle:
            decision, added = store.write(record)
        problems = {it.item_id: self._reply(seen, it, delivered) for it in decision.reply}
        return self._summary(seen, decision, store.read(read_known), added, problems)

    def _see(self) -> Seen:
        pull, request = self.pull, self.request
        overview = pull.overview()
        if overview.state != "open":
            return Seen(overview, ())
        # For a moment after a push, GitHub still shows the commit before it, with that commit's checks.
        is_current = overview.head == request.pushed or overview.head == self._tip(request.remote, request.head)
        checks = pull.checks(overview.head) if is_current else None
        failed = [check for check in checks or () if check.result is Result.FAILED]
        threads = pull.threads()
        comments = [*overview.comments, *(review.comment for review in overview.reviews)]
        comments += [comment for thread in threads if not thread.is_resolved for comment in thread.comments]
        writers = self.options.permissions.writers(pull, comments)
        return Seen(overview, checks, threads, writers, self._failing_on_base(failed))

    def _failing_on_base(self, failed: list[Check]) -> set[str]:
        """Where a check has not run to its end on the base's last commit, the commit before that speaks for it."""
        tip = self._tip(self.request.base_remote, self.request.base) if failed else None
        if not tip:
            return set()
        failing = set()
        unsure = {check.name for check in failed}
        for commit in self.repository.git("rev-list", "--first-parent", f"-{BASE_COMMITS}", tip).split():
            found = self.pull.checks_on(commit, with_statuses=not all(map(job_of, failed)))
            results = {check.name: check.result for check in found if check.name in unsure}
            failing |= {name for name, result in results.items() if result is Result.FAILED}
            unsure = {name for name, result in results.items() if result in (Result.PENDING, Result.HALTED)}
            if not unsure:
                break
        return failing

    def _tip(self, remote: str, branch: str) -> str | None:
        """As it was last fetched, if the remote does not answer."""
        source = Source.on(remote, branch)
        sources.fetch(self.repository, [source])
        return self.repository.resolve(source.ref)

    def _logs(self, seen: Seen, decision: Decision) -> dict[str, str | None]:
        """By the check's name. One whose log is still to come is left out, and so waits for a later look."""
        running = {check.workflow for check in seen.checks or () if check.result is Result.PENDING}
        logs = {}
        for work in decision.add:
            if not work.check:
                continue
            log = self.pull.log(work.check)
            if log is not None or not job_of(work.check) or work.check.workflow not in running:
                logs[work.subject] = log
        return logs

    def _reply(self, seen: Seen, record: Feedback, delivered: Mapping[str, str | None]) -> str | None:
        """Returns why it cannot be sent. If jetpack dies before it has stored that, the next look finds the mark."""
        parts = self.store.read(lambda tx: tasks.finished_parts(tx, record.item_id))
        commits = list(dict.fromkeys(filter(None, (delivered.get(task.id) for task in parts))))
        review = next((it.comment for it in seen.overview.reviews if it.comment.id == record.subject), None)
        text = texts.reply(record, review, commits, "\n\n".join(task.result or "" for task in parts))
        try:
            if record.cause is Cause.THREAD:
                self.pull.reply(record.subject, text)
            else:
                self.pull.comment(text)
        except (Unavailable, NotLoggedIn):
            raise
        except GhError as error:
            return f"the reply for {record.item_id} cannot be sent: {error.said or error}"
        self.store.write(lambda tx: feedback.settle(tx, record.item_id))
        return None

    def _expects_checks(self, seen: Seen, known: list[Known]) -> bool:
        if any(it.record.cause in rules.OF_CHECKS for it in known):
            return True
        workflows = "grep", "-qE", "pull_request|push", self.request.pushed, "--", ":(top).github/workflows"
        if self.repository.succeeds(*workflows):
            return True
        base = self.repository.resolve(Source.on(self.request.base_remote, self.request.base).ref)
        return bool(base and self.pull.checks_on(base))

    def _summary(
        self, seen: Seen, decision: Decision, known: list[Known], added: list[Task], problems: dict[str, str | None]
    ) -> Look:
        is_open = seen.overview.state == "open"
        return Look(
            url=self.url,
            state=seen.overview.state,
            head=seen.overview.head,
            merging=seen.overview.merging,
            standing=decision.checks,
            checks=[it._replace(name=texts.one_line(it.name)) for it in seen.checks or ()],
            expects_checks=is_open and decision.checks is Checks.MISSING and self._expects_checks(seen, known),
            added=added,
            withdrawn=decision.withdraw,
            replied=[id for id, problem in problems.items() if not problem],
            open=[it.record.item_id for it in known if it.is_open],
            undelivered=[it.record.item_id for it in known if it.stage is Stage.UNDELIVERED],
            comments=list(map(self._shown, decision.remarks)),
            requested_changes=sorted(set(map(texts.author, rules.requests_for_changes(seen)))),
            problems=[*filter(None, problems.values()), *_unread(seen)],
        )

    def _shown(self, remark: rules.Remark) -> Shown:
        comment = remark.comment
        place = texts.place(remark.thread) if remark.thread else None
        can_write = self.options.permissions.of(comment)
        return Shown(comment.id, texts.author(comment), can_write, place, plain(comment.body), comment.url)


def _unread(seen: Seen) -> Iterator[str]:
    for thread in seen.threads:
        if thread.is_cut and not thread.is_resolved:
            yield f"the thread at {texts.place(thread)} is so long that its first comments were not read"
