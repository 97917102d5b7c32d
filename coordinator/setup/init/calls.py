"""Follows a command through the project's scripts and recipes to the programs that it ends in."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from coordinator.checkouts.environments import recipes
from coordinator.checkouts.environments.project_files import ProjectFiles, table_at
from coordinator.proof.names import is_test_file
from coordinator.proof.shell import PACKAGE_MANAGERS
from coordinator.setup.init import words as shell
from coordinator.setup.init.words import moved, operands, option

SHELLS = ("sh", "bash", "dash", "zsh")
INTERPRETERS = re.compile(r"(ba|da|z)?sh|\.|source|node|tsx|ts-node|bun|python[\d.]*|ruby|perl|php|lua")
NODE_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
NODE_MEMBER_OPTIONS = ("--filter", "-F", "--workspace", "workspace")
ALL_MEMBERS = {"-r", "--recursive", "--workspaces", "-ws", "workspaces"}
NODE_VERBS = ("run", "run-script", "workspace", "workspaces", "foreach")
STARTS_TESTS = re.compile(r"(run[-_]?)?tests?(\.(ba)?sh)?")
MOST_CALLS = 2000


class Call(NamedTuple):
    folder: str
    words: tuple[str, ...]
    """Without what only starts the program, such as `npx`."""
    line: str
    """All of its words."""
    name: str = ""
    """The project's own name for what it runs: a script, a target or a file."""
    file: str = ""
    """The committed file that it runs."""
    is_followed: bool = False
    """Whether what it runs is listed after it."""
    within: str = ""
    """The script or target that it is a part of, if that belongs to its folder."""


class Body(NamedTuple):
    """What a name stands for."""

    name: str
    folder: str
    text: str


def follow(files: ProjectFiles, command: str, folder: str = "") -> list[Call]:
    """`files` are those of the whole repository. Every branch of a condition counts as taken."""
    calls: list[Call] = []
    seen: set[Body] = set()

    def read(text: str, start: str, within: str) -> None:
        for place, written in shell.split(text, start):
            words = shell.unwrapped(written)
            file = _file_run_by(files, place, words)
            bodies = list(_bodies(files, place, words, file))
            name = " ".join(dict.fromkeys(body.name for body in bodies)) or posixpath.basename(file)
            if not bodies and words[1:] and words[0] in ("pnpm", "yarn") and not words[1].startswith("-"):
                words = _without_package_manager(words)
            calls.append(
                Call(place, tuple(words), " ".join(written), name, file, bool(bodies), within if place == start else "")
            )
            for body in bodies:
                if body not in seen and len(calls) < MOST_CALLS:
                    seen.add(body)
                    read(body.text, body.folder, body.name)

    read(command, folder, "")
    return calls


def _without_package_manager(words: list[str]) -> list[str]:
    """pnpm and yarn run a package's program where they have no script or command of that name."""
    if words[1] in ("install", "i", "add", "remove", "publish", "npm", "version", "audit", "dedupe"):
        return words
    return words[2:] if words[1] == "run" else words[1:]


def _file_run_by(files: ProjectFiles, folder: str, words: list[str]) -> str:
    if not words:
        return ""
    if INTERPRETERS.fullmatch(words[0]):
        is_shell = words[0] in SHELLS
        only_reads = {"-n", "-c"} if is_shell else {"--check", "-c", "-l", "-e"}
        named = [] if only_reads.intersection(words[1:2]) else operands(words, "-r", "--require", "--import", "-o")[:1]
    else:
        named = [words[0]] if "/" in words[0] else []
    for word in named:
        # A script finds its neighbours through a variable, as in "$ROOT/scripts/lint.sh".
        word = re.sub(r"^.*[$`][^/]*/", "", word)
        for path in (moved(folder, word), moved(folder, f"{word}.js")):
            if path in files.committed:
                return path
    return ""


