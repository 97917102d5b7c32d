"""A setup runs among an agent's files. This decides how much of the user's it gets all the same."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from coordinator.git import sources
from coordinator.git.repository import Repository
from coordinator.proof import names
from coordinator.proof.files import Files
from coordinator.proof.reach import reach_of

CHECKOUT = "JETPACK_CHECKOUT"
# The variable as a shell or a makefile spells it, and then the rest of a path: as one word, and up to a closing quote.
MENTION = re.compile(rf"""{CHECKOUT}(?::?[-?][^}}]*)?[}})]?["']{{0,2}}(?=([^\s;&|<>()'"]*))(?=([^'"\n$]*))""")
VARYING_PART = re.compile(r"[^/]*[${\\].*")
NPM_HOOKS = "npm run --workspaces preinstall install postinstall prepublish preprepare prepare postprepare"
# Installers run these files, or learn from them where to send a login.
RUN_BY_INSTALLERS = re.compile(
    r"(^|/)(setup\.py|hatch_build\.py|pdm_build\.py|binding\.gyp|\.pnpmfile\.cjs|\.npmrc|\.yarnrc(\.yml)?"
    r"|\.yarn/(plugins|releases)/.*|\.cargo/config(\.toml)?|extconf\.rb)$"
)
BUILD_BACKEND = re.compile(r"(?m)^.*\b(?:build-backend|backend-path)\b.*")


def named_files(top: Path, scripts: Iterable[str]) -> list[Path]:
    """What the user's setup and its scripts name in their checkout. That is all of it, if they name no part."""
    found: list[Path] = []
    for script in scripts:
        for mention in MENTION.finditer(re.sub(rf"{re.escape(str(top))}(?![\w.-])", CHECKOUT, script)):
            if mention[1].startswith("/"):
                found += _matches(top, mention.groups())
            else:
                found.append(top)
    return [path for path in dict.fromkeys(found) if path.is_relative_to(top)]


def _matches(top: Path, spellings: Iterable[str]) -> Iterator[Path]:
    for spelling in spellings:
        pattern = glob.escape(str(top)) + VARYING_PART.sub("", spelling)
        yield from (Path(os.path.normpath(path)) for path in glob.glob(pattern))


def is_users_own(repository: Repository, head: str, commit: str, setup: str) -> bool:
    """Whether the setup runs only such code of the project as is in the user's own commit, or in the base."""
    bases = [repository.resolve(source.ref) for source in sources.of_base(repository, repository.base)]
    run = _code_of(repository, commit, setup)
    return any(_code_of(repository, known, setup) == run for known in filter(None, [head, *bases]))


@lru_cache(maxsize=8)
def _code_of(repository: Repository, commit: str, setup: str) -> frozenset[tuple[str, str]]:
    """The commands and the files that a setup leads to. Of a makefile or a manifest, only what is run counts."""
    files = Files.of(repository, commit)
    programs = set(filter(RUN_BY_INSTALLERS.search, files.entries))
    code = set()
    waiting = [setup, NPM_HOOKS]
    while waiting:
        reach = reach_of(files, waiting.pop(), repository.prefix)
        code |= {(folder, " ".join(command.words)) for folder, command in reach.commands}
        new = {path for path in reach.read - programs - set(reach.makefiles) if not path.endswith("package.json")}
        programs |= new
        waiting += [files.text(path) for path in new if names.is_shell(path)]
    for path in files.entries:
        if path.endswith("pyproject.toml"):
            code |= {(path, line) for line in BUILD_BACKEND.findall(files.text(path))}
    return frozenset(code | {(path, files.text(path)) for path in programs})
