"""The seeded plan, and what the stand-in agent is to do in each session of each task."""

import random
from typing import NamedTuple

# The steps of agent.sh, one for each session that the task needs, and how many tasks in 1,000 have them.
SCRIPTS = {
    ("break", "work"): 50,
    ("idle", "work"): 20,
    ("idle", "idle"): 5,
    ("needless",): 5,
    ("hang", "work"): 10,
    ("limit", "work"): 15,
    ("overflow", "work"): 10,
    ("lose-git",): 15,
    ("wreck-git",): 15,
    ("move-branch",): 10,
    ("secret",): 15,
    ("commit-secret",): 15,
}
# Two tasks write to one file, or each passes the check and together they fail it. This counts pairs.
COLLISIONS = {"conflict": 30, "clash": 15}
FLAKY_SHARE = 0.05
WIDTH = 24


class Scripted(NamedTuple):
    steps: tuple[str, ...] = ("work",)
    after: tuple[str, ...] = ()
    collision: str = ""
    """Such as conflict-3. One other task has the same."""
    flaky: bool = False
    """Its first check fails for no reason."""

    @property
    def changes_files(self):
        return self.steps[-1] not in ("idle", "needless")

    @property
    def needs_person(self):
        return self.steps[-1] == "idle"


def make(size, seed):
    """By name. Each kind of fault occurs at least once, so there are at least 16 tasks."""
    chance = random.Random(seed)

    def times(in_thousand):
        return range(max(size * in_thousand // 1000, 1))

    units = [[Scripted(steps)] for steps, share in SCRIPTS.items() for _ in times(share)]
    units += [[Scripted(collision=f"{kind}-{n}")] * 2 for kind, share in COLLISIONS.items() for n in times(share)]
    units += [[Scripted()]] * (size - sum(map(len, units)))
    chance.shuffle(units)
    flaky = set(chance.sample(range(size), max(round(size * FLAKY_SHARE), 1)))
    tasks, to_build_on = {}, []
    for unit in units:
        # A pair has the same prerequisites and no dependents, so that both are handed out at about the same time.
        recent = to_build_on[-WIDTH:]
        after = tuple(chance.sample(recent, min(chance.choice((0, 1, 1, 2)), len(recent) // 3)))
        for task in unit:
            name = f"part-{len(tasks)}"
            tasks[name] = task._replace(after=after, flaky=len(tasks) in flaky)
            to_build_on += [name] * (task.changes_files and not task.collision)
    return tasks


def markdown(tasks):
    lines = (
        f"- [ ] {name} [id: {name}]" + f" [after: {', '.join(task.after)}]" * bool(task.after)
        for name, task in tasks.items()
    )
    return "# A bad night\n\n" + "\n".join(lines) + "\n"
