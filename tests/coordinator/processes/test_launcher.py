import subprocess
import sys

# It dies as soon as its command has been started, before it can tell anybody.
DIES = """
import os, subprocess, sys
from pathlib import Path
from coordinator.processes.launcher import Launcher, Watchdog

watchdog = Watchdog(os.open(".", os.O_RDONLY))
start = subprocess.Popen

def start_and_die(*arguments, **options):
    print(start(*arguments, **options).pid, flush=True)
    os.kill(os.getpid(), 9)

subprocess.Popen = start_and_die
Launcher(watchdog, None, bool).run(["sleep", "40"], Path(), os.environ, Path(os.devnull), open(sys.argv[1], "a+b"))
"""


def test_a_command_ends_with_a_run_that_is_killed_just_as_it_starts(project, request):
    command = [sys.executable, "-c", DIES, project.out / "log"]
    died = subprocess.run(command, cwd=request.config.rootpath, env=project.env, stdout=subprocess.PIPE, text=True)
    project.wait_until_dead(str(int(died.stdout)))
