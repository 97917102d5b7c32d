"""Makes signed commits with the user's own key and settings, and never waits long for a passphrase."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence

from coordinator.delivery.writing import conventions
from coordinator.git import config, remote
from coordinator.git.repository import Repository
from coordinator.secrets.masking import mask
from datalayer import JetpackError

ATTENDED_SECONDS, UNATTENDED_SECONDS = 90, 20


class CannotSign(JetpackError):
    code = "cannot_sign"


def commit(repository: Repository, tree: str, parents: Sequence[str], message: str, author: dict[str, str]) -> str:
    """`author` has git's variables for one who is not the user."""
    is_attended = os.isatty(0)
    limit = ATTENDED_SECONDS if is_attended else UNATTENDED_SECONDS
    variables = author if is_attended else author | {"SSH_ASKPASS_REQUIRE": "never", "GPG_TTY": ""}
    options = [word for parent in parents for word in ("-p", parent)]
    with tempfile.NamedTemporaryFile() as text, tempfile.TemporaryFile() as output:
        text.write(os.fsencode(message))
        text.flush()
        process = repository.start(
            "commit-tree", "-S", *options, "-F", text.name, tree, variables=variables, output=output
        )
        try:
            process.wait(limit)
        except subprocess.TimeoutExpired:
            raise _failure(repository, f"it got no signature in {limit} s") from None
        finally:
            remote.end(process)
        output.seek(0)
        said = output.read().decode(errors="replace")
    ids = re.findall(r"(?m)^[0-9a-f]{40,64}$", said)
    if process.returncode or not ids:
        raise _failure(repository, " ".join(mask(said).split())[-300:])
    return str(ids[-1])


def warnings(repository: Repository) -> list[str]:
    """For the start of a run, while the user is still there to unlock a key."""
    if not conventions.read(repository).signs:
        return []
    try:
        commit(repository, "HEAD^{tree}", [], "A trial of the key\n", {})
    except CannotSign as error:
        return [f"As it is now, the delivery will fail: {error}"]
    return []


def _failure(repository: Repository, why: str) -> CannotSign:
    is_ssh = config.value_of(repository.config, "gpg.format") == "ssh"
    unlock = "ssh-add" if is_ssh else "echo | gpg --clearsign"
    return CannotSign(
        f"commits must be signed here, and git cannot sign: {why}. If your key is locked, unlock it ({unlock}). "
        "The work waits for: jetpack deliver"
    )
