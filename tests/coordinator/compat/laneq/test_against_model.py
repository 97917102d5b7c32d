"""Random commands, against laneq's rules as a table of plain rows."""

import random
from dataclasses import dataclass
from datetime import timedelta

import pytest


def at(time):
    return time and f"{time:%Y-%m-%dT%H:%M:%SZ}"


@dataclass
class Row:
    id: int
    priority: str
    lane: str
    created: str
    status: str = "pending"
    requeues: int = 0
    taken_by: str | None = None
    lease_until: str | None = None
    taken: str | None = None
    done: str | None = None
    not_before: str | None = None
    blocked_by: tuple = ()

    def become(self, status, **values):
        self.status, self.taken_by, self.lease_until = status, None, None
        vars(self).update(values)

    def queue(self, counted):
        self.become("pending", taken=None, not_before=None, blocked_by=(), requeues=self.requeues + counted)

    def shown(self):
        return (
            f"#{self.id} [{self.priority}] {self.status} lane={self.lane} parent=- taken_by={self.taken_by or '-'} "
            f"lease_until={self.lease_until or '-'} requeues={self.requeues} not_before={self.not_before or '-'} "
            f"blocked_by={','.join(map(str, self.blocked_by)) or '-'} created={self.created} "
            f"taken={self.taken or '-'} done={self.done or '-'}\njob {self.id}\n"
        )


class Model:
    """Each step runs one command, checks its answer, and returns the row that it changed."""

    def __init__(self, laneq, clock, rng):
        self.laneq, self.clock, self.rng, self.rows = laneq, clock, rng, {}

    def after(self, seconds=0):
        return at(self.clock.now + timedelta(seconds=seconds))

    def in_order(self):
        return sorted(self.rows.values(), key=lambda row: (row.priority, row.id))

    def settle(self):
        for row in self.rows.values():
            free = all(self.rows[id].status in ("done", "dropped") for id in row.blocked_by)
            if row.status == "taken" and row.lease_until <= self.after():
                row.queue(counted=True)
            elif row.status == "deferred" and free and (row.not_before or "") <= self.after():
                row.queue(counted=False)

    def waits_for(self, id, other):
        row = self.rows[id]
        return row.status == "deferred" and any(it == other or self.waits_for(it, other) for it in row.blocked_by)

    def push(self, _):
        row = Row(len(self.rows) + 1, self.rng.choice(["P0", "P1", "P1"]), self.rng.choice(LANES), self.after())
        self.laneq("push", "-p", row.priority, "--lane", row.lane, "-b", f"job {row.id}")
        return self.rows.setdefault(row.id, row)

    def next(self, other):
        consumer = self.rng.choice(["-", "ada"])
        row = next((row for row in self.in_order() if (row.status, row.lane) == ("pending", other.lane)), None)
        answer = self.laneq("next", "--id", "--lane", other.lane, "--consumer", consumer, "--lease", 100, code=None)
        assert answer == ((0, f"job {row.id}", f"#{row.id}\n") if row else (3, "", ""))
        if row:
            row.become("taken", taken_by=consumer, taken=self.after(), lease_until=self.after(100))
        return row

    def done(self, row):
        assert self.laneq("done", row.id).out == f"#{row.id} -> done\n"
        row.become("done", done=self.after())

    def drop(self, row):
        assert self.laneq("drop", row.id).out == f"#{row.id} -> dropped\n"
        row.become("dropped", taken=self.after())

    def requeue(self, row):
        assert self.laneq("requeue", row.id).out == f"#{row.id} -> pending\n"
        row.queue(counted=True)

    def reprioritize(self, row):
        row.priority = self.rng.choice(["P0", "P1", "P2"])
        assert self.laneq("reprioritize", row.id, row.priority).out == f"#{row.id} -> {row.priority}\n"

    def touch(self, row):
        answer = self.laneq("touch", row.id, "--lease", "2m", code=None)
        if row.status == "taken":
            row.lease_until = self.after(120)
            assert answer == (0, f"#{row.id} lease_until={row.lease_until}\n", "")
        else:
            assert answer == (1, "", f"laneq: no taken item #{row.id}\n")

    def defer(self, row):
        blockers = tuple(sorted(self.rng.sample(sorted(self.rows.keys() - {row.id}), self.rng.randint(0, 2))))
        timed = not blockers or self.rng.random() < 0.3
        flags = [*(f"--blocked-by={id}" for id in blockers), *(["--for", "1m"] if timed else [])]
        if any(self.waits_for(id, row.id) for id in blockers):
            assert "cycle" in self.laneq("defer", row.id, *flags, code=1).err
        else:
            self.laneq("defer", row.id, *flags)
            row.become("deferred", taken=None, blocked_by=blockers, not_before=self.after(60) if timed else None)


LANES = ["default", "default", "ops"]
STEPS = ["next", "next", "next", "done", "drop", "requeue", "reprioritize", "touch", "defer", "defer"]


def compare(laneq, clock, seed, steps):
    model = Model(laneq, clock, random.Random(seed))
    for _ in range(6):
        model.push(None)
    for _ in range(steps):
        row = model.rng.choice(model.in_order())
        row = getattr(model, model.rng.choice(STEPS))(row) or row
        model.settle()
        clock.advance(seconds=model.rng.choice([0, 1, 20]))
        model.settle()
        for shown in (row, model.rng.choice(model.in_order())):
            assert laneq("show", shown.id).out == shown.shown()
        listed = [line.split()[0] for line in laneq("list", "--all").out.splitlines()]
        assert listed == [f"#{row.id}" for row in model.in_order()]


@pytest.mark.parametrize("new_store", ["file"], indirect=True)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in (1, 2))])
def test_random_commands(laneq, clock, seed):
    compare(laneq, clock, seed, steps=150)


def test_random_commands_on_every_store(laneq, clock):
    compare(laneq, clock, seed=99, steps=25)
