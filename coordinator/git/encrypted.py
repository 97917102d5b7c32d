"""Files that a filter such as git-crypt encrypts are secret, so a checkout gets them as they are stored."""

import re
from collections.abc import Iterator, Sequence

from coordinator.git import config
from coordinator.git.config import FILTER_STEPS, Setting

ENCRYPTS = re.compile(r"(?i)crypt|\b(age|gpg2?|openssl|sops|vault)\b")


def filters(settings: Sequence[Setting]) -> set[str]:
    """The names of those that encrypt, to judge by their names and commands."""
    commands = [named for step in FILTER_STEPS for named in config.named(settings, "filter", step).items()]
    return {name for name, command in commands if ENCRYPTS.search(f"{name} {command}")}


def locking(settings: Sequence[Setting]) -> Iterator[Setting]:
    """Settings that switch those filters off."""
    for name in sorted(filters(settings)):
        for step in FILTER_STEPS:
            yield Setting(f"filter.{name}.{step}", "")
        yield Setting(f"filter.{name}.required", "false")
        yield Setting(f"diff.{name}.textconv", "cat")
