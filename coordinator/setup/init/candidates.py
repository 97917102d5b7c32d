"""What could be a part of the check, from the best evidence to the weakest: CI, scripts, hooks, and tools' settings."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts.environments import recipes
from coordinator.checkouts.environments.detection import inside
from coordinator.checkouts.environments.project_files import ProjectFiles, table_at
from coordinator.setup.init import ci, configured, hazards, hooks, tools
from coordinator.setup.init.calls import Call, follow
from coordinator.setup.init.projects import Project

CHECK_NAME = re.compile(
    r"(?i)(?<![a-z])(lint(s|ing|ers?)?|checks?|type-?check(ing)?|types|typing|tsc|fmt|format(ting)?|prettier|eslint"
    r"|vet|style|verify|validate|clippy|mypy|ruff|flake8|pre-commit)(?![a-z])"
)
# These never end, are for one developer's use, or depend on the day and not on the commit.
OTHER_NAME = re.compile(
    r"(?i)(?<![a-z])(fix|write|update|watch|dev|staged|install|setup|clean|gen(erate)?|outdated|audit|links?|commits?)"
    r"(?![a-z])(?<!pre-commit)|^(pre|post)(?!ttier|-commit)"
)
PREPARES = re.compile(
    r"^git (?!diff|grep|ls-files|status)|^(rustup|corepack|cp|mv|ln|chmod|cat|ls) | (install|--version)\b"
)
SHELL_CHECKS = {"grep", "test", "[", "diff", "cmp", "git", "sh", "bash", "node", "py_compile", "compileall"}


class Candidate(NamedTuple):
    command: str
    folder: str
    source: str
    calls: Sequence[Call]
    objection: str | None = None
    """Why it is not even tried."""
    installs: tuple[str, ...] = ()
    """What it may need of the setup."""
    is_fallback: bool = False
    """It is wanted only if nothing else runs its tool."""
    is_hook: bool = False

    @property
    def name(self) -> str:
        return f"the pre-commit hook in {self.source}" if self.is_hook else f"`{self.at_root}`, from {self.source}"

    @property
    def at_root(self) -> str:
        return inside(self.folder, self.command)

    @property
    def work(self) -> set[tuple[str, ...]]:
        return tools.work_of(self.calls) or {(self.folder, self.command)}


def made(files: ProjectFiles, command: str, folder: str, source: str, secrets: Sequence[str] = ()) -> Candidate:
    calls = follow(files, command, folder)
    return Candidate(command, folder, source, calls, hazards.of(files, calls, secrets))


def find(files: ProjectFiles, installed_hook: Path, projects: list[Project]) -> list[Candidate]:
    found = [*_of_ci(files), *_of_scripts(files, projects)]
    # One that also runs the tests is not needed if those before it have done the rest.
    found.sort(key=lambda it: tools.runs_tests(it.calls))
    found += _of_hooks(files, installed_hook, projects)
    for project in projects:
        calls = [call for candidate in found for call in candidate.calls if call.folder == project.folder]
        used = set(filter(None, map(tools.name_of, calls)))
        for command, source in configured.commands(files, project, used):
            found.append(made(files, command, project.folder, source)._replace(is_fallback=True))
    return [it._replace(installs=tuple(configured.installs(files, projects, it.calls))) for it in found]


def _of_ci(files: ProjectFiles) -> Iterator[Candidate]:
    for step in ci.commands(files):
        candidate = made(files, _tamed(files, step), step.folder, step.file, step.secrets)
        if not _is_check(candidate.calls, step):
            continue
        objection = candidate.objection or step.objection
        if step.secrets and any(call.file and not call.is_followed for call in candidate.calls):
            objection = objection or ci.HAS_SECRET
        names = set(map(tools.name_of, candidate.calls))
        if names.intersection(tools.PRE_COMMIT):
            if not re.search(r" (--all-files|-a)\b", " ".join(call.line for call in candidate.calls)):
                continue  # It checks only what has changed. The project's hook is proposed for all files.
            candidate = _with_framework(files, candidate)
            objection = objection or candidate.objection
        yield candidate._replace(objection=objection)


def _tamed(files: ProjectFiles, step: ci.Command) -> str:
    if re.fullmatch(r"(gofmt|gofumpt|goimports)( -s)? -l [\w ./]+", step.text):
        return f'test -z "$({step.text})"'  # By itself it lists the files, and passes.
    if configured.ruff_fixes(files.inside(step.folder)):
        return re.sub(r"\bruff check\b(?!.*--no-fix)", "ruff check --no-fix", step.text)
    return step.text


def _is_check(calls: Sequence[Call], step: ci.Command) -> bool:
    """It is one if it runs a known tool, or if a name says so: its own, its step's or its job's."""
    if not calls or tools.watches(calls):
        return False
    if any(map(tools.name_of, calls)):
        return True
    name = next((call.name for call in calls if call.name), "")
    if OTHER_NAME.search(name):
        return False
    if CHECK_NAME.search(name) or tools.runs_tests(calls):
        return True
    if not tools.work_of(calls) or any(PREPARES.search(call.line) for call in calls):
        return False
    starts = " ".join(word for call in calls if not call.name for word in call.words[:3])
    if CHECK_NAME.search(f"{starts} {step.name}") and not OTHER_NAME.search(f"{starts} {step.name}"):
        return True
    # A job has all kinds of step, so its name speaks only for the project's scripts and for plain searches.
    is_plain = all(tools.PLUMBING.match(it.line) or SHELL_CHECKS.intersection(it.words[:1]) for it in calls)
    return bool(CHECK_NAME.search(step.job) and not step.name and (name or is_plain))


def _of_scripts(files: ProjectFiles, projects: list[Project]) -> Iterator[Candidate]:
    for folder in dict.fromkeys(["", *(project.folder for project in projects)]):
        own = files.inside(folder)
        runners = [(runner, runner, recipes.of(runner, own.text)) for runner in ("make", "just")]
        for project in projects:
            if (project.folder, project.language) == (folder, "node"):
                runners.append((f"{project.tool} run", "package.json", table_at(own.table("package.json"), "scripts")))
        for runner, kind, names in runners:
            source = kind if kind == "package.json" else f"the {kind}file"
            # A short name, such as `check`, often stands for all the longer ones.
            for name in sorted(names, key=lambda it: len(re.split(r"[-_:]", it))):
                is_wanted = CHECK_NAME.search(name) or (name in recipes.TEST_NAMES and kind != "package.json")
                if is_wanted and not OTHER_NAME.search(name) and re.fullmatch(r"[\w:.-]+", name):
                    candidate = made(files, f"{runner} {shlex.quote(name)}", folder, source)
                    if not tools.watches(candidate.calls):
                        yield candidate


def _of_hooks(files: ProjectFiles, installed_hook: Path, projects: list[Project]) -> Iterator[Candidate]:
    for hook in hooks.find(files, installed_hook):
        candidate = made(files, hook.runs, "", hook.file)._replace(is_hook=True)
        if candidate.calls or hook.objection:
            yield candidate._replace(command=hook.command, objection=hook.objection or candidate.objection)
    if hooks.FRAMEWORK in files.committed:
        command = configured.python_command(files, projects, "pre-commit run --all-files")
        if any(hook.get("id") == "no-commit-to-branch" for hook in hooks.framework_hooks(files)):
            command = f"SKIP=no-commit-to-branch {command}"
        yield _with_framework(files, made(files, command, "", hooks.FRAMEWORK))


def _with_framework(files: ProjectFiles, candidate: Candidate) -> Candidate:
    """Adds what the pre-commit framework runs, so that those tools are not run a second time."""
    entries = []
    for hook in hooks.framework_hooks(files):
        if not hook.get("stages") or re.search(r"commit'", str(hook["stages"])):
            entries.append(str(hook.get("entry") or hook.get("id")).replace("ruff-", "ruff "))
    calls = follow(files, "\n".join(entries))
    objection = candidate.objection or hazards.ships(files, calls) or hazards.needs_secret(files, calls)
    return candidate._replace(calls=[*candidate.calls, *filter(tools.name_of, calls)], objection=objection)
