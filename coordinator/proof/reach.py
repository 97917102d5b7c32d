"""What a check runs: the scripts, make targets and package scripts that its command leads to."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from coordinator.proof import manifests, names, recipes, shell
from coordinator.proof.files import Files, join
from coordinator.proof.recipes import Block, Kind
from coordinator.proof.shell import PACKAGE_MANAGERS, Command
from coordinator.proof.tools import (
    EVERY_PACKAGE,
    FILE_OPTIONS,
    FOLDER_OPTIONS,
    INTERPRETER,
    NOT_A_TARGET,
    RUNNERS,
    SETTINGS_OPTIONS,
    SHELLS,
    VERBS,
    option_values,
    package_scripts,
    runs_tests,
)

MOST_FOLLOWED = 200
CHECK_WORD = re.compile(
    r"(?i)(?<![a-z])((run|self|unit|smoke|pre|post)?(tests?|checks?)|specs?|verify|ci|lint|smoke|gate|e2e|accept(ance)?"
    r"|qa|regress(ion)?|cover(age)?|presubmit)(?![a-z])"
)
BUILD_WORD = re.compile(
    r"(?i)(pre|post)?(build|compile|bundle|install|setup|configure|bootstrap|deps|generate|gradlew|mvnw)(?![a-z])"
)
JUDGE_WORD = re.compile(r"(?i)validat|grade|judge|oracle|assert|expect|sanity")
ASSERTS = re.compile(
    r"(?m)^assert\b|^(import|from) (unittest|pytest)\b|['\"]node:test['\"]"
    r"|^(\[\[? .*\]\]? *(\|\|.*)?$|(test|grep -\w*q\w*|diff|cmp) )"
)


@dataclass
class Reach:
    scripts: set[str] = field(default_factory=set)
    """Files that are the check's from top to bottom."""
    given: set[str] = field(default_factory=set)
    """Files and folders that are run as tests, whatever they are called."""
    makefiles: dict[str, set[str]] = field(default_factory=dict)
    """Each makefile or justfile that is read, with the targets and variables that are about tests."""
    package_scripts: dict[str, set[str]] = field(default_factory=dict)
    """Each package.json, with the scripts that are about tests."""
    overrides: set[str] = field(default_factory=set)
    """Paths at which a new file would take over, as a GNUmakefile does from a Makefile."""
    commands: list[tuple[str, Command]] = field(default_factory=list)
    """Every command on the way, with the folder that it runs in."""
    read: set[str] = field(default_factory=set)
    """Every file that is run or read on the way, the product's too."""


def reach_of(files: Files, command: str, folder: str, globs: Sequence[str] = (), is_own: bool = False) -> Reach:
    """A task's own check often runs the very script that the task is about, so there a script must look like a test."""
    walk = _Walk(files, globs, is_own)
    walk.line(command, join("", folder))
    return walk.reach


