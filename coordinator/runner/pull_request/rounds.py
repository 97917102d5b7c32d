"""Delivering, and looking at the pull request. Both are slow, so the follower has them done in a thread."""

from collections.abc import Callable
from typing import NamedTuple

from coordinator.delivery.errors import NeedsAgents, NothingToDeliver
from coordinator.delivery.following.findings import Look
from coordinator.delivery.following.permissions import Permissions
from coordinator.render.words import ending
from coordinator.runner.context import Run
from coordinator.runner.journal import Step
from datalayer.registries.deliveries import PullRequest

EVENT = "pull_request"
MOST_SHOWN = 300


class Round(NamedTuple):
    request: PullRequest | None = None
    look: Look | None = None
    remark: str = ""
    """Why there is nothing to look at."""
    is_held_up: bool = False
    """Whether tasks have to land before it can deliver."""


class Rounds:
    """One thread at a time uses it."""

    def __init__(self, run: Run, is_halted: Callable[[], bool], on_delivery: Callable[[str], None]) -> None:
        self._jetpack = run.jetpack
        self._journal = run.journal
        self._plan = run.settings.plan
        self._lane = run.settings.crews[0].lane
        self._is_halted = is_halted
        self._on_delivery = on_delivery
        self._permissions = Permissions()
        self._shown: set[str] = set()

    def deliver(self, last: Round) -> Round:
        if last.request and not self._jetpack.is_open(last.request):  # Delivering would open another.
            return self.look(last)
        try:
            delivery = self._jetpack.deliver(self._plan, pr=True, progress=self._tell, halted=self._is_halted)
        except NeedsAgents as error:
            self._tell(f"Not delivered yet: {error}")
            return Round(last.request, remark=str(error), is_held_up=True)
        except NothingToDeliver as error:
            self._journal.note(None, str(error))
            return Round(remark="there is nothing to deliver")
        for note in delivery.notes:
            self._journal.warn(note)
        request = self._stored(delivery.url)
        if not (request and request.url):
            self._journal.tell(f"# {delivery.title}\n\n{delivery.body}")
            return Round(remark=f"{delivery.branch} is pushed, but not to GitHub. Ask for its merge yourself")
        self._on_delivery(request.url)
        if request != last.request:
            kind = "draft pull request" if request.is_draft else "pull request"
            event = "" if last.request else EVENT
            self._journal.announce(event, f"Delivered {request.pushed[:12]} to the {kind} {request.url}")
        for other in self._jetpack.pull_requests(self._plan):
            if other.url and other.url != request.url and other.state == "open":
                remedy = f"jetpack run --pr --plan {other.item_id}"
                self._journal.warn(f"a run follows one pull request. For {other.url}: {remedy}")
        return Round(request)

    def _stored(self, url: str | None) -> PullRequest | None:
        return next((it for it in self._jetpack.pull_requests(self._plan) if url and it.url == url), None)

    def look(self, last: Round) -> Round:
        if not last.request:
            return last
        request = self._stored(last.request.url) or last.request  # The user may have delivered meanwhile.
        look = self._jetpack.look_at(request, self._permissions, self._lane, self._catch_up)
        self._tell_of(look)
        return Round(request, look)

    def _catch_up(self) -> None:
        """An agent is to see what CI and the reviewers saw, which may include a newer base and others' commits."""
        followed = self._jetpack.follow_base(self._plan, progress=self._tell, halted=self._is_halted)
        for note in followed.notes:
            self._journal.warn(note)

    def _tell(self, text: str) -> None:
        self._journal.announce("", text)

    def _tell_of(self, look: Look) -> None:
        for task in look.added:
            self._journal.note(task.id, "is added for the pull request")
            self._journal.tell(Step("added", task, task.note or ""))
        for line in look.deeds:
            self._tell(line)
        for comment in look.comments:
            if comment.id not in self._shown:
                self._shown.add(comment.id)
                words = ending(" ".join(comment.body.split()), MOST_SHOWN)
                self._journal.tell(f"{comment.heading}: {words} {comment.url}")
