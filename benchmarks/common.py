"""What the benchmarks share. Each prints ratios measured side by side, and whether they meet their target."""

import io
import os
import sys
from pathlib import Path

JETPACK = str(Path(sys.executable).with_name("jetpack"))


def report(name, value, *, at_most=None, at_least=None, detail=""):
    met = value <= at_most if at_most is not None else value >= at_least
    target = f"at most {at_most}" if at_most is not None else f"at least {at_least}"
    print(f"{'ok  ' if met else 'MISS'} {name}: {value:.3f} ({target})  {detail}", flush=True)


def plan(tasks):
    """Epics of 1,000 tasks in groups of 20, with estimates and skills. Each group waits on the one before, and
    every fourth task on its neighbour."""
    lines = []
    for number in range(tasks):
        if number % 1000 == 0:
            lines.append(f"\n# Epic {number // 1000}")
        if number % 20 == 0:
            after = f" [after: g{number - 20}]" if number % 1000 else ""
            lines.append(f"\n## Area {number // 20} [id: g{number}] [skills: skill{number % 3}]{after}")
        link = [f" [id: t{number}]", f" [after: t{number - 1}]", "", ""][number % 4]
        lines.append(f"- Build the part numbered {number} [estimate: {5 + number * 7 % 55}m]{link}")
    return "\n".join(lines) + "\n"


def flat_plan(tasks, markers=""):
    return "".join(f"- Build the part numbered {number} {markers}\n" for number in range(tasks))


def load(jetpack, text):
    return jetpack.load(io.BytesIO(text.encode()))


def environment():
    """As a user has it: bytecode is cached, and no store is named."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("JETPACK_", "PYTHON"))}
