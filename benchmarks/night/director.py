"""Tells each stand-in which step to play, and notes what everybody does, in the true order.

The stand-ins are in the sandbox, so they reach it over loopback, as an agent reaches its model.
"""

import json
import math
import threading
import time
from collections import Counter
from itertools import count
from socketserver import StreamRequestHandler, ThreadingTCPServer

MOST_CENTS = 40


class Director(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, notes):
        super().__init__(("127.0.0.1", 0), _Session)
        self.port = self.server_address[1]
        self.scripts = {}
        """By the task's id."""
        self.facts = {}
        """What every stand-in is told."""
        self.on_session = lambda role, runner: None
        self._notes = notes.open("a", buffering=1)
        self._lock = threading.RLock()
        self._numbers = count()
        self._played = Counter()
        self._totals = Counter()
        self._unlucky = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def note(self, kind, **facts):
        with self._lock:
            print(json.dumps({"kind": kind, "at": time.time(), **facts}), file=self._notes)

    def begin(self, task, role, runner, conversation, cap):
        """`cap` is in dollars. Like a real agent, a session stops at the call that passes it."""
        with self._lock:
            number = next(self._numbers)
            session = f"s{number}"
            conversation = conversation or session
            wanted = 1 + number * 13 % MOST_CENTS
            charge = min(wanted, math.ceil(cap * 100)) if cap else wanted
            self._totals[conversation] += charge
            facts = {"session": session, "conversation": conversation, "total": self._totals[conversation]}
            self.note("began", task=task, role=role, runner=runner, charge=charge, **facts)
            played = self._played[task, role]
        self.on_session(role, runner)
        return facts | self.facts | {"script": self.scripts.get(task), "played": played, "is_cut": charge < wanted}

    def played(self, task, role):
        with self._lock:
            self._played[task, role] += 1

    def luck(self, name):
        with self._lock:
            if name in self._unlucky:
                return "good"
            self._unlucky.add(name)
            return "bad"


class _Session(StreamRequestHandler):
    """Each line is answered, so that a stand-in goes on only once its note is taken."""

    def handle(self):
        director = self.server
        opening = None
        session = None
        try:
            for said in map(json.loads, self.rfile):
                kind = said.pop("kind")
                answer = None
                if kind == "luck":
                    answer = director.luck(said["name"])
                elif kind == "begin":
                    opening = said
                    answer = director.begin(**said)
                    session = answer["session"]
                else:
                    director.note(kind, session=session, **said)
                if kind == "played":
                    director.played(opening["task"], opening["role"])
                self.wfile.write(f"{json.dumps(answer)}\n".encode())
        except ConnectionError:
            pass  # It was killed.
        if session:
            director.note("gone", session=session)
