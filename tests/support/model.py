"""What jetpack promises, said as plainly as possible. It shares no code with the product and keeps no derived state:
readiness, roll-up and order are worked out from scratch whenever they are asked for.

Items are known by their titles, and time is in minutes.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

PRIORITIES = ["critical", "high", "medium", "low"]
CLOSED = ("completed", "dropped")
HELD = ("claimed", "in_progress")
PLAN_FIELDS = ("priority", "estimated_minutes", "required_skills", "files", "optional")


class Refusal(Exception):
    """Its arguments are the error codes that the product may answer with."""


def require(condition, *codes):
    if not condition:
        raise Refusal(*codes)


class Terms(NamedTuple):
    skills: tuple[str, ...]
    lane: str
    lease: int


@dataclass
class Item:
    title: str
    parent: str | None = None
    leaf: bool = True
    needs: frozenset[str] = frozenset()
    priority: str = "medium"
    estimated_minutes: int | None = None
    required_skills: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    optional: bool = False
    lane: str = "default"
    assignee: str = "any"
    max_attempts: int | None = 3
    state: str = "queued"
    """A leaf's status, but with "queued" for both ready and blocked."""
    until: float | None = None
    """When the lease, the backoff or the schedule ends."""
    claim: int | None = None
    """The number of the one claim that still counts."""
    attempts: int = 0
    placement: int = 0
    result: str | None = None
    as_leaf: tuple[str, str | None] | None = None
    """The state and result that it had as a task, if it was one before it had subtasks."""
    stated: bool = True
    """Whether it was given its fields, as the tests do for a task that they add, but not for a subtask from a split."""
    abandoned: bool = False
    """Whether it is a group that was dropped as a whole."""

    def __repr__(self):
        plain = vars(Item(""))
        return str({name: value for name, value in vars(self).items() if value != plain[name]})

    def enter(self, state, until=None, result=None):
        self.state, self.until, self.result = state, until, result
        if state not in (*HELD, "completed"):
            self.claim = None

    def set(self, name, value):
        if name == "priority" and value != self.priority:
            self.placement = 0
        setattr(self, name, value)


class Claim(NamedTuple):
    title: str
    terms: Terms
    after: int | None
    """The claim whose completion asked for this one."""


