"""Makes a Plan of GitHub issues. No text of theirs is parsed, so none can set a marker, a check or a model."""

from collections.abc import Mapping, Sequence

import networkx

from coordinator.git import inert
from coordinator.github.issues import Issue, IssueReader, Link, State
from coordinator.plans.issues_wanted import CLOSED_THERE, Stored, key_of
from coordinator.plans.origins import checksum
from datalayer import Task
from planloader import Dependency, Note, Plan, PlanItem

BEGINS, ENDS = "begins", "ends"


class Builder:
    def __init__(self, reader: IssueReader, stored: Mapping[str, Stored], elsewhere: Mapping[int, Task]) -> None:
        """`stored` are the plan's items from its last load, and `elsewhere` the issues that other plans have open."""
        self._reader = reader
        self._stored = stored
        self._elsewhere = elsewhere
        self._plan = Plan(name=None, items=[], carrier="GitHub issues", why_done=CLOSED_THERE)
        self._issues: dict[int, Issue] = {}
        self._index: dict[int, int] = {}
        self._waits: dict[str, int] = {}
        self._order: networkx.DiGraph[tuple[str, int]] = networkx.DiGraph()
        """What must come before what: the beginning and the end of each item."""

    def build(self, numbers: Sequence[int]) -> Plan:
        for number in numbers:
            self._gather(number)
        inside = {link.number for issue in self._issues.values() for link in issue.children if self._is_loaded(link)}
        # Those inside come too, in case sub-issues should form a ring, which has no top.
        for number in sorted(self._issues, key=lambda number: (number in inside, number)):
            self._add_issue(self._issues[number], None)
        for issue in self._issues.values():
            for link in issue.blockers:
                self._add_blocker(issue, link)
        return self._plan

    def closable(self) -> list[int]:
        issues = (issue for issue in self._issues.values() if issue.state is State.OPEN)
        return [it.number for it in issues if all(self._is_loaded(link) for link in it.children if link.is_open)]

    def by_key(self) -> dict[str, Issue]:
        return {key: issue for number, issue in self._issues.items() for key in (key_of(number), _own_key(number))}

    def _warn(self, message: str) -> None:
        self._plan.warnings.append(Note(0, message))

    def _is_loaded(self, link: Link) -> bool:
        return self._reader.has(link) and link.number in self._issues

    def _last_time(self, key: str) -> Stored | None:
        found = self._stored.get(key)
        return found if found and not found.origin.removed else None

    def _gather(self, number: int) -> None:
        issue = self._reader.read(number)
        if not issue or number in self._issues or not self._belongs(issue):
            return
        self._issues[number] = issue
        for link in issue.children:
            if not self._reader.has(link):
                if link.is_open:
                    self._warn(f"#{number} has the sub-issue {_name(link)}, which is not loaded. So it will stay open")
            elif self._last_time(key_of(link.number)) or (link.is_open and issue.state is State.OPEN):
                self._gather(link.number)

    def _belongs(self, issue: Issue) -> bool:
        was = self._last_time(key_of(issue.number))
        if issue.state is State.OPEN:
            other = None if was else self._elsewhere.get(issue.number)
            if other:
                self._warn(f"#{issue.number} is left out, since it is already {other.id}")
            return not other
        if not was:
            self._warn(f"#{issue.number} is closed, so it is left out")
            return False
        # Text that nobody has read stays hidden from agents in a task that is dropped, and not in a completed one.
        return (issue.state is State.DONE or was.task.status == "completed") and not _is_unread(was)

    def _add(self, item: PlanItem) -> int:
        index = len(self._plan.items)
        item.line = index + 1
        self._plan.items.append(item)
        self._order.add_edge((BEGINS, index), (ENDS, index))
        if item.parent is not None:
            self._order.add_edge((BEGINS, item.parent), (BEGINS, index))
            self._order.add_edge((ENDS, index), (ENDS, item.parent))
        return index

    def _add_issue(self, issue: Issue, parent: int | None) -> None:
        if issue.number in self._index:
            return
        key = key_of(issue.number)
        children = [self._issues[link.number] for link in issue.children if self._is_loaded(link)]
        children = [child for child in children if child.number not in self._index and child is not issue]
        if not children:
            self._index[issue.number] = self._add(self._task(issue, key, parent))
            return
        group = PlanItem(title=f"Issue {key}", line=0, kind="group", key=key, parent=parent)
        is_trusted = self._reader.may_write(issue)
        if is_trusted:
            group.title, group.description = _text(issue)
        index = self._index[issue.number] = self._add(group)
        for child in children:
            self._add_issue(child, index)
        if is_trusted:
            return
        # A group's text is in the brief of each task inside it, and only a task can wait in the inbox. So an
        # outsider's text is a task of its own, for whatever the sub-issues leave undone.
        own_key = _own_key(issue.number)
        was = self._last_time(own_key)
        if issue.state is State.OPEN or (was and not _is_unread(was)):
            own = self._add(self._task(issue, own_key, index))
            for child in children:
                self._depend(own, self._index[child.number])

    def _task(self, issue: Issue, key: str, parent: int | None) -> PlanItem:
        title, description = _text(issue)
        item = PlanItem(title=title, line=0, description=description, key=key, parent=parent)
        item.done = issue.state is not State.OPEN
        was = self._stored.get(key)
        is_same = bool(was and (was.origin.title, was.origin.description) == (title, checksum(description)))
        # Text that waits to be read goes on waiting, even if its author has since been let in.
        item.by_outsider = not self._reader.may_write(issue) or bool(was and is_same and _is_unread(was))
        if not was or (was.origin.removed and was.task.status == "dropped"):
            return item
        task = was.task
        if was.origin.done and not item.done and task.status == "completed":
            self._warn(f"{key} is open again, but {task.id} is completed. To do it again: jetpack retry {task.id}")
        is_split = was.origin.leaf and not task.claimable
        is_beyond_inbox = task.held or task.pending_change or task.closed or is_split or item.done
        if item.by_outsider and not is_same and is_beyond_inbox:
            item.title, item.description = task.title, task.description
            if not item.done:
                self._warn(f"{key} has been edited, but {task.id} is under way or closed, so it keeps the earlier text")
        return item

    def _add_blocker(self, issue: Issue, link: Link) -> None:
        index = self._index[issue.number]
        if self._is_loaded(link):
            is_added = self._depend(index, self._index[link.number])
            if not is_added:
                self._warn(f"#{issue.number} is blocked by #{link.number}, which makes a cycle, so that is left out")
            return
        is_here = self._reader.has(link)
        other = self._elsewhere.get(link.number) if is_here else None
        if other and link.is_open:
            self._plan.items[index].after.append(Dependency(other.id, index + 1, True))
            return
        name = key_of(link.number) if is_here else _name(link)
        key = f"wait-for-{name}".casefold()
        is_needed = link.is_open and issue.state is State.OPEN
        if not (is_needed or (self._last_time(key) and not link.is_open)):
            return
        if key not in self._waits:
            wait = PlanItem(title=f"Wait until {name} is closed", line=0, key=key, assignee="human")
            wait.description = "Loading the issues again completes this once it is. To go ahead now, mark this as done."
            wait.done = not link.is_open
            self._waits[key] = self._add(wait)
        self._depend(index, self._waits[key])
        if is_needed:
            self._warn(f"#{issue.number} waits for {name}, which is not in this plan")

    def _depend(self, index: int, needs: int) -> bool:
        """False if that would make a cycle."""
        if networkx.has_path(self._order, (BEGINS, index), (ENDS, needs)):
            return False
        self._order.add_edge((ENDS, needs), (BEGINS, index))
        self._plan.items[index].after.append(Dependency(needs, index + 1, True))
        return True


def _own_key(number: int) -> str:
    return f"{key_of(number)}-itself"


def _is_unread(was: Stored) -> bool:
    return was.origin.by_outsider and was.task.claimable and was.task.status in ("pending", "dropped")


def _name(link: Link) -> str:
    return f"{link.repo.full_name}#{link.number}"


def _text(issue: Issue) -> tuple[str, str]:
    """Without what a terminal would hide, so that an agent gets no more than the user can read."""
    title = " ".join(inert.visible(issue.title).split())
    return title or f"Issue #{issue.number}", inert.visible(issue.body).strip()
