"""Claims, what their holders report, and a person's edits."""

from dataclasses import replace

from tests.support.model.items import CLOSED, HELD, INHERITED, PRIORITIES, Attempt, Claim, Item, overlap, require
from tests.support.model.tree import Tree


class Work(Tree):
    # Who gets what

    def suits(self, terms, item):
        skilled = not terms.skills or {*map(str.lower, item.required_skills)} <= {*map(str.lower, terms.skills)}
        return skilled and item.lane == terms.lane and item.assignee != "human" and not item.change

    def files_are_free(self, item, files):
        held = (other for other in self.items.values() if other.holds_files and other is not item)
        return not any(overlap(files, other.files) for other in held)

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
        require(not item.change or item.assignee == "human", "held")
        require(self.suits(terms, item), "refused")
        require(self.can_start(item), "held")
        return self.grant(item, terms, None)

    def grant(self, item, terms, after):
        self.claims.append(Claim(item.title, terms, after))
        item.enter("claimed", self.now + terms.lease, change=item.change)
        item.history += (Attempt(),)
        item.claim = len(self.claims) - 1
        return item.claim

    # What a holder does

    def hold(self, number):
        item = self.items[self.claims[number].title]
        require(item.claim == number and item.state != "completed", "lease_lost")
        if item.state not in HELD:  # It merely expired.
            require(self.can_start(item), "lease_lost")
            item.enter("claimed", self.now + self.claims[number].terms.lease, change=item.change)
            item.record(outcome=None)
            item.attempts -= 1
        return item

    def start(self, number):
        self.hold(number).state = "in_progress"

    def renew(self, number):
        self.hold(number).until = self.now + self.claims[number].terms.lease

    def release(self, number, delay):
        item = self.hold(number)
        item.enter("pending", self.now + delay) if delay else item.enter("queued", change=item.change)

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
        item.enter("queued", change=item.change)
        item.record(outcome="split")
        child = replace(self.child_of(item), placement=item.placement)
        self.add(replace(child, title=first))
        self.add(replace(child, title=second, needs=frozenset([first])))

    def child_of(self, item):
        return Item("", item.title, stated=False, **{name: getattr(item, name) for name in INHERITED})

    def wait(self, minutes):
        self.now += minutes
        for item in self.items.values():
            if item.until is not None and item.until <= self.now:
                exhausted = item.state in HELD and self.use_attempt(item) and not item.change
                if item.state in HELD:
                    item.record(outcome="exhausted" if exhausted else "expired")
                item.state, item.change = ("failed", None) if exhausted else ("queued", item.change)
                item.until = None

    # What a person does

    def add(self, item):
        added = replace(item)
        if parent := self.items.get(item.parent):
            leaves = [it for it in self.subtree(parent) if it.leaf and self.is_open(it)]
            if parent.title not in self.said and {it.state for it in leaves} == {"pending"}:
                added.enter("pending", min((it.until for it in leaves if it.until is not None), default=None))
            self.make_group(parent)
        self.items[item.title] = added
        self.refuse_release()
        self.refuse_cycles()

    def edit(self, title, name, value):
        item = self.items[title]
        passed_down = name not in ("optional", "needs")
        for target in [it for it in self.subtree(item) if it is item or (passed_down and self.is_open(it))]:
            require(name != "files" or not target.holds_files or self.files_are_free(target, value), "held")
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
        require(force or not item.change, "held")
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

    def retry(self, title, answer=None):
        item = self.items[title]
        require(item.state not in (*HELD, "queued") and item.change != "review", "illegal_transition")
        if answer and item.state == "needs_human" and item.parent:
            self.notes += ((self.lineage(item)[-1].title, answer),)
        item.attempts = 0 if item.state in (*CLOSED, "failed") else item.attempts
        item.enter("queued")
        self.refuse_release()

    def is_with_run(self, item):
        return bool(item.change) or (item.state in HELD and self.claims[item.claim].terms.by_run)