@dataclass
class Model:
    now: float = 0
    items: dict[str, Item] = field(default_factory=dict)
    """Oldest first."""
    claims: list[Claim] = field(default_factory=list)
    said: dict[str, dict[str, Item]] = field(default_factory=dict)
    """By plan, what its file last said of each item that was ever in it."""
    removed: frozenset[str] = frozenset()

    def copy(self):
        items = {title: replace(item) for title, item in self.items.items()}
        return Model(
            self.now, items, list(self.claims), {plan: dict(it) for plan, it in self.said.items()}, self.removed
        )

    # The tree and its edges

    def children(self, item):
        return [child for child in self.items.values() if child.parent == item.title]

    def subtree(self, item):
        return [item, *(below for child in self.children(item) for below in self.subtree(child))]

    def lineage(self, item):
        return [item, *(self.lineage(self.items[item.parent]) if item.parent else ())]

    def required_leaves(self, item):
        """Those that whoever waits on this item waits for."""
        if item.optional or item.leaf:
            return [] if item.optional else [item]
        return [leaf for child in self.children(item) for leaf in self.required_leaves(child)]

    def is_open(self, item):
        if item.leaf:
            return item.state not in CLOSED
        return any(self.is_open(child) and not child.optional for child in self.children(item))

    def prerequisites(self, item):
        """Leaves, open or closed, once for each edge that leads to them."""
        needed = (self.items[title] for above in self.lineage(item) for title in above.needs)
        return [leaf for other in needed for leaf in self.required_leaves(other)]

    def is_blocked(self, item):
        return any(map(self.is_open, self.prerequisites(item)))

    def status(self, item):
        if not item.leaf:
            return "closed" if not self.is_open(item) else "blocked" if self.is_blocked(item) else "pending"
        return item.state if item.state != "queued" else "blocked" if self.is_blocked(item) else "ready"

    def refuse_cycles(self):
        """There is none if every item could be finished, one after another."""
        left = dict(self.items)
        while free := [
            title
            for title, item in left.items()
            if not any(other in left for above in self.lineage(item) for other in above.needs)
            and not any(child.title in left for child in self.children(item))
        ]:
            left = {title: item for title, item in left.items() if title not in free}
        require(not left, "cycle", "invalid_plan")

    def settle_groups(self):
        """After a change: a task is a group exactly while it has a subtask that is not dropped,
        and a group that closes with all its work dropped releases nothing unasked. Returns what it would release."""
        for item in sorted(self.items.values(), key=lambda item: -len(self.lineage(item))):
            children = self.children(item)
            item.abandoned &= not (item.leaf or self.is_open(item))
            if item.leaf and not all(map(self.is_dropped, children)):
                self.make_group(item)
            elif not item.leaf and item.as_leaf and not item.abandoned and all(map(self.is_dropped, children)):
                item.leaf = True
                item.enter(item.as_leaf[0], result=item.as_leaf[1])
            work = [child for child in children if not child.optional]
            if work and not (item.leaf or item.abandoned) and all(map(self.is_dropped, work)):
                item.abandoned = True
                yield from (it for it in self.items.values() if item.title in it.needs and not item.optional)

    def is_dropped(self, item):
        return item.state == "dropped" if item.leaf else item.abandoned

    def make_group(self, item):
        require(item.state not in HELD, "held")
        if item.leaf:
            item.as_leaf = ("queued" if item.state == "pending_retry" else item.state), item.result
            item.abandoned = item.state == "dropped"
            item.enter("queued")
            item.leaf = False

    def refuse_release(self):
        require(not any(map(self.is_open, list(self.settle_groups()))), "has_dependents")

    def open_leaves(self):
        return [item for item in self.items.values() if item.leaf and self.is_open(item)]

    # Who gets what

    def order(self):
        before = {title: [it.title for it in self.prerequisites(item)] for title, item in self.items.items()}
        leaves = self.open_leaves()
        waiters = {it.title: [leaf for leaf in leaves for t in before[leaf.title] if t == it.title] for it in leaves}

        @cache
        def depth(title):
            return max((1 + depth(other) for other in before[title]), default=0)

        @cache
        def chain(title):
            own = self.items[title].estimated_minutes
            return (30 if own is None else own) + max((chain(it.title) for it in waiters[title]), default=0)

        @cache
        def urgency(title):
            own = PRIORITIES.index(self.items[title].priority), min(self.items[title].placement, 0)
            return min([own, *(urgency(it.title) for it in waiters[title])])

        def key(item):
            priority, top = urgency(item.title)
            placement = min(top, item.placement) if top else item.placement
            return priority, placement, -chain(item.title), -len(waiters[item.title]), -depth(item.title)

        return sorted(leaves, key=key)

    def suits(self, terms, item):
        skilled = not terms.skills or {*map(str.lower, item.required_skills)} <= {*map(str.lower, terms.skills)}
        return skilled and item.lane == terms.lane and item.assignee != "human"

    def files_are_free(self, item, files):
        held = (other for other in self.items.values() if other.state in HELD and other is not item)
        return not any(path in other.files for other in held for path in files)

    def can_start(self, item):
        return not self.is_blocked(item) and self.files_are_free(item, item.files)

    def next(self, terms, after=None):
        offered = (item for item in self.order() if item.state == "queued" and self.suits(terms, item))
        return next((self.grant(item, terms, after) for item in offered if self.can_start(item)), None)

    def claim(self, title, terms):
        item = self.items[title]
        terms = terms._replace(lane=item.lane)
        require(item.leaf, "not_a_leaf")
        require(item.state not in HELD, "held")
        require(item.state == "queued", "illegal_transition")
        require(not self.is_blocked(item), "blocked")
        require(self.suits(terms, item), "refused")
        require(self.can_start(item), "held")
        return self.grant(item, terms, None)

    def grant(self, item, terms, after):
        self.claims.append(Claim(item.title, terms, after))
        item.enter("claimed", self.now + terms.lease)
        item.claim = len(self.claims) - 1
        return item.claim

    # What a holder does

    def hold(self, number):
        item = self.items[self.claims[number].title]
        require(item.claim == number and item.state != "completed", "lease_lost")
        if item.state not in HELD:  # It merely expired.
            require(self.can_start(item), "lease_lost")
            item.enter("claimed", self.now + self.claims[number].terms.lease)
            item.attempts -= 1
        return item

    def start(self, number):
        self.hold(number).state = "in_progress"

    def renew(self, number):
        self.hold(number).until = self.now + self.claims[number].terms.lease

    def release(self, number, delay):
        self.hold(number).enter(*(("pending", self.now + delay) if delay else ("queued",)))

    def ask(self, number):
        self.hold(number).enter("needs_human")

    def fail(self, number):
        item = self.hold(number)
        item.enter(*(("failed",) if self.use_attempt(item) else ("pending_retry", self.now + 1)))

    def use_attempt(self, item):
        """Whether it was the last."""
        item.attempts += 1
        return item.max_attempts is not None and item.attempts >= item.max_attempts

    def complete(self, number, result):
        item = self.items[self.claims[number].title]
        if not (item.claim == number and item.state == "completed"):
            self.hold(number).enter("completed", result=result)

    def complete_and_next(self, number, result):
        self.complete(number, result)
        held = (item.claim for item in self.items.values() if item.state in HELD)
        already_given = [other for other in held if self.claims[other].after == number]
        return already_given[0] if already_given else self.next(self.claims[number].terms, after=number)

    def split(self, number, first, second):
        item = self.hold(number)
        item.enter("queued")
        child = replace(
            item, parent=item.title, estimated_minutes=None, optional=False, attempts=0, as_leaf=None, stated=False
        )
        self.add(replace(child, title=first, needs=frozenset()))
        self.add(replace(child, title=second, needs=frozenset([first])))

    def wait(self, minutes):
        self.now += minutes
        for item in self.items.values():
            if item.until is not None and item.until <= self.now:
                exhausted = item.state in HELD and self.use_attempt(item)
                item.state, item.until = "failed" if exhausted else "queued", None

    # What a person does

    def add(self, item):
        if parent := self.items.get(item.parent):
            self.make_group(parent)
        self.items[item.title] = replace(item)
        self.refuse_release()
        self.refuse_cycles()

    def edit(self, title, name, value):
        item = self.items[title]
        passed_down = name not in ("optional", "needs")
        for target in [it for it in self.subtree(item) if it is item or (passed_down and self.is_open(it))]:
            require(name != "files" or target.state not in HELD or self.files_are_free(target, value), "held")
            target.set(name, value)
        self.refuse_cycles()
        self.refuse_release()

    def place(self, title, where):
        item = self.items[title]
        require(item.leaf, "not_a_leaf")
        require(self.is_open(item), "illegal_transition")
        if where in ("top", "bottom"):
            end, step = (min, -1) if where == "top" else (max, +1)
            item.priority = end((it.priority for it in (item, *self.open_leaves())), key=PRIORITIES.index)
            item.placement = end(0, *(it.placement for it in self.items.values())) + step
            if (item.state, item.until) == ("pending", None):
                item.enter("queued")
        else:
            require(item.state not in HELD, "held")
            item.enter("pending", None if where == "inbox" else self.now + where)

    def finish(self, title, result, force):
        """Without a claim."""
        item = self.items[title]
        require(item.leaf, "not_a_leaf")
        require(force or self.status(item) == "ready", "held", "blocked", "illegal_transition")
        require(item.state != "dropped", "illegal_transition")
        if item.state != "completed":
            item.claim = None
        item.enter("completed", result=result)

    def drop(self, title, dependents):
        doomed = {it.title: it for it in self.subtree(self.items[title]) if self.is_open(it)}
        require(doomed, "illegal_transition")
        while dependents != "release" and (
            waiting := [
                item
                for item in self.items.values()
                if self.is_open(item)
                and item.title not in doomed
                and any(other in doomed and not doomed[other].optional for other in item.needs)
            ]
        ):
            require(dependents == "cascade", "has_dependents")
            doomed |= {it.title: it for item in waiting for it in self.subtree(item) if self.is_open(it)}
        for item in doomed.values():
            if item.leaf:
                item.enter("dropped")
            item.abandoned = not item.leaf
        for item in filter(self.is_open, [] if dependents == "release" else list(self.settle_groups())):
            require(dependents == "cascade", "has_dependents")
            self.drop(item.title, dependents)
        list(self.settle_groups())

    def retry(self, title):
        item = self.items[title]
        require(item.state not in (*HELD, "queued"), "illegal_transition")
        item.attempts = 0 if item.state in (*CLOSED, "failed") else item.attempts
        item.enter("queued")
        self.refuse_release()

    def load(self, plan, file):
        """`file` lists items in its own order. Only what it says differently from last time changes."""
        if plan in self.items:
            Model().load(plan, file)  # It must make sense on its own.
        self.items.setdefault(plan, Item(plan, leaf=False))
        said = self.said.setdefault(plan, {})
        old = [(said[now.title], now) for now in file if now.title in said]
        for now in file:
            self.items.setdefault(now.title, replace(now))
            said[now.title] = now
        for was, now in old:
            self.reload(plan, was, now)
        for was, now in old:
            item = self.items[now.title]
            if now.result and not was.result and item.leaf and self.is_open(item):
                item.enter("completed", result=now.result)
                item.claim = None
        self.removed -= {now.title for now in file}
        for title in said.keys() - self.removed - {now.title for now in file}:
            item = self.items[title]
            item.needs -= said[title].needs
            said[title] = replace(said[title], needs=frozenset())
            if item.state not in HELD:
                self.removed |= {title}
                if item.leaf and self.is_open(item):
                    item.enter("dropped")
        self.refuse_cycles()
        list(self.settle_groups())  # It is loaded with --yes.

    def reload(self, plan, was, now):
        item = self.items[now.title]
        item.parent = now.parent
        item.needs = item.needs - (was.needs - now.needs) | (now.needs - was.needs)
        if now.title in self.removed and item.leaf and item.state == "dropped":
            self.retry(now.title)
        for name in (name for name in PLAN_FIELDS if getattr(was, name) != getattr(now, name)):
            targets = [item, *([] if name == "optional" else self.heirs(item, name))]
            held = [it for it in targets if it.state in HELD and name == "files" and now.files]
            if held[1:] or (held and not self.files_are_free(held[0], now.files)):
                self.said[plan][now.title] = replace(now, files=was.files)  # It waits for a later load.
                continue
            for target in targets:
                target.set(name, getattr(now, name))

    def heirs(self, item, name):
        """The open subtasks, from no file, that have this field from the item."""
        for child in self.children(item):
            if not child.stated and self.is_open(child) and getattr(child, name) == getattr(item, name):
                yield from (child, *self.heirs(child, name))