def is_test(path: str) -> bool:
    """A test itself, and not a script such as `scripts/test` that starts the tests."""
    folder, name = posixpath.split(path)
    return is_test_file(path) and (is_test_file(f"{folder}/any") or not STARTS_TESTS.fullmatch(name))


def is_shell_script(path: str, text: str) -> bool:
    if text.startswith("#!"):
        return bool(re.match(r"#!.*\b(ba|da|z)?sh\b", text))
    return posixpath.splitext(path)[1] in ("", ".sh", ".bash")


def _bodies(files: ProjectFiles, folder: str, words: list[str], file: str) -> Iterator[Body]:
    program = words[0] if words else ""
    if file:
        # What a test does with a tool, such as pushing to a repository that it has made, is its own affair.
        if is_shell_script(file, files.text(file)) and not is_test(file):
            yield Body(posixpath.basename(file), folder, files.text(file))
    elif program in SHELLS and words[2:] and re.fullmatch(r"-\w*c", words[1]):
        yield Body("", folder, words[2])
    elif program in ("make", "just", "tox"):
        yield from _recipes(files, folder, words)
    elif program in PACKAGE_MANAGERS:
        yield from _package_scripts(files, folder, words)
    elif program in ("run-s", "run-p", "npm-run-all", "concurrently"):
        for word in operands(words):
            yield from _scripts(files, [folder], re.sub(r"^(npm|pnpm|yarn):", "", word))
            if " " in word:
                yield Body("", folder, word)
    elif program in ("turbo", "lerna", "nx"):
        for name in operands(words):
            yield from _scripts(files, _packages_under(files, folder), name)


def _recipes(files: ProjectFiles, folder: str, words: list[str]) -> Iterator[Body]:
    program = words[0]
    folder = moved(folder, option(words, "-C", "--directory") or "")
    defined = recipes.of(program, files.inside(folder).text)
    names = [word for word in operands(words, "-C", "--directory") if "=" not in word]
    if program == "tox":
        names = (option(words, "-e") or "").split(",")
    elif program == "just" and not defined.keys() >= set(names):  # The rest are the first recipe's arguments.
        names = names[:1]
    for name in names or list(defined)[:1]:
        if name in defined:
            yield Body(name, folder, defined[name])


def _package_scripts(files: ProjectFiles, folder: str, words: list[str]) -> Iterator[Body]:
    folder = moved(folder, option(words, *NODE_FOLDER_OPTIONS) or "")
    member_options = (*NODE_MEMBER_OPTIONS, "-w") if words[0] == "npm" else NODE_MEMBER_OPTIONS
    names = [word for word in operands(words, *NODE_FOLDER_OPTIONS, *member_options) if word not in NODE_VERBS]
    folders = [folder]
    if wanted := option(words, *member_options):
        folders = [it for it in _packages_under(files, folder) if _is_named(files, it, wanted)]
    elif ALL_MEMBERS.intersection(words):
        folders = _packages_under(files, folder)
    for name in names[:1]:
        yield from _scripts(files, folders, name)


def _is_named(files: ProjectFiles, folder: str, pattern: str) -> bool:
    names = folder, f"./{folder}", str(files.inside(folder).table("package.json").get("name"))
    return any(fnmatchcase(name, pattern) for name in names)


def _packages_under(files: ProjectFiles, folder: str) -> list[str]:
    inner = [path for path in files.inside(folder).committed if path.endswith("/package.json")]
    return [moved(folder, posixpath.dirname(path)) for path in inner]


def _scripts(files: ProjectFiles, folders: list[str], pattern: str) -> Iterator[Body]:
    for folder in folders:
        scripts = table_at(files.inside(folder).table("package.json"), "scripts")
        for name in scripts:
            if fnmatchcase(name, pattern):
                parts = [scripts.get(prefix + name) for prefix in ("pre", "", "post")]
                yield Body(name, folder, "\n".join(part for part in parts if isinstance(part, str)))
