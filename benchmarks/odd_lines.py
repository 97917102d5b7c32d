"""No line may make a pattern slow: reading one that is eight times as long should take about eight times as long."""

import time
from contextlib import suppress
from itertools import product

from benchmarks.common import report
from planloader import PlanError, parse_plan

PLACES = ["- {}", "- [ ] T001 {}", "## Phase 1: {}\n- a", "- a\n  {}", "- a [after: {}]", "- a\n\n**Depends on**: {}"]
PLACES += ["- [ ] T001 a\n## Order\nT1 {} before parallel", "Task 1: {}\n\nTask 2: a", "<task {}><name>a</name></task>"]
PLACES += ["---\ntodos:\n- content: {}\n---\n- a", "## Step 1: a\nWords.\n\n|a|Status|\n|-|-|\n|{}|b|"]
PIECES = [" ", "[", "]", "(", "`", "*", "\\", "1.", "| ", "a, ", "[id: ", "(after ", "T1-", "<!--", "**a", "- ", "> "]
SHORT, LONG = 25_000, 200_000


def seconds(place, piece, length):
    text = place.format(piece * (length // len(piece)) + "x")
    times = []
    for _ in range(2):
        start = time.perf_counter()
        with suppress(PlanError):
            parse_plan(text)
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    # Times below a few milliseconds are mostly noise.
    growth = {
        line: seconds(*line, LONG) / max(seconds(*line, SHORT), 0.005) / (LONG / SHORT)
        for line in product(PLACES, PIECES)
    }
    worst = max(growth, key=growth.get)
    report(f"worst growth over linear, of {len(growth)} odd lines", growth[worst], at_most=2, detail=repr(worst))
