"""The folder through which a job and its run talk. The job can write there, so the run trusts nothing in it."""

import json
import os
import stat
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from datalayer import Invalid, Refused

MAILBOX = "mailbox"
REQUEST = ".request"
REPLY = ".reply"
MOST_BYTES = 2**24
POLL_SECONDS = 0.02


class Request(NamedTuple):
    arguments: Sequence[str]
    text: str = ""
    """The command's standard input."""


class Reply(NamedTuple):
    status: int
    output: str
    errors: str


def send(mailbox: Path, request: Request) -> Reply:
    """The job's side. It waits for the reply."""
    draft = mailbox / os.urandom(8).hex()
    content = json.dumps(request)
    if len(content) > MOST_BYTES:
        raise Invalid(f"that is over the limit of {MOST_BYTES // 2**20} MB. Shorten it")
    try:
        draft.write_text(content)
        draft.rename(draft.with_suffix(REQUEST))
    except OSError as error:
        raise Refused(f"jetpack cannot reach its run from this sandbox ({error.strerror}). Go on without it") from None
    file = draft.with_suffix(REPLY)
    while not file.exists():
        if not mailbox.exists():
            raise Refused("this job has ended")
        time.sleep(POLL_SECONDS)
    reply = Reply(*json.loads(file.read_text()))
    file.unlink()
    return reply


def has_requests(mailbox: Path) -> bool:
    with suppress(OSError):
        return any(name.endswith(REQUEST) for name in os.listdir(mailbox))
    return False


def answer_all(mailbox: Path, answer: Callable[[Request], Reply]) -> None:
    """The run's side. No link is followed, and nothing is written through a name that the job could have prepared."""
    folder = os.open(mailbox, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for name in os.listdir(folder):
            if not name.endswith(REQUEST):
                continue
            with suppress(OSError):  # One that cannot be taken or answered must not hold up the others.
                reply = _reply_to(_take(folder, name), answer)
                _deliver(reply, mailbox.with_name(f"reply-{os.urandom(8).hex()}"), folder, name.removesuffix(REQUEST))
    finally:
        os.close(folder)


def _take(folder: int, name: str) -> bytes:
    """Removes a request, and returns its content. Anything but a regular file counts as empty."""
    content = b""
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
            # The job may swap it for a link or a pipe at any moment.
            with open(os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
                content = file.read(MOST_BYTES) or b""
    os.unlink(name, dir_fd=folder)
    return content


def _reply_to(content: bytes, answer: Callable[[Request], Reply]) -> Reply:
    with suppress(ValueError, RecursionError):
        match json.loads(content):
            case [[_, *_] as arguments, str(text)] if all(isinstance(word, str) for word in arguments):
                return answer(Request(arguments, text))
    return Reply(1, "", "jetpack: the run cannot read this request\n")


def _deliver(reply: Reply, draft: Path, folder: int, name: str) -> None:
    try:
        draft.write_text(json.dumps(reply))
        os.rename(draft, name + REPLY, dst_dir_fd=folder)
    finally:
        draft.unlink(missing_ok=True)
