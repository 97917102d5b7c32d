"""The tasks that a person should look at, worst first, each with its flags and what was said of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from coordinator.reports.flags import TESTS_WAITING, TaskFlag
from coordinator.reports.verdicts import Judged
from datalayer.model.changes import Verdict
from datalayer.tasks import added

# These say nothing against a task's own work.
NO_DOUBT = (added.KIND, "built_on_rejected")
# Lower comes first, and any other kind has the usual rank. Many honest changes are unproved.
RANKS = {"rejected_code": 0, "secret": 0, TESTS_WAITING: 0, "tests_changed": 1, "stub": 1, "unproved": 3, added.KIND: 4}
USUAL_RANK = 2


class Doubt(NamedTuple):
    id: str
    flags: list[TaskFlag]
    judged: Judged | None


def by_task(flags: Sequence[TaskFlag], changes: Mapping[str, Judged]) -> dict[str, Doubt]:
    grouped = defaultdict(list)
    for flag in flags:
        grouped[flag.id].append(flag)
    for judged in changes.values():
        shown = judged.evidence
        if not (shown and judged.in_doubt and shown.verdict is not Verdict.PROVED):
            continue
        # A change may be in doubt for its verdict before it is flagged for it, or with no flag at all.
        if all(flag.kind != shown.verdict and flag.detail != shown.detail for flag in grouped[judged.id]):
            grouped[judged.id].append(TaskFlag(judged.id, str(shown.verdict), shown.detail))
    doubts = [Doubt(id, sorted(own, key=_rank), changes.get(id)) for id, own in grouped.items()]
    return {doubt.id: doubt for doubt in sorted(doubts, key=lambda doubt: _rank(doubt.flags[0]))}


def _rank(flag: TaskFlag) -> int:
    return RANKS.get(flag.kind, USUAL_RANK)
