"""What is known of the programs that checks use, and of their options."""

import json
import posixpath
import re
from collections.abc import Sequence
from itertools import pairwise

from coordinator.proof import manifests, names, recipes
from coordinator.proof.shell import PACKAGE_MANAGERS, Command

SHELLS = {"sh", "bash", "dash", "zsh", "ksh", ".", "source"}
INTERPRETER = re.compile(r"(python|pypy|ruby|perl|php|lua)[\d.]*|node|tsx|ts-node|deno|bun|Rscript|julia|elixir|\$.*")
RUNNERS = {
    "pytest", "py.test", "unittest", "doctest", "nose2", "tox", "nox", "jest", "vitest", "mocha", "ava", "tap", "tape",
    "uvu", "jasmine", "rspec", "phpunit", "pest", "bats", "prove", "ctest", "busted", "behave", "gotestsum",
}  # fmt: skip
# Tools that run tests only when they are given one of these words.
VERBS = {
    **dict.fromkeys(("go", "deno", "bun", "dotnet", "mix", "swift", "dart", "flutter", "zig", "sbt"), ("test",)),
    **dict.fromkeys(("rails", "meson", "bazel", "playwright", "hatch", "stack", "cabal", "manage.py"), ("test",)),
    **dict.fromkeys(("mvn", "mvnw", "gradle", "gradlew", "rake"), ("test", "check", "verify", "spec")),
    "cargo": ("test", "nextest"),
    "node": ("--test",),
}
TOOLS = {"make", "gmake", "just", "npx", *PACKAGE_MANAGERS, *RUNNERS}
FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir", "-w", "--workspace")
FILE_OPTIONS = ("-f", "--file", "--makefile", "--justfile")
SELECTING = ("-k", "-run", "-t", "-g", "--grep", "--testNamePattern", "--test-name-pattern", "--filter", "--example")
NOT_A_TARGET = ("--ignore", "--deselect", "--cov", "--rootdir", "--junitxml", "-p", "-c", "--config", *SELECTING)
SETTINGS_OPTIONS = ("-c", "--config", "--config-file", "--rcfile", "--require", "-r", "--import", "--setupFiles")
EVERY_PACKAGE = {"--workspaces", "-ws", "-r", "--recursive", "workspaces", "--filter", "turbo", "lerna", "nx"}


def runs_tests(command: Command) -> bool:
    words = [posixpath.basename(word) for word in command.words]
    if INTERPRETER.fullmatch(words[0]) and words[0] not in VERBS:
        words = words[words.index("-m") + 1 :] if "-m" in words else words[1:]
    if not words:
        return False
    return words[0] in RUNNERS or not set(VERBS.get(words[0], ())).isdisjoint(words[1:])


def configures(program: str, name: str) -> bool:
    """Whether a file of this name may say what one of the `TOOLS` does."""
    if program in ("make", "gmake"):
        return name in recipes.MAKEFILES or name.endswith(".mk")
    if program == "just":
        return name in recipes.JUSTFILES
    return names.is_test_settings(name) or name in manifests.TEST_KEYS


def option_values(words: Sequence[str], options: Sequence[str]) -> list[str]:
    spread = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [value for option, value in pairwise(spread) if option in options]


def package_scripts(text: str) -> dict[str, str]:
    try:
        scripts = json.loads(text.removeprefix("\ufeff"))["scripts"]
        return {name: line for name, line in scripts.items() if isinstance(line, str)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
