"""The queue's promises, under any order of events. The simulated driver asserts each as the queue acts."""

import pickle
from collections import defaultdict
from itertools import count
from string import ascii_lowercase

from hypothesis import given, settings
from hypothesis import strategies as st

from coordinator.runner.queue import model
from coordinator.runner.queue.model import Entry, Failure, Fate
from tests.coordinator.runner.queue.bench import EMPTY, Bench

OTHERS = "+"
"""What another run adds to the branch."""
BROKEN_BASE = Failure("the base is broken", "base")
CLASH = Failure("two changes clash", "clash")
BAD = Failure("a change is bad", "bad")
CHANCE = Failure("by chance", "chance", timed_out=True)


class World(Bench):
    """It knows which commits truly pass, and keeps its own record of what each check has shown."""

    def __init__(self, random):
        self.random = random
        can_check = self.chance(0.95)
        super().__init__(
            slots=random.randint(1, 4),
            batch=random.choice([1, 2, 4]),
            can_check=can_check,
            checks_base=can_check and self.chance(0.5),
            base_needs_slot=self.chance(0.5),
        )
        self.slots = self.state.settings.slots
        self.checks_disturb = self.chance(0.15)
        self.is_base_broken = self.chance(0.2)
        self.flakiness = random.choice([0, 0.1, 0.6])
        self.trouble = random.choice([0, 0.02, 0.1])
        """How often the driver meets each kind of mishap."""
        self.numbers = count()
        self.entries = {}
        self.bad, self.clashing, self.menders = set(), set(), set()
        self.tips = {self.tip}
        self.overlapped = set()
        self.passed = defaultdict(set)
        """For each change, the commits on which a check that covered it has passed."""
        self.failed = defaultdict(list)
        self.news = []
        self.examining = []
        self.to_examine, self.doubted = set(), set()

    def chance(self, probability):
        return self.random.random() < probability

    def fault_in(self, commit):
        if self.bad.intersection(commit):
            return BAD
        if len(self.clashing.intersection(commit)) > 1:
            return CLASH
        if self.is_base_broken and not self.menders.intersection(commit):
            return BROKEN_BASE
        return None

    @property
    def waiting(self):
        return [name for name in self.entries if name not in self.verdicts]

    # What happens

    def submit(self):
        number = next(self.numbers)
        name = f"{EMPTY}{number}" if self.chance(0.15) else ascii_lowercase[number]
        needs_check = self.chance(0.9)
        if needs_check and not name.startswith(EMPTY):
            kinds = [set(), self.bad, self.clashing, self.conflicting, self.menders]
            self.random.choices(kinds, [4, 2, 2, 2, 1])[0].add(name)
            if self.chance(0.15) and not self.fault_in(self.tip + name):
                self.evidence.add((name, self.tip + name))
        entry = Entry(name, name, self.chance(0.85), needs_check, self.chance(0.7), is_last_attempt=self.chance(0.3))
        if self.chance(0.5):
            entry.hold = model.Hold.TO_EXAMINE
            self.to_examine.add(name)
        self.entries[name] = entry
        self.news.append(model.Submitted(entry))

    def end_check(self):
        check = self.checks.pop(self.random.choice(list(self.checks)))
        if self.chance(0.5 if check.id in self.stopped else self.trouble):
            self.news.append(model.CheckEnded(check.id, was_cut_off=True))
            return
        # Bad luck twice over cannot be told from a fault, so only a change's first failure is by chance.
        is_unlucky = self.chance(self.flakiness) and not any(self.failed[name] for name in check.names)
        is_disturbed = self.checks_disturb and check.id in self.overlapped
        failure = self.fault_in(check.commit) or (CHANCE if is_unlucky or is_disturbed else None)
        for name in check.names:
            if failure:
                self.failed[name].append(check)
            else:
                self.passed[name].add(check.commit)
        self.news.append(model.CheckEnded(check.id, failure))

    def go_on_examining(self):
        name = self.random.choice(self.examining)
        if name not in self.verdicts and self.chance(0.3):
            self.doubted.add(name)
            self.news.append(model.Doubted(name))
            return
        self.examining.remove(name)
        if name in self.verdicts:
            return
        if self.chance(self.trouble):
            self.news.append(model.Held(name, model.Hold.TO_EXAMINE))
        else:
            self.to_examine.remove(name)
            self.news.append(model.Held(name, model.Hold.NONE))

    def move_tip(self):
        self.tip += OTHERS
        self.tips.add(self.tip)

    def meet_mishaps(self):
        if self.chance(self.trouble):
            self.move_tip()
        if self.chance(self.trouble):
            self.news.append(model.Restarted())
        if self.waiting and self.chance(self.trouble):
            self.news.append(self.withdrawal(self.random.choice(self.waiting)))
        if self.waiting and self.chance(self.trouble):
            self.lost_claims.add(self.random.choice(self.waiting))
        if self.chance(0.2):
            self.news.append(model.Expecting(len(self.waiting) + self.random.randint(0, 1)))
        self.has_turn = not self.chance(2 * self.trouble)

    def look(self):
        news, self.news = self.news, []
        self.tell(*news)

    def play(self, changes):
        while len(self.entries) < changes:
            if self.checks and self.chance(0.5):
                self.end_check()
            else:
                self.submit()
            if self.examining and self.chance(0.4):
                self.go_on_examining()
            self.meet_mishaps()
            if self.chance(0.8):
                self.look()

    def drain(self):
        """No more mishaps come, and the queue gets no look that an event does not cause."""
        self.trouble = 0
        self.has_turn = True
        self.look()
        for _ in range(500):
            self.tell(model.Expecting(len(self.waiting)))
            if not (self.checks or self.examining) and self.state.expected == len(self.waiting):
                return
            if self.examining:
                self.go_on_examining()
                self.look()
            if self.checks:
                self.end_check()
                self.look()
        raise AssertionError("the queue checks for ever")

    # The promises

    def step(self, *events):
        given = self.state
        before = pickle.dumps((given, events))
        question = super().step(*events)
        assert pickle.dumps((given, events)) == before, "a step has changed what it was given"
        return None if self.chance(self.trouble) else question  # An error may keep the driver from answering.

    def perform(self, action):
        match action:
            case model.StartCheck(check):
                self.on_start(check)
            case model.Conclude(entry, verdict):
                self.on_verdict(entry, verdict)
            case model.Examine(entry):
                assert entry.name not in self.examining
                self.examining.append(entry.name)
            case model.WarnOfTurns():
                self.slots = 1
            case model.BlameBase():
                assert self.is_base_broken, "a sound base is blamed"
        super().perform(action)

    def on_start(self, check):
        assert self.state.settings.can_check
        assert len(check.names) <= self.state.settings.batch
        assert set(check.names) <= set(self.waiting)
        running = [*self.checks.values(), check]
        with_slots = [it for it in running if it.names or self.state.settings.base_needs_slot]
        assert len(with_slots) <= self.slots, "more checks run than there are slots"
        if self.checks:
            assert not any(it.is_exclusive for it in running), "an exclusive check has company"
            self.overlapped.update(it.id for it in running)

    def land(self, tip, entries):
        if self.chance(self.trouble):
            self.move_tip()
        answer = super().land(tip, entries)
        if isinstance(answer, model.Moved):
            self.tips.update(entry.commit for entry in entries)
            self.on_landing(tip, entries)
        return answer

    def on_landing(self, tip, entries):
        assert self.tip == tip + "".join(entry.name for entry in entries if not entry.name.startswith(EMPTY))
        assert all(self.entries[entry.name].lands for entry in entries), "a trial has landed"
        assert not {entry.name for entry in entries} & (self.to_examine | self.doubted), "a change in doubt has landed"
        to_check = [entry for entry in entries if self.entries[entry.name].needs_check]
        if to_check:
            assert self.has_passed_as(to_check[-1].name, to_check[-1].commit), "the new tip was not checked"
        commits = [entry.commit for entry in entries]
        for entry in to_check:
            with_it = commits[commits.index(entry.commit) :]
            assert any(self.has_passed_as(entry.name, it) for it in with_it), "no check has covered a change"
        assert not self.bad.intersection(self.tip)

    def has_passed_as(self, name, commit):
        return commit in self.passed[name] or (name, commit) in self.evidence

    def on_verdict(self, entry, verdict):
        name = entry.name
        match verdict:
            case Fate.FAILED | Fate.FAILED_LIKE_BASE:
                self.on_failure(name, verdict)
            case Fate.CONFLICT:
                assert self.conflicting.intersection(self.tip), "it conflicts only with what has not landed"
            case Fate.PASSED:
                assert name not in self.to_examine
                assert name in self.doubted or (not self.entries[name].lands and entry.onto in self.tips)
                assert not self.entries[name].needs_check or self.has_passed_as(name, entry.passed_as)
            case Fate.LANDED:
                assert self.tip.startswith(entry.commit)
            case Fate.CANNOT_CHECK:
                assert not self.state.settings.can_check
            case Fate.STOPPED:
                assert self.state.is_closed

    def on_failure(self, name, verdict):
        assert len(self.failed[name]) >= 2, "a change has had no second chance"
        alone = [check for check in self.failed[name] if check.names == (name,)]
        assert alone[-1].commit.removesuffix(name) in self.tips, "its last check was not alone on a tip"
        fault = self.fault_in(alone[-1].commit)
        assert fault, "a sound change has failed"
        assert fault is not BAD or name in self.bad, "a change is blamed for another"
        is_like_base = model.WarnOfBase(fault) in self.said(model.WarnOfBase)
        assert (verdict is Fate.FAILED_LIKE_BASE) == is_like_base, "a change and the base are confused"


