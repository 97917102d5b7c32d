"""What a run does with a change, and what a person says of it: approval, rejection and notes."""

from dataclasses import replace

from tests.support.model.items import HELD, Item, overlap, require
from tests.support.model.work import Work


class Review(Work):
    # What a run does

    def reach(self, number, phase):
        self.hold(number).record(phase=phase)

    def ask_after_no_change(self, number):
        self.reach(number, "screen")
        self.ask(number)

    def propose(self, number):
        """Unless a change waits already."""
        item = self.hold(number)
        if not item.change:
            item.record(phase="check")
            item.change, item.outdated = "proposed", False

    def await_review(self, number):
        self.propose(number)
        self.reach(number, "review")
        self.hold(number).enter("needs_human", change="review")

    def pass_review(self, number):
        self.propose(number)
        self.hold(number).change = "approved"

    def conflict(self, number, path):
        item = self.hold(number)
        item.enter("queued")
        item.files += (path,) * (path not in item.files)

    def land(self, number, commit):
        self.propose(number)
        require(not self.hold(number).outdated, "outdated")
        self.reach(number, "land")
        item = self.hold(number)
        item.enter("completed", result="landed")
        item.commits += (commit,)

    def revert(self, number):
        self.reach(number, "land")
        item = self.hold(number)
        item.enter("queued")
        item.commits = ()

    def take_change(self, title, terms):
        item = self.items[title]
        is_free = item.change and item.state == "queued" and self.can_start(item)
        return self.grant(item, terms, None) if is_free else None

    def claim_ahead(self, terms, numbers, most):
        """A task that would be ready if the tasks of these claims were complete."""
        held = (it for it in self.open_leaves() if it.claim in numbers and it.state in HELD)
        offered = {it.title for it in held if it.change in ("proposed", "approved")}

        def would_be_ready(item, completed):
            trial = self.copy()
            for title in completed:
                trial.items[title].enter("completed")
            return not trial.is_blocked(trial.items[item.title])

        for item in self.order():
            is_waiting = item.state == "queued" and self.is_blocked(item) and self.suits(terms, item)
            if is_waiting and self.files_are_free(item, item.files) and would_be_ready(item, offered):
                needed = [title for title in offered if not would_be_ready(item, offered - {title})]
                if len(needed) <= most:
                    return self.grant(item, terms, None)
        return None

    def make_way(self):
        """A waiting change that is blocked again gives its files up to a ready task."""
        ready = (it for it in self.open_leaves() if self.status(it) == "ready" and not it.holds_files)
        wanted = {path for item in ready for path in item.files}
        for item in self.open_leaves():
            if item.holds_files and item.state not in HELD and self.is_blocked(item) and overlap(wanted, item.files):
                item.enter("queued")

    # What a person does

    def approve(self, title, by_author):
        item = self.items[title]
        require(item.leaf, "not_a_leaf")
        is_gate = item.assignee == "human" and self.status(item) == "ready"
        changed_nothing = item.state == "needs_human" and item.history[-1:] == (("screen", "asked"),)
        require(item.change == "review" or is_gate or changed_nothing, "illegal_transition")
        require(not (by_author and any(attempt.phase for attempt in item.history)), "refused")
        if item.change == "review":
            item.enter("queued", change="approved")
        else:
            require(not item.change, "held")
            item.claim = None
            item.enter("completed", result="fine")

    def reject(self, title, comments, revert, new_title):
        """Returns the titles of the tasks that wait for it again, and of those that are flagged."""
        item = self.items[title]
        require(item.leaf, "not_a_leaf")
        is_gate = item.assignee == "human" and self.status(item) in ("ready", "completed")
        require(is_gate or item.state == "completed" or (item.history and self.is_open(item)), "illegal_transition")
        require(item.commits or not revert, "illegal_transition")
        later = self.built_on(item)
        item.enter("queued", change="revert" if revert or item.change == "revert" else None)
        item.attempts, item.rejection = 0, comments
        if is_gate:
            work = self.child_of(self.items[item.parent]) if item.parent else Item("")
            self.add(replace(work, title=new_title, needs=item.needs, assignee="any", lane=item.lane))
            item.needs |= {new_title}
        self.refuse_release()
        self.place(new_title if is_gate else title, "top")
        blocked = [it for it in later if self.is_open(it) and self.is_blocked(it)]
        self.interrupt(blocked)
        self.make_way()
        waiting = {it.title for it in blocked if it.state not in HELD}
        return waiting, {it.title for it in later if it.state == "completed" or it.holds_files}

    def built_on(self, item):
        """The tasks that name a finished one or a group around it, and so on."""
        named = {it.title for it in ([item] if item.optional else self.lineage(item))}
        leaves = (it for it in self.items.values() if it.leaf and item.state == "completed")
        direct = [leaf for leaf in leaves if any(above.needs & named for above in self.lineage(leaf))]
        return [*direct, *(further for leaf in direct for further in self.built_on(leaf))]

    def note(self, title, text, now):
        """Returns the titles of the tasks that it interrupts."""
        self.notes += ((title, text),)
        below = [it for it in self.subtree(self.items[title]) if it.change in (None, "proposed")]
        return self.interrupt(below if now else [])

    def interrupt(self, items):
        running = [item for item in items if item.state in HELD and self.is_with_run(item)]
        for item in running:
            item.enter("queued", change=None if item.change == "proposed" else item.change)
            item.outdated = True
        return {item.title for item in running}

    def notes_for(self, title):
        above = {item.title for item in self.lineage(self.items[title])}
        return [text for where, text in self.notes if where in above]
