"""One look at a pull request: reads it, adds tasks for what is new there, and replies to what has been done."""

import socket
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from coordinator.delivery import turns
from coordinator.delivery.following import last_look, rules, tasks, texts
from coordinator.delivery.following.findings import Look, Shown
from coordinator.delivery.following.permissions import Permissions
from coordinator.delivery.following.rules import Checks, Decision, Known, Seen, Stage, Work
from coordinator.delivery.hosting.branches import delivered_commit
from coordinator.git import sources
from coordinator.git.repository import DEFAULT_BRANCH, Repository
from coordinator.git.sources import Source
from coordinator.github.errors import GhError, NotLoggedIn, Unavailable
from coordinator.github.gh import TIME_LIMIT, Gh
from coordinator.github.logs import plain
from coordinator.github.model import Check, Overview, Result
from coordinator.github.pulls import Pull, job_of
from coordinator.secrets import project
from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model.changes import Change, digest
from datalayer.registries import feedback
from datalayer.registries.deliveries import PullRequest
from datalayer.registries.feedback import Cause, Feedback

BASE_COMMITS = 5
LONGEST_SENDING = timedelta(seconds=TIME_LIMIT + 60)

Delivered = Mapping[str, str | None]
"""The commit that each task has on the pull request, if it has one yet."""


class LookOptions(NamedTuple):
    permissions: Permissions
    lane: str | None
    before_adding: Callable[[], object]
    """Is called if there is new work, before any agent can claim it."""


def look(store: Store, request: PullRequest, options: LookOptions) -> Look:
    repository = Repository.for_reading(Path.cwd(), DEFAULT_BRANCH)
    project.learn(repository.top)
    with turns.alone(repository, "following") as lock:
        # gh inherits the lock. If jetpack is killed while gh sends a reply, the next look waits until that is there.
        pull = _pull(request, Gh(Path.cwd(), held_open=[lock]))
        began = store.read(lambda tx: tx.now)
        found = _Looking(store, repository, request, str(request.url), pull, options, began).carry_out()
        last_look.keep(store, request, found)
    return found


def is_open(request: PullRequest) -> bool:
    return _pull(request, Gh(Path.cwd())).overview().state == "open"


def _pull(request: PullRequest, gh: Gh) -> Pull:
    assert request.url
    assert request.number
    return Pull(gh, request.url, request.number)