# Hypothesis favours small and repeated values, which here are the dull histories, so it draws only the seed.
worlds = st.randoms(use_true_random=True).map(World)


@settings(max_examples=400)
@given(worlds, st.integers(1, 14))
def test_the_queue_keeps_its_promises_and_drains(world, changes):
    world.play(changes)
    world.drain()
    assert world.waiting == []
    assert (world.state.entries, world.state.running) == ([], {})


@settings(max_examples=100)
@given(worlds, st.integers(1, 10))
def test_a_closed_queue_stops_every_change_and_check_and_starts_nothing(world, changes):
    world.play(changes)
    world.news.append(model.Closed())
    world.submit()
    world.actions.clear()
    world.look()
    assert world.waiting == []
    assert set(world.checks) <= world.stopped
    world.play(changes + 3)
    world.drain()
    assert (world.waiting, world.state.running) == ([], {})
    assert world.said(model.StartCheck | model.Question) == []


@settings(max_examples=100)
@given(worlds, st.integers(1, 14))
def test_without_mishaps_every_sound_change_lands_on_a_sound_base(world, changes):
    world.trouble = 0
    world.is_base_broken = False
    world.play(changes)
    world.drain()
    for name in world.entries.keys() - world.bad - world.clashing - world.conflicting:
        assert world.verdicts[name] in (Fate.LANDED, Fate.PASSED, Fate.CANNOT_CHECK)
