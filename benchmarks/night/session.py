"""One start of the stand-in for Claude Code: its line to the director, and the stream that it prints."""

import json
import os
import socket
import subprocess
import sys
import threading
import time

from benchmarks.night.plan import Script


class Line:
    def __init__(self):
        self._file = socket.create_connection(("127.0.0.1", int(os.environ["NIGHT_PORT"]))).makefile("rw")

    def say(self, kind, **facts):
        print(json.dumps({"kind": kind, **facts}), file=self._file, flush=True)
        return json.loads(self._file.readline())


def _option(name):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


def emit(**event):
    os.write(1, f"{json.dumps(event)}\n".encode())


class Session:
    def __init__(self):
        self.brief = sys.stdin.read()
        self.task = os.environ["JETPACK_TASK_ID"]
        self.role = os.environ["JETPACK_ROLE"]
        self.note = Line().say
        self.told = self.note(
            "begin",
            task=self.task,
            role=self.role,
            runner=os.environ["NIGHT_RUNNER"],
            conversation=_option("--resume"),
            cap=float(_option("--max-budget-usd") or 0),
        )
        self.id = self.told["session"]
        self.script = Script(*self.told["script"]) if self.told["script"] else None
        self.is_silent = False
        emit(type="system", subtype="init", session_id=self.told["conversation"])
        self.say("Working")
        threading.Thread(target=self._keep_talking, daemon=True).start()

    def _keep_talking(self):
        """On a busy machine, a command could take long enough to pass for a hang."""
        time.sleep(1)
        while not self.is_silent:
            self.say("Still working")
            time.sleep(1)

    def say(self, text):
        message = {"id": self.id, "content": [{"type": "text", "text": text}], "usage": {"output_tokens": 10}}
        emit(type="assistant", message=message)

    def run(self, *command):
        return subprocess.check_output(command, text=True).strip()

    def end(self, how, **result):
        """Like Claude, it reports its cost only at the end, and then that of the whole conversation."""
        self.is_silent = True
        self.note("reporting")
        emit(**{"type": "result", "subtype": "success", "total_cost_usd": self.told["total"] / 100} | result)
        self.note("reported", how=how)
        sys.exit(bool(result.get("is_error")))
