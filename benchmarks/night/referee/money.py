"""Rules for what is spent. Money is in cents."""

from collections import Counter, defaultdict
from typing import NamedTuple

MOST_SESSIONS = 1.1


class Sessions(NamedTuple):
    started: int
    required: int
    """One for each step of each script, each collision, each added task, and each version that was judged."""
    forced: int
    """Each of these forces another: it was cut short, or worked on top of a change that did not land."""

    @property
    def ratio(self):
        return (self.started - self.forced) / max(self.required, 1)


def cents_of(usage):
    return round((usage.get("costUsd") or 0) * 100, 2)


def told(sessions, kind="reported"):
    return sum({session.conversation: session.total for session in sessions if session.all(kind)}.values())


def wrong_costs(night):
    by_task = defaultdict(list)
    for session in night.notes.sessions.values():
        by_task[session.task].append(session)
    for id, sessions in by_task.items():
        if sessions[0].role == "audit":
            continue  # Its cost is the plan's, and so is only in the total.
        reported = cents_of(night.report["usageByTask"].get(id, {}))
        # The two differ only if a stand-in was ended between its notes on either side of printing the cost.
        if not told(sessions) <= reported <= told(sessions, "reporting"):
            yield f"{night.name(id)} is reported at {reported} cents, and its sessions told of {told(sessions)}"
    sessions = night.notes.sessions.values()
    total = cents_of(night.report["usage"])
    if not told(sessions) <= total <= told(sessions, "reporting"):
        yield f"the total is {total} cents, and the sessions told of {told(sessions)}"


def overspent(night):
    """A session stops at the call that passes its share, and a call costs a cent. One that is ended tells no cost."""
    for started in night.notes.all("started"):
        if started["budget"] is None:
            continue
        sessions = [it for it in night.notes.sessions.values() if it.runner == started["runner"] and it.all("reported")]
        spent = sum(session.charge for session in sessions)
        passed_share = [session for session in sessions if session.said("reported", "how") == "spent"]
        if spent > started["budget"] + len(passed_share):
            yield f"{started['runner']} has spent {spent} cents of {started['budget']}"


def collisions(night):
    return {note["collision"] for note in night.notes.all("collided")}


def ahead_of_failure(night):
    """The sessions that worked on top of a version that never landed."""
    landed = {commit.version for commit in night.history.commits}
    with_tests_first = {script.name for script in night.scripts.values() if script.marker == "first"}
    seen = [note for note in night.notes.all("saw") if note["name"] not in with_tests_first]
    return {note["session"] for note in seen if note["version"] not in landed}


def count_sessions(night):
    sessions = night.notes.sessions.values()
    required = sum(len(script.steps) for script in night.scripts.values()) + len(collisions(night))
    required += len({it.task for it in sessions if it.role == "work" and it.task not in night.scripts})
    asked = Counter()
    for session in sessions:
        for note in session.all("judged"):
            asked[session.task, note["version"]] = 1 if note["verdict"] else 2  # With no verdict, it is asked again.
    killed = {note["runner"] for note in night.notes.all("killed") + night.notes.all("stopped")}
    ahead = ahead_of_failure(night)
    forced = [session for session in sessions if session.id in ahead or _is_cut_short(session, killed)]
    return Sessions(len(sessions), required + asked.total(), len(forced))


def _is_cut_short(session, killed):
    how = session.said("reported", "how")
    if session.said("played", "step") == "hang":
        return False  # The script has the next one.
    if session.met_full_disk:
        return how in (None, "failed")
    return how == "spent" or (how is None and session.runner in killed)


def wasted_sessions(night):
    sessions = count_sessions(night)
    if sessions.ratio > MOST_SESSIONS:
        yield f"{sessions.ratio:.3f} times: {sessions}"
