"""Plays the night: tends the runs, kills them, lets the people act, fills the disk and crashes the store's server."""

import time
from itertools import count

from benchmarks import small_disk
from benchmarks.night.kills import Kills
from benchmarks.night.people import Team, User
from benchmarks.night.runs import Runs
from tests.support.github import DOWN

LOOK_SECONDS = 0.01
PEOPLE_SECONDS = 0.5
FULL_SECONDS = 4
WRITES_TO_A_FAILURE = 4
GIVE_UP_SECONDS = 330
"""It is longer than a lease, so that the night goes on after one that a run has had to wait for."""
# As shares of the plan that are complete.
LAST_KILL = 0.85
FULL_DISK = 0.6
STOP = 0.3
STOP_NOW = 0.7
CRASHES = (0.25, 0.75)


class Driver:
    def __init__(self, project, store, hub, director, seed):
        self._project = project
        self._store = store
        self._note = director.note
        self._size = len(director.scripts)
        self._runs = Runs(project, director.note)
        self._user = User(project, store, director.scripts, director.note)
        self._team = Team(hub, self._user, director.scripts, director.note)
        self._events = [(STOP, self._runs.stop), (STOP_NOW, lambda: self._runs.stop("--now"))]
        self._writes = count(1)
        self.kills = Kills(project, self._runs, store, director, seed)
        hub.intercept = self._on_request
        hub.intercept_git = self.kills.on_request
        director.on_session = self.kills.on_session

    def fill_disk_once(self):
        self._events.append((FULL_DISK, self._fill_disk))

    def crash_twice(self, server):
        self._events += [(share, lambda: self._crash(server)) for share in CRASHES]

    def play(self, kills):
        try:
            awaited = self._play_story(kills)
            if awaited:
                self._note("gave up", awaited=awaited)
            else:
                self._play_morning()
        finally:
            self._runs.close()

    def _on_request(self, request, respond):
        """Now and then GitHub carries out a write, and answers with an error all the same."""
        response = self.kills.on_request(request, respond)
        if response and b"mutation" in request.body and next(self._writes) % WRITES_TO_A_FAILURE == 0:
            self._note("GitHub failed")
            return DOWN
        return response

    def _begin_wave(self):
        self.kills.set_traps()
        self._runs.give_next_a_small_budget()

    def _play_story(self, kills):
        """Returns what the people have waited for in vain, if anything."""
        completed = 0
        progress = None
        progress_at = time.monotonic()
        for awaited in self._team.story(self._begin_wave):
            self._user.look()
            completed = max(completed, self._store.count_states().get("completed", 0))
            if progress != (completed, awaited):
                progress = completed, awaited
                progress_at = time.monotonic()
            elif time.monotonic() > progress_at + GIVE_UP_SECONDS:
                return awaited
            share = completed / self._size
            self._play_events(share)
            self._watch(PEOPLE_SECONDS, kills * min(share / LAST_KILL, 1))
        return None

    def _play_events(self, share):
        for due in [it for it in self._events if it[0] <= share]:
            self._events.remove(due)
            due[1]()

    def _watch(self, seconds, kills_due):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self._runs.tend():
            self.kills.look(kills_due)
            time.sleep(LOOK_SECONDS)

    def _play_morning(self):
        """The runs end by themselves. One more then finishes what a kill has left, and must exit with 0."""
        self._runs.restarts = False
        self.kills.remove_traps()
        self._watch(GIVE_UP_SECONDS, 0)
        self._runs.close()
        self._note("morning")
        self._runs.start("single", may_detach=False)
        self._watch(GIVE_UP_SECONDS, 0)

    def _crash(self, server):
        self._note("store crashed")
        server.crash()
        time.sleep(0.5)
        server.start()

    def _fill_disk(self):
        self._note("full")
        deadline = time.monotonic() + FULL_SECONDS
        with small_disk.filled(self._project.disk) as top_up:
            while time.monotonic() < deadline:
                time.sleep(0.1)
                top_up()
                self._runs.tend()
        self._note("freed")