class _Walk:
    def __init__(self, files: Files, globs: Sequence[str], is_own: bool) -> None:
        self.reach = Reach()
        self._files = files
        self._globs = globs
        self._is_own = is_own
        self._seen: set[tuple[str, ...]] = set()

    def line(self, text: str, start: str, home: str = "") -> None:
        """`home` is the folder of the script that the text is from."""
        folder = start
        for command in shell.commands(text):
            if command.program in ("cd", "pushd") and command.words[1:]:
                folder = self._moved(command.words[-1], folder, start, home)
            else:
                self.reach.commands.append((folder, command))
                self._follow(command, folder)

    def _moved(self, word: str, folder: str, start: str, home: str) -> str:
        """Subshells are not tracked, so a folder that is not below the last one is looked for below the first."""
        if word.startswith("$"):
            places = [join(home, word.partition("/")[2])]
        else:
            places = [join(folder, word), join(start, word)]
        return next((place for place in places if place in self._files.folders), start)

    def _is_new(self, *key: str) -> bool:
        if key in self._seen or len(self._seen) >= MOST_FOLLOWED:
            return False
        self._seen.add(key)
        return True

    def _follow(self, command: Command, folder: str) -> None:
        program, arguments = command.program, command.words[1:]
        if runs_tests(command):
            for word in option_values(arguments, SETTINGS_OPTIONS):
                self.reach.scripts.update(it for it in self._found(word, folder) if not manifests.is_manifest(it))
            self._note_given(command, folder)
        elif program in ("make", "gmake", "just"):
            self._make(arguments, folder, program == "just")
        elif program in (*PACKAGE_MANAGERS, "run-s", "run-p", "npm-run-all", "concurrently", "turbo", "lerna", "nx"):
            self._package(command, folder)
        elif program in SHELLS and (inline := [it for it in arguments if re.fullmatch(r"-[a-z]*c", it)]):
            self.line("".join(option_values(arguments, inline)[:1]), folder)
        elif program in SHELLS or INTERPRETER.fullmatch(program):
            self._interpret(command, folder)
        elif "/" in command.words[0]:
            self._start(command.words[0], command, folder)

    def _note_given(self, command: Command, folder: str) -> None:
        """Some tools are given the product, and so are doctests. A folder must look like one of checks."""
        if command.program in ("go", "zig", "cargo") or "doctest" in " ".join(command.words):
            return
        not_targets = {*option_values(command.words, NOT_A_TARGET), *RUNNERS}
        takes_modules = "unittest" in command.words
        for word in command.words[1:]:
            if word.startswith("-") or word in not_targets or posixpath.basename(word) in VERBS:
                continue
            paths = self._found(word.partition("::")[0], folder)
            if not paths and takes_modules:
                paths = self._found(f"{word.replace('.', '/')}.py", folder)
            self.reach.given.update(it for it in paths if names.is_source(it) and self._holds_tests(it))
            if CHECK_WORD.search(word) and join(folder, word) in self._files.folders:
                self.reach.given.add(join(folder, word))

    def _holds_tests(self, path: str) -> bool:
        if names.is_test_file(path):
            return True
        return bool(CHECK_WORD.search(path) or ASSERTS.search(self._files.text(path)))

    def _interpret(self, command: Command, folder: str) -> None:
        arguments = command.words[1:]
        if command.program not in SHELLS and not {"--check", "-c", "-e", "-p", "--eval", "-l"}.isdisjoint(
            arguments[:1]
        ):
            return
        if modules := option_values(arguments, ["-m"]):
            stem = modules[0].replace(".", "/")
            words = [f"{stem}.py", f"{stem}/__main__.py"]
        else:
            words = [it + suffix for it in arguments if not it.startswith("-") for suffix in ("", ".js")]
        for word in words:
            if self._found(word, folder):
                self._start(word, command, folder)
                return

    def _start(self, word: str, command: Command, folder: str) -> None:
        for path in self._found(word, folder):
            if "*" not in word:
                self._run(path, command, folder)
            elif CHECK_WORD.search(path):
                self.reach.given.add(path)

    def _found(self, word: str, folder: str) -> list[str]:
        """A script's folder is often in a variable. Then any file whose path ends in the rest will do."""
        if "$" in word:
            rest = re.sub(r"^(\.\./)+", "", word.rpartition("$")[2].partition("/")[2])
            return [path for path in self._files.entries if rest and f"/{path}".endswith(f"/{rest}")]
        path = join(folder, word)
        if "*" in word:
            return [it for it in self._files.entries if fnmatchcase(it, path)][:MOST_FOLLOWED]
        return [path] if path in self._files else []

    def _run(self, path: str, command: Command, folder: str) -> None:
        text = self._files.text(path)
        self.reach.read.add(path)
        is_shell = command.program in SHELLS or path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*sh\b", text))
        if not self._is_script(path, text, command, is_shell) or not self._is_new(path, folder):
            return
        self.reach.scripts.update((path, self._files.target(path)))
        if is_shell:
            self.line(text, folder, posixpath.dirname(path))
        elif re.search(r"\b(unittest|pytest)\b", text) and not names.is_test_file(path, self._globs):
            self.reach.commands.append((folder, Command(["pytest"], False)))

    def _is_script(self, path: str, text: str, command: Command, is_shell: bool) -> bool:
        """Whether a file that is run judges the product, or is the product."""
        name = posixpath.basename(path)
        stem = name.partition(".")[0]
        has_arguments = stem not in command.words[-1] and not command.words[-1].startswith(("-", "$", "/dev/"))
        if names.is_test_file(path) or names.is_test_file(path, self._globs):
            return True
        if command.program in (".", "source"):
            return self._is_helper(path)
        if (command.is_examined and "test" not in name) or not {"--help", "-h", "--version"}.isdisjoint(command.words):
            return False
        if CHECK_WORD.match(name) or CHECK_WORD.search(posixpath.dirname(path)):
            return not self._has_own_tests(stem)
        if (CHECK_WORD.search(name) or JUDGE_WORD.match(name)) and not has_arguments:
            return not self._has_own_tests(stem)
        if BUILD_WORD.match(name):
            return False
        if is_shell and any(map(runs_tests, shell.commands(text))):
            return True
        is_first = not self.reach.scripts and not self._is_own
        return (is_shell and is_first) or (not has_arguments and bool(ASSERTS.search(text)))

    def _has_own_tests(self, stem: str) -> bool:
        """Then it is a product that happens to be called `lint` or `spell_check`."""
        own = re.compile(rf"(^|/)(test_{re.escape(stem)}|{re.escape(stem)}[._](test|spec))\.\w+$")
        return self._is_own and any(map(own.search, self._files.entries))

    def _is_helper(self, path: str) -> bool:
        """A shell's tests read in the product in the same way as their helpers, which lie with the check's scripts."""
        if names.is_test_file(path, self._globs) or CHECK_WORD.search(path):
            return True
        folders = {posixpath.dirname(script) for script in self.reach.scripts} - {""}
        return posixpath.dirname(path) in folders or bool(re.search(r"helper|common|assert", path))

    def _package(self, command: Command, folder: str) -> None:
        folders = option_values(command.words, FOLDER_OPTIONS)
        manifests = [join(join(folder, it), "package.json") for it in folders or [""]]
        if not EVERY_PACKAGE.isdisjoint(command.words) or (folders and manifests[0] not in self._files):
            manifests = [path for path in self._files.entries if posixpath.basename(path) == "package.json"]
        wanted = ["test" if it == "t" else it.removeprefix("npm:") for it in command.words[1:] if it not in folders]
        for manifest in manifests:
            scripts = package_scripts(self._files.text(manifest))
            named = [name for name in scripts if any(fnmatchcase(name, it) for it in wanted)]
            for name in (when + it for it in named for when in ("pre", "", "post")):
                self.reach.read.add(manifest)
                if CHECK_WORD.search(name) or not (BUILD_WORD.match(name) or command.is_examined):
                    self.reach.package_scripts.setdefault(manifest, set()).add(name)
                if name in scripts and self._is_new(manifest, name):
                    self.line(scripts[name], posixpath.dirname(manifest))
            if not named and command.program in ("yarn", "pnpm", "bun") and command.words[1:]:
                self.line(" ".join(command.words[1:]), folder)

    def _make(self, arguments: Sequence[str], folder: str, is_just: bool) -> None:
        folders, given = option_values(arguments, FOLDER_OPTIONS[:2]), option_values(arguments, FILE_OPTIONS)
        folder = join(folder, "/".join(folders))
        if "$" in folder:  # As in a loop over the parts of a project.
            rest = [it for it in arguments if it not in (*folders, *FOLDER_OPTIONS)]
            for path in self._files.entries:
                if posixpath.basename(path) in recipes.MAKEFILES and "$" not in path and "/" in path:
                    self._make([it for it in rest if "$" not in it], posixpath.dirname(path), is_just)
            return
        candidates = [join(folder, it) for it in given or (recipes.JUSTFILES if is_just else recipes.MAKEFILES)]
        first = next((path for path in candidates if path in self._files), None)
        if not first or not self._is_new(first, *arguments):
            return
        self.reach.overrides.update(candidates[: candidates.index(first)])
        read: list[str] = []
        blocks = list(self._blocks(first, folder, is_just, read))
        variables = recipes.values(blocks)
        goals = [it for it in arguments if not re.match(r"-|\d+$|\w+=", it) and it not in (*folders, *given)]
        rules = [block for block in blocks if block.kind is Kind.RULE]
        if not goals:
            ordinary = [rule.names[0] for rule in rules if not re.match(r"\.|.*%", rule.names[0])]
            goals = variables.get(".DEFAULT_GOAL", "").split()[-1:] or ordinary[:1]
        about_tests: set[str] = set()
        by_target = recipes.Rules(rules, variables)
        for goal in goals:
            own = by_target.making(goal)
            if not self._target(goal, by_target, variables, folder, about_tests, {}) and self._judges(goal, own):
                about_tests.add(goal)
            if not own and not self._is_own:
                self.reach.scripts.add(first)  # The rule is made in a way that is not understood here.
        about_tests |= recipes.used_by([rule for rule in rules if not about_tests.isdisjoint(rule.names)], blocks)
        self.reach.read.update(read)
        for path in read:
            self.reach.makefiles.setdefault(path, set()).update(about_tests)

    def _judges(self, goal: str, rules: Sequence[Block]) -> bool:
        """Whether a goal that runs no known tests is a check all the same, and not a build."""
        recipe = "".join(rule.recipe for rule in rules)
        if BUILD_WORD.match(goal) or re.search(r"\$@| -o ", recipe):
            return False
        return bool(re.search(r"\b(grep|test|assert)\b|\[ ", recipe) if self._is_own else recipe.strip())

    def _blocks(self, path: str, folder: str, is_just: bool, read: list[str]) -> Iterator[Block]:
        read.append(path)
        for block in recipes.blocks(self._files.text(path), is_just):
            yield block
            if block.kind is Kind.INCLUDE:
                for glob in re.findall(r"[^\s()]+", block.value):
                    for other in self._files.entries:
                        if other not in read and fnmatchcase(other, join(folder, glob)):
                            yield from self._blocks(other, folder, is_just, read)

    def _target(
        self,
        target: str,
        rules: recipes.Rules,
        variables: dict[str, str],
        folder: str,
        about_tests: set[str],
        known: dict[str, bool],
    ) -> bool:
        """Whether a target tests, or leads to one that does. One that only builds the product is code."""
        if target in known or len(known) >= MOST_FOLLOWED:
            return known.get(target, False)
        own = rules.making(target)
        if not own:
            return names.is_test_file(join(folder, target), self._globs)
        known[target] = False
        tests = bool(CHECK_WORD.search(target)) and "." not in target
        for rule in own:
            for need in recipes.expand(rule.value, variables).split():
                tests |= self._target(need, rules, variables, folder, about_tests, known)
            before = len(self.reach.commands)
            for line in re.split(r"(?<!\\)\n", recipes.expand(rule.recipe, variables)):
                self.line(line.lstrip("\t @+-").replace("$$", "$"), folder)
            tests |= any(self._tests(command, place) for place, command in self.reach.commands[before:])
        if tests:
            about_tests.update(name for rule in own for name in rule.names if "%" not in name or "test" in name)
            self.reach.overrides.add(join(folder, target))  # make would find it up to date.
        known[target] = tests
        return tests

    def _tests(self, command: Command, folder: str) -> bool:
        if runs_tests(command) or command.program in ("diff", "cmp"):
            return True
        paths = [join(folder, word) for word in command.words]
        return any(path in self.reach.scripts or names.is_test_file(path, self._globs) for path in paths)
