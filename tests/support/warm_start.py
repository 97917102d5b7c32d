"""Runs `jetpack` in a fork of a process that has imported it already. Imports are half of what a short run costs.

The fork is a process of its own, with the test's folder and environment, and it ends as the real command does.
"""

import atexit
import gc
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
IMPORTED = ("coordinator.cli.app", "coordinator.cli.commands.run", "coordinator.plans.reload")
SECONDS = 60


@cache
def _server():
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-m", __name__]
        # Python settles what kind of file each stream is as it starts, and those of the forks will be pipes.
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, cwd=ROOT, env={"PYTHONPATH": str(ROOT)}, stdin=theirs, **pipes)
    atexit.register(lambda: (ours.shutdown(socket.SHUT_RDWR), process.communicate()))
    return ours, ours.makefile("rb")


def run(arguments, folder, environment):
    """Gives what `subprocess.run` would. Only one thread may use it."""
    server, answers = _server()
    (out, out_end), (err, err_end) = os.pipe(), os.pipe()
    socket.send_fds(server, [b"+"], [out_end, err_end])
    os.close(out_end), os.close(err_end)
    variables = {**environment, "PYTHONPATH": str(ROOT), "PWD": str(folder)}
    server.sendall(json.dumps([list(map(os.fspath, arguments)), str(folder), variables]).encode() + b"\n")
    pid = int(answers.readline())
    with open(out) as stdout, open(err) as stderr, ThreadPoolExecutor() as readers:
        try:
            texts = list(readers.map(lambda pipe: pipe.read(), (stdout, stderr), timeout=SECONDS))
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            raise
        finally:
            status = int(answers.readline())
    return subprocess.CompletedProcess(arguments, status, *texts)


def _serve():
    """Returns only in a fork, with its arguments."""
    with socket.socket(fileno=os.dup(0)) as tests, tests.makefile("rb") as requests:
        while pipes := socket.recv_fds(tests, 1, 2)[1]:
            arguments, folder, variables = json.loads(requests.readline())
            pid = os.fork()
            if not pid:
                for number, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *pipes]):
                    os.dup2(descriptor, number)
                    os.close(descriptor)
                os.chdir(folder)
                os.environ.update(variables)
                time.tzset()
                return arguments
            for pipe in pipes:
                os.close(pipe)
            tests.sendall(b"%d\n" % pid)
            tests.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


if __name__ == "__main__":
    for name in IMPORTED:
        import_module(name)
    gc.freeze()
    sys.argv[1:] = _serve()
    import_module("coordinator.cli").main()
