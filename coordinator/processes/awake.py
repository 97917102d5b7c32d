"""Keeps the machine from falling asleep, where its system has a program for that."""

import select
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

# Each holds for as long as the command after it runs. They are tried in order: without a seat, as over ssh, systemd
# may refuse to block sleep, and still agree not to count the machine as idle.
WHO = ("--who=jetpack", "--why=Agents are at work")
KEEPERS = (
    ("caffeinate", "-i", "-s"),
    ("systemd-inhibit", "--what=sleep:idle", *WHO),
    ("systemd-inhibit", "--what=idle", *WHO),
)
ANSWER_SECONDS = 2
MOST_SAID = 200


class Awake(NamedTuple):
    program: str | None = None
    """What keeps the machine awake, if anything does."""
    problem: str | None = None
    """Why a program that is installed does not."""


@contextmanager
def keeping_awake() -> Iterator[Awake]:
    problem = None
    for name, *options in KEEPERS:
        program = shutil.which(name)
        if not program:
            continue
        try:
            keeper = _start([program, *options])
        except OSError as error:
            problem = f"{name}: {error}"
            continue
        try:
            yield Awake(name)
        finally:
            _end(keeper)
        return
    yield Awake(problem=problem)


def _start(command: list[str]) -> "subprocess.Popen[bytes]":
    """`cat` ends when its input does, so the hold ends with this process even after a kill. It also echoes, which shows
    that the hold was granted."""
    pipe = subprocess.PIPE
    keeper = subprocess.Popen([*command, "cat"], stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, cwd="/")
    assert keeper.stdin
    assert keeper.stdout
    with suppress(BrokenPipeError):
        keeper.stdin.write(b"\n")
    has_answered = select.select([keeper.stdout], [], [], ANSWER_SECONDS)[0]
    if has_answered and not keeper.stdout.read(1):
        said = " ".join(_end(keeper).decode(errors="replace").split())
        raise OSError(said[:MOST_SAID] or "it ended at once")
    return keeper


def _end(keeper: "subprocess.Popen[bytes]") -> bytes:
    """Returns its errors."""
    try:
        return keeper.communicate(timeout=ANSWER_SECONDS)[1]
    except subprocess.TimeoutExpired:
        keeper.kill()
        keeper.wait()
        return b""
