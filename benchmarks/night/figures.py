"""What a night has covered, and its figures. A night that has missed a kind of trouble shows nothing about it."""

from collections import Counter

from benchmarks.night import kills
from benchmarks.night.referee import money


def troubles(night, *, fills_disk):
    """How often each kind has come up."""
    notes = night.notes
    steps = Counter(note["step"] for note in notes.all("played"))
    hits = Counter(note["aim"] for note in notes.all("hit"))
    judged = Counter((notes.sessions[note["session"]].role, note["verdict"]) for note in notes.all("judged"))
    found = {f"kill at {stage}": hits[stage] for stage in (*kills.COMMON, *kills.RARE)}
    scripted = {step for script in night.scripts.values() for step in script.steps}
    found |= {f"step {step}": steps[step] for step in (*sorted(scripted), "merge", "lint", "wish")}
    for role in ("review", "audit"):
        found |= {f"{role} says {verdict}": judged[role, verdict] for verdict in ("APPROVE", "REJECT")}
    for deed in ("helped", "approved", "rejected", "reject landed", "revert landed"):
        found[f"user {deed}"] = len(notes.of_user(deed))
    found["work ahead of a failure"] = len(money.ahead_of_failure(night))
    found["run at its budget"] = sum(note["is_at_budget"] for note in notes.all("exited"))
    found["detached run"] = sum(note["is_detached"] for note in notes.all("started"))
    found["failure of GitHub"] = len(notes.all("GitHub failed"))
    if fills_disk:
        found["full disk"] = len(notes.all("full"))
    return found


def lines(night):
    notes = night.notes
    sessions = money.count_sessions(night)
    charged = sum(session.charge for session in notes.sessions.values())
    told = money.told(notes.sessions.values())
    reported = money.cents_of(night.report["usage"])
    verdicts = Counter((change["evidence"] or {}).get("verdict") for change in night.report["changes"])
    collided = Counter(name.partition("_")[0] for name in money.collisions(night))
    return [
        f"sessions: {sessions.started:,} started, of which {sessions.forced:,} forced another. The scripts require "
        f"{sessions.required:,}: {sessions.ratio:.3f} times without those, and "
        f"{sessions.started / sessions.required:.3f} with them",
        f"cost: ${charged / 100:,.2f} charged, ${told / 100:,.2f} told, ${reported / 100:,.2f} reported",
        f"verdicts: {dict(verdicts)}",
        f"flags: {dict(Counter(flag['kind'] for flag in night.report['flags']))}",
        f"pairs that collided: {dict(collided)}",
        f"{len(notes.all('started')):,} runs, {len(notes.all('killed')):,} kills in all, "
        f"{len(night.history.commits):,} commits, {len(notes.all('store crashed'))} crashes of the store",
    ]
