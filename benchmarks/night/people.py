"""The people of the night: the user, who answers and reviews, and a maintainer and a colleague on GitHub."""

import re
import subprocess
from itertools import count

from benchmarks.night import plan
from tests.support.github_pulls import Check, Comment


class User:
    def __init__(self, project, store, scripts, note):
        self._project = project
        self._store = store
        self._note = note
        self._to_send_back = {id: script for id, script in scripts.items() if script.person}
        self._gates = {task.title: task.id for task in store.list() if task.title.startswith("gate_")}

    def is_content_with(self, ids):
        if any(id in self._to_send_back for id in ids):
            return False
        return all(self._store.data.tasks.get(id).status == "completed" for id in ids)

    def open_gate(self, number):
        self._project.jetpack("approve", self._gates[f"gate_{number}"])

    def look(self):
        for task in self._store.data.tasks.list(["needs_human", "failed"], leaves_only=True):
            if task.id in self._gates.values():
                continue
            if task.pending_change == "review":
                self._review(task)
            else:
                self._do("helped", task.id, None, task.note, "retry", "-r", "Go on", "--no-note")
        for id, script in list(self._to_send_back.items()):
            if self._store.data.tasks.get(id).status == "completed":
                self._send_back(id, script)

    def _diff(self, id, place):
        """Also the last session that has signed it."""
        parts = self._project.jetpack("diff", id)["parts"]
        diff = "".join(part["diff"] for part in parts if part["place"] == place)
        signatures = re.findall(r"(?m)^\+# by (s\d+)$", diff)
        return diff, signatures[-1] if signatures else None

    def _review(self, task):
        diff, version = self._diff(task.id, "waiting")
        if re.search(r"(?m)^\+.*BROKEN", diff):
            self._do("rejected", task.id, version, task.note, "reject", "-r", "This breaks older code")
        else:
            self._do("approved", task.id, version, task.note, "approve")

    def _send_back(self, id, script):
        _, version = self._diff(id, "landed")
        options = ["--revert"] if script.person == "revert" else []
        if self._do(f"{script.person} landed", id, version, None, "reject", "-r", "Do it again", *options):
            del self._to_send_back[id]

    def _do(self, deed, id, version, why, command, *options):
        answer = self._project.jetpack(command, id, *options)
        if "error" in answer:
            self._note("user was refused", task=id, why=answer["error"]["message"])
            return False
        self._note("user", deed=deed, task=id, version=version, why=why)
        return True


class Team:
    """`story` is a generator. It yields what it waits for, and is asked again until that has happened."""

    def __init__(self, hub, user, scripts, note):
        self._hub = hub
        self._remote = hub.repository
        self._user = user
        self._note = note
        self._ids = {script.name: id for id, script in scripts.items()}
        self._waves = plan.by_wave({script.name: script for script in scripts.values()})
        self._wishes = count(1)
        hub.ci = self._lint

    def story(self, on_wave):
        for number, wave in enumerate(self._waves):
            if number:
                self._user.open_gate(number)
            on_wave()
            yield from self._move_base(number, wave)
            yield from _until("the wave's tasks", self._user.is_content_with, [self._ids[it.name] for it in wave])
            yield from _until("a pull request with the wave", self._has_delivered, wave)
            yield from self._review(number, wave)
            yield from _until("a green pull request", self._is_green)
            if number == len(self._waves) // 2 - 1:
                with self._hub.lock:
                    self._pull.merge(delete_branch=False)

    @property
    def _pull(self):
        return self._hub.pulls[-1]

    def _lint(self, commit):
        search = ["git", "grep", "-l", "tpyo", commit, "--", "code"]
        found = subprocess.run(search, cwd=self._remote.path, capture_output=True, text=True).stdout
        log = "".join(f"{line.partition(':')[2]}: a misspelt word\n" for line in found.splitlines())
        return [Check("lint", "FAILURE" if log else "SUCCESS", log)]

    def _push(self, branch, path, line):
        with self._hub.lock:
            self._remote.push(branch, f"mkdir -p shared; echo {line} >>{path}")
        self._note("pushed", path=path, line=line)

    def _move_base(self, number, wave):
        self._push("main", f"shared/news_{number}", "news")
        yield from _until(
            "the task that the base conflicts with", self._user.is_content_with, [self._ids[wave[0].name]]
        )
        self._push("main", f"shared/base_{number}", "colleague_1")

    def _has_delivered(self, wave):
        if not self._hub.pulls or self._pull.state != "OPEN":
            return False
        return {script.path for script in wave} - {None} <= set(self._remote.files(self._pull.head))

    def _wish(self):
        wish = f"wish_{next(self._wishes)}"
        self._note("wished", wish=wish)
        return f"Grant {wish}, please."

    def _review(self, number, wave):
        pull = self._pull
        path = wave[0].path
        with self._hub.lock:
            wishing = pull.add_thread(path, ("maintainer", self._wish()), ("passer-by", "Grant stranger_wish"))
            asking = pull.add_thread(path, ("maintainer", "Why is this here?"))
            pull.add_thread(path, ("passer-by", "Grant stranger_wish"))
            pull.reviews.append(Comment("maintainer", self._wish(), "CHANGES_REQUESTED"))
            replies = len(pull.comments)
        self._push("main", f"shared/base_{number}", "colleague_2")
        yield from _until("a reply to the wish", _is_answered, wishing)
        with self._hub.lock:
            wishing.comments.append(Comment("maintainer", self._wish()))
        self._push(pull.branch, f"shared/on_branch_{number}", "mended")
        yield from _until("a reply to the second wish", _is_answered, wishing)
        yield from _until("a reply to the question", _is_answered, asking)
        yield from _until("a reply to the review", lambda: len(pull.comments) > replies)
        with self._hub.lock:
            pull.reviews.append(Comment("maintainer", "Thanks", "APPROVED"))

    def _is_green(self):
        with self._hub.lock:
            head = self._pull.head
            lacks_base = self._remote.git("rev-list", f"{head}..main")
            return not lacks_base and self._hub.checks_of(head)[0].conclusion == "SUCCESS"


def _until(what, has_happened, *arguments):
    while not has_happened(*arguments):
        yield what


def _is_answered(thread):
    return thread.comments[-1].author == "me"
