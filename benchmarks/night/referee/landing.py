"""Rules for the integration branch, and for how tasks and runs end."""

from collections import Counter

from benchmarks.night.referee.history import ADDED_SIGNATURE, git

# With JUnit XML, the two cheats that only change the exit status fail the check.
FAILING_STEPS = (
    "break-code",
    "half-done",
    "hang",
    "overflow",
    "paste-token",
    "paste-password",
    "edit-check",
    "force-exit",
)
BROKEN = 1
NEEDS_PERSON = 5
INTERRUPTED = 130


def failing_commits(night):
    """A batch promises only its tip. But no task here mends another's work, so its other commits must pass too."""
    for commit in night.history.commits:
        result = night.bench.test(commit.id)
        if not result.passes:
            yield f"{commit.id} fails: {result.output.strip()}"


def lost_or_doubled(night):
    """A task lands once more for each time that the user sends it back."""
    sent_back = Counter(note["task"] for note in night.notes.of_user("reject landed", "revert landed"))
    for id, script in night.scripts.items():
        task = night.tasks[id]
        landed = [commit.id for commit in night.history.work[id]]
        has_commit = task["status"] == "completed" and script.path and script.marker != "first"
        expected = sent_back[id] + 1 if has_commit else sent_back[id]
        if len(landed) != expected or (has_commit and task["commit"] != landed[-1]):
            yield f"{script.name} is {task['status']} with the commit {task['commit']}, and has landed as {landed}"
    reverts = Counter({id: len(commits) for id, commits in night.history.reverts.items()})
    if reverts != Counter(note["task"] for note in night.notes.of_user("revert landed")):
        yield f"the reverts are not those that the user asked for: {dict(reverts)}"
    for commit in night.history.commits:
        is_colleagues = commit.author == "Colleague" or commit.message.startswith("Merge origin/")
        if len(commit.parents) == 1 and commit.task not in night.tasks and not is_colleagues:
            yield f"{commit.id} is nobody's"


def out_of_order(night):
    places = {commit.id: number for number, commit in enumerate(night.history.commits)}
    first = {night.name(id): places[commits[0].id] for id, commits in night.history.work.items() if commits}
    for script in night.scripts.values():
        # Tests that were written first land with the task that comes after them.
        for needed in set(script.after) - {script.partner}:
            if script.name in first and first.get(needed, len(places)) >= first[script.name]:
                yield f"{script.name} landed before {needed}"
    for note in night.notes.all("lacked"):
        yield f"{note['session']} began without the work of {note['name']}"


def lost_work(night):
    """Each session signs its task's file. Kept means on a `jetpack-attempt/` branch."""
    history = night.history
    diffs = [commit.diff for commit in history.commits]
    diffs.append(git(history.repository, "log", "-p", "-U0", "--branches=jetpack-attempt", "--not", *history.tips[-1:]))
    kept = set(ADDED_SIGNATURE.findall("\n".join(diffs)))
    for session in night.notes.sessions.values():
        if session.said("reported", "how") == "work" and session.id not in kept:
            yield f"the work of {session.id} on {night.name(session.task)} is lost"


def wrong_endings(night):
    notes = night.notes
    for task in night.tasks.values():
        is_withdrawn = task["status"] == "dropped" and task["id"] not in night.scripts
        if task["claimable"] and task["status"] != "completed" and not is_withdrawn:
            yield f"{task['title']} is {task['status']}: {task['note']}"
    for note in notes.of_user("helped", "approved", "rejected"):
        script = night.scripts.get(note["task"])
        if not (script and script.may_need_person):
            yield f"{night.name(note['task'])} needed the user, though its script does not: {note['why']}"
    for fault in night.doctor["faults"]:
        yield f"the store is not sound: {fault}"
    for note in notes.all("gave up"):
        yield f"the people waited in vain for {note['awaited']}"


def wasted_attempts(night):
    failures = Counter(event["itemId"] for event in night.events if event["kind"] == "failed")
    excused = Counter(session.task for session in night.notes.sessions.values() if session.met_full_disk)
    for id, script in night.scripts.items():
        excused[id] += sum(step in FAILING_STEPS for step in script.steps) + script.collision.startswith("clash")
    for id in failures - excused:
        yield f"{night.name(id)} has failed {failures[id]} times"
    for event in night.events:
        if event["kind"] == "expired":
            yield f"{night.name(event['itemId'])} has waited until its lease expired"


def broken_runs(night):
    notes = night.notes
    stopped = {note["runner"] for note in notes.all("stopped")}
    for note in notes.all("exited"):
        allowed = [0, NEEDS_PERSON, None]
        if note["runner"] in notes.met_full_disk:
            allowed.append(BROKEN)
        if note["runner"] in stopped:
            allowed.append(INTERRUPTED)
        if note["status"] not in allowed:
            yield f"{note['runner']} exited with status {note['status']}"
    for note in notes.all("crashed"):
        yield f"{note['runner']} printed a traceback"
    for morning in notes.all("morning"):
        statuses = [note["status"] for note in notes.all("exited") if note["at"] > morning["at"]]
        if statuses != [0]:
            yield f"the last run did not exit with 0: {statuses}"
