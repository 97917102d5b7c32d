"""Random work on a store and on the model, which must agree after every step.

`JETPACK_TEST_EXAMPLES=2000` makes the run long, with fresh seeds, and shrinks any failure.
"""

import os
import re
import sys
from datetime import timedelta
from itertools import combinations, count
from pathlib import Path

import pytest
from hypothesis import Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from coordinator.service.operations import Service
from datalayer import JetpackError, Proof
from datalayer.model.changes import WAITING, Kind, last_work, on_branch
from datalayer.model.terms import make_terms
from datalayer.tasks.attempts import IDLE
from planloader import PlanError
from tests.conftest import Clock
from tests.support.changes import land_change, propose_change
from tests.support.model import Model
from tests.support.model.items import HELD, Item, Refusal, Terms
from tests.support.model.plan_file import CHOICES, PlanFile, markdown

LONG = int(os.environ.get("JETPACK_TEST_EXAMPLES", 0))
MINUTE = timedelta(minutes=1)
ANYTHING = Terms((), "default", 5)
RUN = ANYTHING._replace(by_run=True)
TERMS = [ANYTHING, RUN] * 3 + [
    Terms(("GO",), "default", 15),
    Terms(("sql", "go"), "default", 5),
    Terms((), "review", 15),
]
# Hypothesis favours the first of any choice, and the work would stay shallow. A seeded generator has no favourites.
dice = st.randoms(use_true_random=True)


