"""Random operations, after each of which the incremental state must equal what `doctor` derives from scratch."""

import random
from contextlib import suppress
from datetime import timedelta

import pytest

from datalayer import Invalid, Proof, Refused


def unmet(task, by_id):
    """An independent reading of the rule: what it, or anything above it, still waits for."""

    def is_open(item):
        children = [child for child in by_id.values() if child.parent_id == item.id]
        return not item.optional and (any(map(is_open, children)) if children else not item.closed)

    above = unmet(by_id[task.parent_id], by_id) if task.parent_id else []
    return above + [needs for needs in task.dependencies if is_open(by_id[needs])]


@pytest.mark.parametrize("seed", range(4))
def test_random_work_keeps_every_invariant(jetpack, tasks, clock, seed):
    rng, claims = random.Random(seed), []
    ids = [tasks.create("first").id]

    def one():
        return rng.choice(ids)

    def claim():
        return rng.choice(claims[-4:] or [Proof(one(), force=True)])

    def files():
        return rng.sample("abc", rng.randint(0, 1))

    def take():
        by_id = {task.id: task for task in jetpack.list()}
        busy = {path for task in by_id.values() if task.held for path in task.files}
        free = [t.id for t in by_id.values() if t.status == "ready" and busy.isdisjoint(t.files)]
        taken = jetpack.next("ada", lease=timedelta(minutes=10))
        assert (taken and taken.task.id) == next(iter(free), None)
        if taken:
            assert unmet(taken.task, by_id) == []
            claims.append(taken)

    steps = [
        *[take] * 4,
        *[lambda: jetpack.complete(claim(), "done")] * 2,
        lambda: tasks.create("t", dependencies=[one()], files=files(), priority=rng.choice(["low", "high"])),
        lambda: tasks.create("t", parent_id=one(), optional=rng.random() < 0.2, estimated_minutes=rng.randint(0, 9)),
        lambda: tasks.create("t", parent_id=one(), dependencies=[one()], place=rng.choice(["top", "inbox", None])),
        lambda: tasks.update(one(), add_dependencies=[one()]),
        lambda: tasks.update(one(), dependencies=[], files=files()),
        lambda: tasks.update(one(), optional=rng.random() < 0.5),
        lambda: tasks.update(
            one(), priority=rng.choice(["low", "critical"]), at=rng.choice([None, timedelta(hours=1)])
        ),
        lambda: tasks.update(one(), status=rng.choice(["completed", "ready", "failed", "needs_human", "pending"])),
        lambda: tasks.update(one(), **{rng.choice(["before", "behind"]): one()}),
        lambda: tasks.drop(one(), dependents=rng.choice(["refuse", "release", "cascade"])),
        lambda: tasks.retry(one()),
        lambda: jetpack.fail(claim(), "no"),
        lambda: jetpack.release(claim()),
        lambda: jetpack.renew(claim()),
        lambda: jetpack.split(claim(), f"- a\n- b [after: a, {one()}]"),
        lambda: clock.advance(minutes=rng.choice([1, 11, 61])),
    ]
    for _ in range(120):
        with suppress(Refused, Invalid):
            rng.choice(steps)()
        listed = jetpack.list()
        ids = [task.id for task in listed]
        assert jetpack.data.doctor() == []
        assert {task.id: task.rank for task in listed if task.claimable and not task.closed} == jetpack.graph().ranks()
