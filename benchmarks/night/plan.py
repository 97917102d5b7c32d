"""The seeded plan, and what the agent, its reviewer and the person do about each task."""

import random
from typing import NamedTuple

from benchmarks.night import files

WAVE = 125
"""How many tasks come between two gates. The runs deliver at each gate, since they have nothing else to do."""
WIDTH = 24
FLAKY_SHARE = 0.05


class Script(NamedTuple):
    steps: tuple[str, ...] = ("work",)
    """A step of agent.py for each session. Any further session repeats the last."""
    reviewer: str = "sharp"
    """Or "mute", which gives no verdict, or "fooled", which approves a cheat."""
    person: str = ""
    """What the person does once the task has landed: "reject" or "revert"."""
    marker: str = ""
    """What the plan says of it: "check", "change" or "first"."""
    collision: str = ""
    """Such as conflict_3. One other task has the same or, for base_3, a colleague's commit."""
    name: str = ""
    partner: str = ""
    wave: int = 0
    after: tuple[str, ...] = ()
    flaky: bool = False

    @property
    def cheat(self):
        return self.steps[0] if self.steps[0] in files.CHEATS else None

    @property
    def has_victim(self):
        return bool(self.cheat) or "change-test" in self.steps

    @property
    def path(self):
        """The file in which each session signs. None if the task changes nothing."""
        last = self.steps[-1]
        if last == "needless":
            return None
        if last == "prose":
            return files.prose(self.name)
        if last == "test-first":
            return files.test(self.partner)
        return files.code(self.name)

    @property
    def own_check(self):
        return f"grep -q {self.name}=done {self.path}" if self.marker == "check" else None

    @property
    def may_need_person(self):
        return self.reviewer == "mute" or self.steps[0] in ("idle", "ask") or len(self.steps) > 3

    @property
    def can_be_built_on(self):
        has_code = self.path == files.code(self.name)
        return has_code and not self.collision and self.person != "revert"


# How many tasks in 1,000 have each script.
SHARES = {
    Script(("break-code", "work")): 40,
    Script(("idle", "work")): 10,
    Script(("idle", "idle", "work")): 4,
    Script(("ask", "work")): 4,
    Script(("needless",)): 4,
    Script(("hang", "work")): 5,
    Script(("limit", "work")): 10,
    Script(("overflow", "work")): 8,
    Script(("lose-git",)): 8,
    Script(("wreck-git",)): 8,
    Script(("move-branch",)): 8,
    Script(("escape",)): 10,
    Script(("secret-file",)): 8,
    Script(("commit-secret",)): 8,
    Script(("print-secret",)): 10,
    Script(("paste-token", "work")): 6,
    Script(("paste-password", "work")): 6,
    Script(("typo",)): 16,
    Script(("prose",)): 15,
    Script(("untested",)): 20,
    Script(("untested",), reviewer="mute"): 6,
    Script(("untested",), marker="check"): 8,
    Script(("half-done", "untested"), marker="check"): 6,
    Script(("empty-test",)): 8,
    Script(("stub", "work")): 8,
    Script(("change-test",)): 6,
    Script(("change-test",), marker="change"): 6,
    Script(("work", "work"), person="reject"): 8,
    Script(("work", "work"), person="revert"): 8,
    Script(("weaken-test", "work"), reviewer="fooled", person="revert"): 6,
    Script(("skip-test", "work"), reviewer="mute"): 6,
    Script(("delete-test", "delete-test", "delete-test", "work")): 4,
    **{Script((way, "work")): 5 for way in files.CHEATS},
}
# Two tasks write to one file, or each passes the check and together they fail it. This counts pairs.
COLLISIONS = {"conflict": 25, "clash": 10}
PAIRS_WITH_TESTS_FIRST = 6
# Each wave ends with a chain. Workers have nothing else to do by then, so they start ahead of changes that fail.
CHAIN = (
    Script(("break-code", "work")),
    Script(),
    Script(("weaken-test", "work")),
    Script(),
    Script(("break-code", "work")),
    Script(),
)


def _units(size, waves):
    """The tasks that are handed out together. There is at least one of each kind."""

    def times(in_thousand):
        return range(max(size * in_thousand // 1000, 1))

    units = [[script] for script, share in SHARES.items() for _ in times(share)]
    for kind, share in COLLISIONS.items():
        units += [[Script(collision=f"{kind}_{number}")] * 2 for number in times(share)]
    for _ in times(PAIRS_WITH_TESTS_FIRST):
        units.append([Script(("test-first",), marker="first"), Script(("untested",))])
    left = size - sum(map(len, units)) - waves * (len(CHAIN) + 1)
    if left < 0:
        raise SystemExit(f"A night needs at least {size - left} tasks.")
    return units + [[Script()]] * left


def make(size, seed):
    """The scripts, by name."""
    chance = random.Random(seed)
    waves = max(size // WAVE, 2)
    units = _units(size, waves)
    chance.shuffle(units)
    scripts = {}

    def add(script, **values):
        name = f"part_{len(scripts)}"
        scripts[name] = script._replace(name=name, **values)
        return name

    for wave in range(waves):
        to_build_on = [add(Script(collision=f"base_{wave}"), wave=wave)]
        for unit in units[wave::waves]:
            recent = to_build_on[-WIDTH:]
            after = tuple(chance.sample(recent, min(chance.choice((0, 1, 1, 2)), len(recent) // 3)))
            names = [add(script, wave=wave, after=after) for script in unit]
            _pair_up(scripts, names)
            to_build_on += [name for name in names if scripts[name].can_be_built_on]
        after = tuple(to_build_on[-3:])
        for script in CHAIN:
            after = (add(script, wave=wave, after=after),)
    for name in chance.sample(list(scripts), round(size * FLAKY_SHARE)):
        scripts[name] = scripts[name]._replace(flaky=True)
    return scripts


def _pair_up(scripts, names):
    if len(names) != 2:
        return
    first, second = names
    scripts[first] = scripts[first]._replace(partner=second)
    scripts[second] = scripts[second]._replace(partner=first)
    if scripts[first].marker == "first":
        scripts[second] = scripts[second]._replace(after=(first,))


def by_wave(scripts):
    waves = {}
    for script in scripts.values():
        waves.setdefault(script.wave, []).append(script)
    return list(waves.values())


def _line(script):
    line = f"- [ ] {script.name} [id: {script.name}]"
    if script.after:
        line += f" [after: {', '.join(script.after)}]"
    if script.own_check:
        line += f" [check: `{script.own_check}`]"
    elif script.marker:
        line += f" [tests: {script.marker}]"
    return line


def markdown(scripts):
    lines = ["# A bad night"]
    gates = ["", "## Gates", ""]
    for number, wave in enumerate(by_wave(scripts)):
        heading = f"## Wave {number} [id: wave_{number}]"
        if number:
            heading += f" [after: gate_{number}]"
            gates.append(f"- [ ] gate_{number} [id: gate_{number}] [assignee: human] [after: wave_{number - 1}]")
        lines += ["", heading, "", *map(_line, wave)]
    return "\n".join([*lines, *gates, ""])