class Machine(RuleBasedStateMachine):
    def __init__(self, db):
        super().__init__()
        self.model, self.clock, self.epoch = Model(), Clock(), Clock().now
        # What one connection has been told, the other must see.
        self.jetpack, self.other = (Service.open(db, clock=self.clock, actor="person") for _ in range(2))
        self.titles = (f"job {number}" for number in count())
        self.files, self.ids, self.claims, self.watching = [], {}, [], True
        self.compared = {}
        """By title, the `Item.work` that was last found to agree."""

    def teardown(self):
        with self.jetpack, self.other:
            if sys.exception() is None:
                self.drain()

    def both(self, step, act):
        """Either both refuse, and nothing is left behind, or both go ahead."""
        self.jetpack, self.other, trial = self.other, self.jetpack, self.model.copy()
        note(markdown(step[2]) if step[0] == "load" else f"    {step}")
        try:
            expected = getattr(trial, step[0])(*step[1:])
        except Refusal as refusal:
            codes = refusal.args
        else:
            self.model = trial
            return expected, act()
        logged = self.watching and self.other.data.events.latest()
        with pytest.raises((JetpackError, PlanError)) as error:
            act()
        assert error.value.code in codes
        assert logged == (self.watching and self.other.data.events.latest())
        return None, None

    def granted(self, number, claim):
        assert (claim and claim.task.title) == (None if number is None else self.model.claims[number].title)
        if number == len(self.claims):
            assert claim.token not in {other.token for other in self.claims}
            self.claims.append(claim)
            self.check_brief(claim)
        elif claim:
            assert claim.token == self.claims[number].token

    def check_brief(self, claim):
        notes, rejection = self.model.notes_for(claim.task.title), self.model.items[claim.task.title].rejection
        if self.model.notes or rejection:
            before, _, after = claim.brief.partition("# Notes")
            answers = re.findall(r"note \d+", before)  # The answer to its own question is not said again.
            shown = re.findall(r"note \d+", after)
            assert shown == [note for note in notes[-30:] if note in shown or note not in answers]
            assert not rejection or rejection in claim.brief or "There are more. See: `jetpack log" in claim.brief

    def any_item(self, rng):
        return rng.choice(list(self.model.items))

    def likely_item(self, rng, *conditions):
        """Most often a task that meets one of the conditions."""
        kinds = ([it.title for it in self.model.items.values() if it.leaf and meets(it)] for meets in conditions)
        return rng.choice(rng.choice([*filter(None, kinds)] * 3 + [list(self.model.items)]))

    def new_note(self):
        return f"note {len(self.model.notes)}"

    def any_claim(self, rng):
        """Most often one that still counts, or the last one of a task that has come back."""
        leaves, last = self.model.open_leaves(), {claim.title: n for n, claim in enumerate(self.model.claims)}
        live = [item.claim for item in leaves if item.claim is not None]
        ended = [last[item.title] for item in leaves if item.title in last and item.state not in HELD]
        recent = range(len(self.claims))[-4:]
        return rng.choice(rng.choice([live, live, live, ended, recent]) or recent)

    @initialize(rng=dice)
    def begin(self, rng):
        self.load(rng)
        self.next(rng)

    @precondition(lambda self: len(self.files) < 2)
    @rule(rng=dice)
    def load(self, rng):
        file = PlanFile(f"plan {len(self.files)}", self.titles)
        for edit in [file.insert] * rng.randint(4, 8) + [file.link] * rng.randint(0, 5):
            edit(rng)
        self.files.append(file)
        self.save_and_load(file)

    @rule(rng=dice)
    def reload(self, rng):
        file = rng.choice(self.files)
        for _ in range(rng.randint(0, 4)):
            file.edit(rng)
        for task in file.tasks:
            if task.title in self.model.removed:  # Put back anywhere else, it would be a new task.
                task.parent = self.model.items[task.title].parent
        self.save_and_load(file)

    def save_and_load(self, file):
        path = Path(f"{file.name}.md")
        path.write_text(markdown(file.items()))
        self.both(("load", file.name, file.items()), lambda: self.jetpack.load(path, name=file.name, yes=True))
        if file.name not in self.model.items:
            self.files.remove(file)

    @rule(rng=dice)
    def add(self, rng):
        values = {name: rng.choice(choices) for name, choices in CHOICES.items()}
        parent, needs = rng.choice([None, self.any_item(rng)]), {self.any_item(rng) for _ in range(rng.randint(0, 2))}
        item = Item(next(self.titles), parent, needs=frozenset(needs), **values)
        values |= {"parent_id": self.ids.get(parent), "dependencies": sorted(map(self.ids.get, needs))}
        self.both(("add", item), lambda: self.jetpack.data.tasks.create(item.title, **values))

    @rule(rng=dice)
    def edit(self, rng):
        title, name = self.any_item(rng), rng.choice(list(CHOICES))
        value = rng.choice(CHOICES[name][-2:])
        self.both(("edit", title, name, value), lambda: self.update(title, **{name: value}))

    @rule(rng=dice)
    def link(self, rng):
        title = self.any_item(rng)
        needs = self.model.items[title].needs ^ {
            rng.choice([self.any_item(rng), *sorted(self.model.items[title].needs)])
        }
        ids = sorted(map(self.ids.get, needs))
        self.both(("edit", title, "needs", needs), lambda: self.update(title, dependencies=ids))

    @rule(rng=dice)
    def place(self, rng):
        title, where = self.any_item(rng), rng.choice(["top", "top", "bottom", "inbox", 10])
        how = {"place": where} if isinstance(where, str) else {"at": where * MINUTE}
        self.both(("place", title, where), lambda: self.update(title, **how))

    def update(self, title, **values):
        self.jetpack.data.tasks.update(self.ids[title], **values)

    @rule(rng=dice)
    def drop(self, rng):
        title, how = self.any_item(rng), rng.choice(["refuse", "refuse", "release", "cascade"])
        self.both(("drop", title, how), lambda: self.jetpack.data.tasks.drop(self.ids[title], dependents=how))

    @rule(rng=dice)
    def retry(self, rng):
        leaves = [item for item in self.model.items.values() if item.leaf]
        self.queue_again(rng.choice([item for item in leaves if item.state != "queued"] or leaves).title)

    def queue_again(self, title):
        answer = self.new_note()
        self.both(("retry", title, answer), lambda: self.jetpack.data.tasks.retry(self.ids[title], answer))

    @rule(rng=dice)
    def finish_as_a_person(self, rng):
        self.finish(self.any_item(rng), force=rng.random() < 0.5)

    def finish(self, title, force):
        proof = Proof(self.ids[title], "person", force=force)
        self.both(("finish", title, "by hand", force), lambda: self.jetpack.complete(proof, "by hand"))

    @rule(rng=dice)
    def next(self, rng):
        for _ in range(rng.randint(1, 3)):
            self.ask_for(rng.choice(TERMS))

    def ask_for(self, terms):
        """Every worker has the same name, so only its token tells it from the others."""
        asked = {"skills": terms.skills, "lane": terms.lane}
        number, claim = self.both(
            ("next", terms), lambda: self.jetpack.next("ada", lease=terms.lease * MINUTE, gated=terms.by_run, **asked)
        )
        self.granted(number, claim)
        if not claim:
            left = any(self.model.suits(terms, item) for item in self.model.open_leaves())
            assert (self.jetpack.outlook("ada", **asked).reason != "drained") == left
        return number

    @rule(rng=dice)
    def claim(self, rng):
        title, terms = self.any_item(rng), rng.choice(TERMS)
        asked = {"skills": terms.skills, "lease": terms.lease * MINUTE, "gated": terms.by_run}
        self.granted(*self.both(("claim", title, terms), lambda: self.jetpack.claim(self.ids[title], "ada", **asked)))

    @precondition(lambda self: self.claims)
    @rule(rng=dice)
    def report(self, rng):
        first, second, delay = next(self.titles), next(self.titles), rng.choice([0, 10])
        verb, ours, theirs = rng.choice(
            [
                ("start", (), ()),
                *[("renew", (), ())] * 2,
                ("release", (delay,), (delay * MINUTE,)),
                *[("fail", (), ("it broke", timedelta(milliseconds=100)))] * 2,
                ("ask", (), ("which?",)),
                ("split", (first, second), (f"- {first}\n- {second} [after: {first}]",)),
            ]
        )
        self.as_holder(self.any_claim(rng), verb, ours, theirs)

    @precondition(lambda self: self.claims)
    @rule(rng=dice)
    def complete(self, rng):
        number = self.any_claim(rng)
        # Closing a blocked task changes the ranks upstream of it, and one transaction does not rank.
        blocked = self.model.is_blocked(self.model.items[self.model.claims[number].title])
        verb = "complete" if blocked else rng.choice(["complete", "complete_and_next"])
        for result in [f"result {rng.random()}", "a repeat after a lost reply"][: rng.randint(1, 2)]:
            outcome = self.as_holder(number, verb, [result], [result])
            if verb == "complete_and_next":
                self.granted(*outcome)

    def as_holder(self, number, verb, ours, theirs):
        return self.both(
            (verb, number, *ours),
            lambda: getattr(self.jetpack, verb)(self.claims[number], *theirs),
        )

    @rule(rng=dice)
    def run(self, rng):
        """A run takes what waits for it, or else a task, and gets some way with one of its claims."""
        self.make_way()
        if self.take_change(self.likely_item(rng, lambda it: it.change)) is None:
            self.ask_for(RUN._replace(lane=rng.choice(CHOICES["lane"])))
        held = [it.claim for it in self.model.open_leaves() if it.claim is not None]
        if ours := [number for number, claim in enumerate(self.model.claims) if claim.terms.by_run]:
            live = [number for number in ours if number in held]
            number = rng.choice(rng.choice([live[-1:]] * 3 + [live, ours]) or ours)
            change = self.model.items[self.model.claims[number].title].change
            steps = ["await_review", "land", "propose"] * 3 + [
                "reach",
                "pass_review",
                "conflict",
                "ask_after_no_change",
            ]
            self.as_run(number, rng.choice(["revert", "revert", "reach"] if change == "revert" else steps))

    @rule(rng=dice)
    def work_ahead(self, rng):
        """A run hands in a change, and offers some of its claims, also ones that it has lost."""
        if (number := self.ask_for(RUN)) is not None:
            self.as_run(number, "propose")
        numbers = [n for n, claim in enumerate(self.model.claims) if claim.terms.by_run and rng.random() < 0.9]
        terms, most = make_terms("ada", lease=RUN.lease * MINUTE, gated=True), rng.choice([1, 2, 2])
        held = [self.claims[number] for number in numbers]
        number, found = self.both(
            ("claim_ahead", RUN, numbers, most), lambda: self.jetpack.claim_ahead(terms, held, most)
        )
        self.granted(number, found and found[0])

    def as_run(self, number, verb):
        claim, commit = self.claims[number], f"commit {number}"
        is_waiting = self.model.items[claim.task.title].change

        def handed_in():
            if is_waiting:
                return last_work(self.jetpack.changes(claim.task.id))
            return propose_change(self.jetpack, claim, commit, result="landed")

        def steps():
            jetpack = self.jetpack
            match verb:
                case "reach":
                    jetpack.record_attempt(claim, phase="check")
                case "propose":
                    jetpack.record_attempt(claim, activity="proposing")
                    handed_in()
                case "ask_after_no_change":
                    jetpack.record_attempt(claim, phase="screen", ending=IDLE)
                    jetpack.ask(claim, "it changed nothing")
                case "await_review":
                    handed_in()
                    jetpack.record_attempt(claim, phase="review")
                    jetpack.await_review(claim, "look")
                case "pass_review":
                    jetpack.record_approval(claim, handed_in(), "a reviewer", "fine")
                case "conflict":
                    jetpack.hand_back(claim, "a conflict", ["s/t/b.py"], keep_change=False)
                case "land":
                    land_change(jetpack, claim, handed_in()._replace(commit=commit))
                case "revert":
                    land_change(jetpack, claim, propose_change(jetpack, claim, commit, kind=Kind.REVERT))

        arguments = {"reach": ["check"], "conflict": ["s/t/b.py"], "land": [commit]}.get(verb, [])
        self.both((verb, number, *arguments), steps)

    def make_way(self):
        self.both(("make_way",), lambda: self.jetpack.make_way())

    def take_change(self, title):
        terms = make_terms("ada", lease=RUN.lease * MINUTE, gated=True)
        number, claim = self.both(
            ("take_change", title, RUN), lambda: self.jetpack.claim_pending_change(self.ids[title], terms)
        )
        self.granted(number, claim)
        return number

    @rule(rng=dice)
    def approve(self, rng):
        title = self.likely_item(rng, lambda it: it.state == "needs_human", lambda it: it.assignee == "human")
        self.approve_as(rng.choice(["person"] * 4 + ["ada"]), title)

    def approve_as(self, who, title):
        self.both(
            ("approve", title, who == "ada"),
            lambda: self.jetpack.acting_as("default", who).approve(self.ids[title], "fine"),
        )

    @rule(rng=dice)
    def reject(self, rng):
        title = self.likely_item(
            rng,
            *[lambda it: it.commits, lambda it: self.model.built_on(it)] * 2,
            lambda it: it.claim is not None,
            lambda it: it.change,
            lambda it: it.assignee == "human",
        )
        if rng.random() < 0.2:  # Gates are rare otherwise.
            self.both(("edit", title, "assignee", "human"), lambda: self.update(title, assignee="human"))
        revert, new_title = rng.random() < (0.6 if self.model.items[title].commits else 0.1), next(self.titles)
        comments = f"comments before {new_title}."
        expected, rejection = self.both(
            ("reject", title, comments, revert, new_title),
            lambda: self.jetpack.reject(self.ids[title], comments, revert=revert),
        )
        if rejection:
            assert ({it.title for it in rejection.waiting}, {it.title for it in rejection.flagged}) == expected
            if rejection.added:  # The model knows items by their titles, and a gate may be rejected twice.
                self.jetpack.data.tasks.update(rejection.added.id, title=new_title)

    @rule(rng=dice)
    def leave_note(self, rng):
        title, text, now = self.likely_item(rng, lambda it: it.state in HELD), self.new_note(), rng.random() < 0.5
        title = rng.choice(self.model.lineage(self.model.items[title])).title
        expected, stopped = self.both(
            ("note", title, text, now), lambda: self.jetpack.note(self.ids[title], text, now=now)
        )
        assert {task.title for task in stopped} == expected

    @rule(rng=dice)
    def wait(self, rng):
        """Looking would settle what is due, so often the next operation is the first to meet it."""
        self.pass_time(rng.choice([1, 4, 5, 5, 10, 60]))
        self.watching = False
        rng.choice([self.next, self.claim, self.add, *[self.report, self.complete] * bool(self.claims), id])(rng)
        self.watching = True

    def pass_time(self, minutes):
        self.clock.advance(minutes=minutes)
        self.model.wait(minutes)
        note(f"    {minutes} minutes pass")

    @invariant()
    def store_and_model_agree(self):
        tasks, model = self.other.data.tasks.list(), self.model
        titles = {task.id: task.title for task in tasks}
        assert sorted(titles.values()) == sorted(model.items)
        for task in tasks:
            item = model.items[task.title]
            assert self.ids.setdefault(task.title, task.id) == task.id
            assert (titles.get(task.parent_id), set(map(titles.get, task.dependencies))) == (item.parent, item.needs)
            assert (task.status if task.claimable or not task.closed else "closed") == model.status(item), item
            if item.leaf:
                ends = task.lease_until or task.not_before
                if task.status != "pending_retry":  # Its backoff has jitter.
                    assert ends == (item.until and self.epoch + item.until * MINUTE), item
                for name in (*CHOICES, "attempts", "result"):
                    value = getattr(task, name)
                    assert (tuple(value) if isinstance(value, list) else value) == getattr(item, name), (name, item)
            assert task.pending_change == item.change, item
            if self.compared.get(item.title, ((), (), False)) != item.work:
                self.compare_attempts(task)
        holders = (task for task in tasks if task.holds_files)
        assert not any(set(one.files) & set(other.files) for one, other in combinations(holders, 2))
        assert self.other.data.doctor() == []

    def compare_attempts(self, task):
        item = self.model.items[task.title]
        history = tuple((attempt.phase, attempt.outcome) for attempt in self.other.attempts(task.id))
        own = self.other.changes(task.id)
        commits = tuple(change.landed_as for change in on_branch(own))
        self.compared[item.title] = history, commits, any(change.state in WAITING for change in own)
        assert self.compared[item.title] == item.work, item

    @rule()
    def order_is_the_models(self):
        listed = [task.title for task in self.other.list(leaves_only=True) if not task.closed]
        assert listed == [item.title for item in self.model.order()]

    def drain(self):
        """Nothing is stranded: once a person has done their part, runs and workers finish all the rest."""
        self.pass_time(60)
        for item in self.model.open_leaves():
            if item.assignee == "human":
                self.finish(item.title, force=True)
            elif item.change == "review":
                self.approve_as("person", item.title)
            elif item.state != "queued":
                self.queue_again(item.title)
        while numbers := self.take_all():
            for number in numbers:
                self.as_holder(number, "complete", ["drained"], ["drained"])
        self.store_and_model_agree()
        assert self.model.open_leaves() == []

    def take_all(self):
        if changes := [item.title for item in self.model.open_leaves() if item.change]:
            self.make_way()
        taken = {*map(self.take_change, changes)}
        return (taken | {self.ask_for(ANYTHING._replace(lane=lane)) for lane in ("default", "review")}) - {None}


@pytest.mark.timeout(0 if LONG else 150)
def test_the_store_behaves_as_the_model_does(new_store, request):
    quick = 20 if request.node.callspec.id == "file" else 4
    phases = [Phase.generate, *[Phase.shrink] * bool(LONG)]
    run = settings(max_examples=LONG or quick, stateful_step_count=50, derandomize=not LONG, phases=phases)
    run_state_machine_as_test(lambda: Machine(new_store()), settings=run)
