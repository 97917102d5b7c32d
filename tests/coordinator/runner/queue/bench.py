"""A stand-in for the queue's driver, with no git, threads or store.

A change is named by a letter, and a commit is the string of the letters that have gone into it, oldest first. The
change "-" is empty.
"""

from coordinator.runner.queue import model
from coordinator.runner.queue.model import Entry, Failure, Fate, Settings, State
from coordinator.runner.queue.state import step

BASE = ""
EMPTY = "-"


class Bench:
    def __init__(self, slots=3, batch=1, *, can_check=True, checks_base=False, base_needs_slot=False):
        self.state = State(Settings(can_check, slots, batch, checks_base, base_needs_slot), base="^", tip="^")
        self.tip = "^"
        self.conflicting = set()
        """Any two of these changes conflict."""
        self.evidence = set()
        """Pairs of a change and the commit as which it has passed in an earlier run."""
        self.lost_claims = set()
        self.has_turn = True
        self.checks = {}
        """Those that have not ended, stopped or not."""
        self.stopped = set()
        self.verdicts = {}
        self.concluded = {}
        self.actions = []

    def tell(self, *events):
        question = self.step(*events, model.TipSeen(self.tip))
        for _ in range(10_000):
            if not question:
                return
            question = self.step(self.answer(question))
        raise AssertionError(f"the queue asks for ever: {question}")

    def step(self, *events):
        self.state, actions = step(self.state, *events)
        self.actions += actions
        for action in actions:
            if isinstance(action, model.Question):
                assert action is actions[-1]
                return action
            self.perform(action)
        return None

    def perform(self, action):
        match action:
            case model.StartCheck(check):
                self.checks[check.id] = check
            case model.StopCheck(check_id):
                self.stopped.add(check_id)
            case model.Conclude(entry, verdict):
                self.give_verdict(entry.name, verdict)
                self.concluded[entry.name] = entry

    def give_verdict(self, name, verdict):
        assert name not in self.verdicts
        self.verdicts[name] = verdict

    def answer(self, question):
        match question:
            case model.Merge(name, onto):
                if name in self.conflicting and self.conflicting.intersection(onto):
                    return model.Merged(name, onto, onto, ("shared.txt",))
                commit = onto if name.startswith(EMPTY) else onto + name
                return model.Merged(name, onto, commit, has_passed=(name, commit) in self.evidence)
            case model.Land(tip, entries):
                return self.land(tip, entries)
            case model.AskForTurn():
                return model.Turn(self.has_turn, self.tip)

    def land(self, tip, entries):
        for entry in entries:
            if entry.name in self.lost_claims:
                return self.withdrawal(entry.name)
        if tip != self.tip:
            return model.TipSeen(self.tip)
        self.tip = entries[-1].commit
        return model.Moved(tuple(entry.name for entry in entries))

    def withdrawal(self, name):
        self.give_verdict(name, Fate.STOPPED)
        return model.Withdrawn(name)

    def said(self, kind):
        return [action for action in self.actions if isinstance(action, kind)]


class Example(Bench):
    """A check lasts until the test ends it, and is known by its letters in alphabetical order."""

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.tell()

    def tell(self, *events):
        super().tell(*events)
        for check_id in self.stopped.intersection(self.checks):
            if self.checks.pop(check_id, None):
                self.tell(model.CheckEnded(check_id, was_cut_off=True))

    def submit(self, names, *, expecting=None, **fields):
        for name in names:
            self.tell(model.Submitted(Entry(name, f"task {name}", **fields)))
        if expecting is not None:
            self.tell(model.Expecting(expecting))

    def end(self, letters, failure=None):
        [check] = [check for check in self.checks.values() if _letters(check) == letters]
        del self.checks[check.id]
        self.tell(model.CheckEnded(check.id, failure))
        return check

    def passes(self, *checks):
        return [self.end(letters) for letters in checks]

    def fails(self, *checks, saying="it broke", timed_out=False):
        return [self.end(letters, Failure(saying, saying, timed_out)) for letters in checks]

    @property
    def running(self):
        return sorted(map(_letters, self.checks.values()))

    @property
    def landed(self):
        return self.tip[1:]


def _letters(check):
    return "".join(sorted(check.commit[1:]))