class _Looking(NamedTuple):
    store: Store
    repository: Repository
    request: PullRequest
    url: str
    pull: Pull
    options: LookOptions
    began: datetime

    def carry_out(self) -> Look:
        seen = self._see()
        landed = self.store.read(lambda tx: tasks.landed(tx, self.url))
        delivered = {change.task: self._delivered_commit(seen.overview, change) for change in landed}
        decision, added = self._decide(seen, delivered)
        replied, problems = self._send_replies(seen, decision, delivered)
        known = self.store.read(lambda tx: tasks.known(tx, self.url, delivered))
        overview = seen.overview
        lacks_checks = overview.state == "open" and decision.checks is Checks.MISSING
        return Look(
            url=self.url,
            state=overview.state,
            head=overview.head,
            merging=overview.merging,
            standing=decision.checks,
            checks=[it._replace(name=texts.one_line(it.name)) for it in seen.checks or ()],
            expects_checks=lacks_checks and self._expects_checks(known),
            added=added,
            withdrawn=decision.withdraw,
            replied=replied,
            open=[it.record.item_id for it in known if it.is_open],
            undelivered=[it.record.item_id for it in known if it.stage is Stage.UNDELIVERED],
            comments=list(map(self._shown, decision.remarks)),
            requested_changes=sorted(set(map(texts.author, rules.requests_for_changes(seen)))),
            problems=[*problems, *_unread(seen)],
        )

    # Reading

    def _see(self) -> Seen:
        pull = self.pull
        request = self.request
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

    def _delivered_commit(self, overview: Overview, change: Change) -> str | None:
        pushed = self.request.pushed
        found = delivered_commit(self.repository, overview.head, change)
        if found or overview.head == pushed:
            return found
        if overview.state != "open" and self.repository.is_ancestor(overview.head, pushed):
            return None  # The last push came after the pull request had ended.
        return delivered_commit(self.repository, pushed, change)

    # Tasks

    def _decide(self, seen: Seen, delivered: Delivered) -> tuple[Decision, list[Task]]:
        """Stores what it decides, and returns that with the tasks that it has added."""
        first = rules.decide(seen, self.store.read(lambda tx: tasks.known(tx, self.url, delivered)))
        if not (first.add or first.withdraw or first.settle):
            return first, []
        logs = self._logs(seen, first)

        def to_add(decision: Decision) -> list[Work]:
            return [work for work in decision.add if not work.check or work.subject in logs]

        def record(tx: Transaction) -> tuple[Decision, list[Task]]:
            # It decides again, since a run may have claimed a task meanwhile, or another machine may have looked.
            decision = rules.decide(seen, tasks.known(tx, self.url, delivered))
            for id in decision.withdraw:
                tasks.withdraw(tx, id)
            for id in decision.settle:
                feedback.settle(tx, id)
            return decision, tasks.add(tx, self.request, to_add(decision), logs, self.options.lane)

        if any(work.cause not in rules.FOR_PERSON for work in to_add(first)):
            self.options.before_adding()
        return self.store.write(record)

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

    # Replies

    def _send_replies(self, seen: Seen, decision: Decision, delivered: Delivered) -> tuple[list[str], list[str]]:
        """Returns the tasks that it has replied for, and why GitHub has refused the others."""
        replied = []
        problems = []
        for record in decision.reply:
            is_ours = self._claim_reply(record)
            if not is_ours:
                continue
            try:
                self._reply(seen, record, delivered)
                replied.append(record.item_id)
            except (Unavailable, NotLoggedIn):
                raise
            except GhError as error:
                problems.append(f"the reply for {record.item_id} cannot be sent: {error.said or error}")
        return replied, problems

    def _claim_reply(self, record: Feedback) -> bool:
        """The lock keeps out only this clone's looks, so clones agree through the store. False if it has been sent."""
        sender = digest(socket.gethostname(), ascii(self.repository.common))

        def claim(tx: Transaction) -> bool:
            if feedback.is_settled(tx, record.item_id):
                return False
            # A reply that another clone began earlier than this is among what the look has read, or was never sent.
            is_ours = feedback.claim_reply(tx, record.item_id, sender, self.began - LONGEST_SENDING)
            if not is_ours:
                raise Unavailable(f"another clone is sending the reply for {record.item_id}. Try again later")
            return True

        return self.store.write(claim)

    def _reply(self, seen: Seen, record: Feedback, delivered: Delivered) -> None:
        """If jetpack dies before it has recorded the reply, the next look knows it by its mark."""
        parts = self.store.read(lambda tx: tasks.finished_parts(tx, record.item_id))
        commits = list(dict.fromkeys(filter(None, (delivered.get(task.id) for task in parts))))
        review = next((it.comment for it in seen.overview.reviews if it.comment.id == record.subject), None)
        text = texts.reply(record, review, commits, "\n\n".join(task.result or "" for task in parts))
        if record.cause is Cause.THREAD:
            self.pull.reply(record.subject, text)
        else:
            self.pull.comment(text)
        self.store.write(lambda tx: feedback.settle(tx, record.item_id))

    # What it tells

    def _expects_checks(self, known: list[Known]) -> bool:
        """Whether a check has failed here before, the project has a workflow, or the base has checks."""
        if any(it.record.cause in rules.OF_CHECKS for it in known):
            return True
        workflows = "grep", "-qE", "pull_request|push", self.request.pushed, "--", ":(top).github/workflows"
        if self.repository.succeeds(*workflows):
            return True
        base = self.repository.resolve(Source.on(self.request.base_remote, self.request.base).ref)
        return bool(base and self.pull.checks_on(base))

    def _shown(self, remark: rules.Remark) -> Shown:
        comment = remark.comment
        place = texts.place(remark.thread) if remark.thread else None
        can_write = self.options.permissions.of(comment)
        return Shown(comment.id, texts.author(comment), can_write, place, plain(comment.body), comment.url)


def _unread(seen: Seen) -> Iterator[str]:
    for thread in seen.threads:
        if thread.is_cut and not thread.is_resolved:
            yield f"the thread at {texts.place(thread)} is so long that its first comments were not read"
