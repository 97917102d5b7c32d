"""Stored changes that have verdicts, reviews and last words."""

from datalayer.model.changes import Evidence, Need, NeedKind, Scope, Size, Verdict
from datalayer.model.flags import Flag
from tests.support.changes import land_change, propose_change

REVIEW = Need(NeedKind.REVIEW, Scope.TASK, "claude")


def judge(jetpack, task_id, verdict, shown, *, said=None, review=None, flags=(), lands=True):
    claim = jetpack.claim(task_id, "worker-1", gated=True)
    fields = {"verdict": verdict, "shown": shown, "size": Size(2, 30, 4), "flags": flags, "result": "Did it"}
    change = propose_change(jetpack, claim, **fields)
    jetpack.record_attempt(claim, last_words=said)
    if review:
        jetpack.add_evidence(Evidence(change.id, REVIEW, None, True, review))
    return land_change(jetpack, claim, change) if lands else jetpack.await_review(claim, "Did it")


def a_night(jetpack):
    """A proved task, an unproved one that was reviewed, and one that waits. Returns their ids."""
    sure, doubted, held = (jetpack.data.tasks.create(title).id for title in ("Sure", "Doubted", "Held"))
    judge(jetpack, sure, Verdict.PROVED, "3 new tests fail without it", said="All went well")
    flag = Flag("unproved", "its tests pass without it too")
    words = {"said": "I skipped <b>a test</b> \x1b[2J", "review": "Thin, but right"}
    judge(jetpack, doubted, Verdict.UNPROVED, flag.why, flags=[flag], **words)
    judge(jetpack, held, Verdict.TESTS_CHANGED, "it changes `test_total`", said="The test was wrong", lands=False)
    return sure, doubted, held
