"""Runs `jetpack run` until it kills itself, just before a chosen call."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
KILLED_AT = """
import itertools, os, pkgutil, signal, sys
from coordinator.cli import run
owner, method, fatal = pkgutil.resolve_name(sys.argv[1]), sys.argv[2], int(sys.argv[3])
real, calls = getattr(owner, method), itertools.count(1)
def dying(*arguments, **named):
    if next(calls) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments, **named)
setattr(owner, method, dying)
run(sys.argv[4:])
"""
SERVICE = "coordinator.service.operations:Service"
BEFORE_SAVING = "coordinator.checkouts.job_checkout:JobCheckout", "save", "1"
BEFORE_STORING = SERVICE, "save_change", "1"
AFTER_STORING = "coordinator.checkouts.job_checkout:JobCheckout", "take_back", "1"
BEFORE_LANDING = SERVICE, "begin_landing", "1"
AFTER_LANDING = SERVICE, "record_landing", "1"
BEFORE_COMPLETING = SERVICE, "complete_with_commit", "1"


def run_until_killed(project, point, options, job=None, **variables):
    """`point` is a class, a method, and the number of the call to it."""
    words = [*options, "--", "sh", "-c", job] if job else options
    command = [sys.executable, "-c", KILLED_AT, *point, "run", *words]
    environment = project.env | {"PYTHONPATH": str(ROOT)} | variables
    ended = subprocess.run(command, cwd=project.repo, env=environment, capture_output=True)
    assert ended.returncode == -9, ended
