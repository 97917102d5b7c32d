"""Proposes a project's install and test commands from its files. Nothing is run."""

import posixpath
import re
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.checkouts.environments import recipes, workspaces
from coordinator.checkouts.environments.project_files import PYTHON_INSTALLERS as PYTHON_INSTALLERS
from coordinator.checkouts.environments.project_files import ProjectFiles, table_at
from coordinator.proof.names import is_test_file

# For each package manager: its lock file, its install command with that file, and its install command without.
NODE_TOOLS = {
    "pnpm": ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm install"),
    "yarn": ("yarn.lock", "yarn install --frozen-lockfile", "yarn install"),
    "bun": ("bun.lock", "bun install --frozen-lockfile", "bun install"),
    "npm": ("package-lock.json", "npm ci", "npm install --no-package-lock"),
}
NODE_PACKAGES = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")
REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?))?\.txt")
PYTEST = re.compile(r"\bpytest\b")
PYTHON_FILES = ("pyproject.toml", "setup.py", "requirements.txt")
# The files that declare each language's dependencies.
MANIFESTS = {
    "python": re.compile(rf"(^|/)(pyproject\.toml|setup\.(py|cfg)|(uv|poetry)\.lock|{REQUIREMENTS.pattern})$"),
    "node": re.compile(r"(^|/)(package(-lock)?\.json|pnpm-(lock|workspace)\.yaml|(yarn|bun)\.lock)$"),
    "cargo": re.compile(r"(^|/)Cargo\.(toml|lock)$"),
    "go": re.compile(r"(^|/)go\.(mod|sum)$"),
}


class Proposal(NamedTuple):
    tool: str
    setup: str | None
    verify: str | None


class PytestDeclaration(NamedTuple):
    """Where `pyproject.toml` asks for pytest."""

    extra: str | None
    group: str | None
    missing: bool
    """The tests need pytest, and the file does not ask for it. It is then added, since each checkout needs its own."""


def _python(files: ProjectFiles) -> Proposal | None:
    project = files.table("pyproject.toml")
    tools = table_at(project, "tool")
    requirements = [path for path in files.committed if REQUIREMENTS.fullmatch(path)]
    is_package = "project" in project or "build-system" in project or "setup(" in files.text("setup.py")
    tests = [path for path in files.committed if path.endswith(".py") and is_test_file(path)]
    if not (is_package or requirements or tests or files.has("uv.lock")):
        return None
    runner = _python_runner(files, tests, requirements)
    verify = f"python -m {runner}" if runner else None
    if files.editable:
        return Proposal("pip", None, verify)
    pytest = _pytest_declaration(project, runner)
    if "uv" in files.installers and (files.has("uv.lock") or "uv" in tools):
        return _uv(project, runner, pytest)
    if "poetry" in files.installers and (files.has("poetry.lock") or "poetry" in tools):
        extras = f" --extras {pytest.extra}" if pytest.extra else ""
        return Proposal("poetry", f"poetry install{extras}", f"poetry run {verify}" if verify else None)
    wanted = []
    if is_package:
        wanted.append(f"-e '.[{pytest.extra}]'" if pytest.extra else "-e .")
    wanted += [f"-r {name}" for name in requirements]
    if not wanted:
        return Proposal("Python", None, verify)
    must_add_pytest = pytest.missing or (pytest.group and not pytest.extra)
    if must_add_pytest and not any(PYTEST.search(files.text(name)) for name in requirements):
        # Only recent releases of pip know --group, so the group's packages are named.
        wanted += _names_in(table_at(project, "dependency-groups").get(pytest.group or "")) or ["pytest"]
    # A bare `pip` may belong to another Python, and would install there.
    return Proposal("pip", f"python -m pip install {' '.join(wanted)}", verify)


def _pytest_declaration(project: dict[str, Any], runner: str | None) -> PytestDeclaration:
    extra = _with_pytest(table_at(project, "project", "optional-dependencies"))
    group = _with_pytest(table_at(project, "dependency-groups"))
    direct = [table_at(project, "project").get("dependencies"), table_at(project, "tool", "uv").get("dev-dependencies")]
    is_declared = extra or group or PYTEST.search(str(direct))
    return PytestDeclaration(extra, group, missing=runner == "pytest" and not is_declared)


def _uv(project: dict[str, Any], runner: str | None, pytest: PytestDeclaration) -> Proposal:
    setup = "uv sync"
    if pytest.group:
        if pytest.group != "dev":  # uv installs that group by default.
            setup += f" --group {pytest.group}"
    elif pytest.extra:
        setup += f" --extra {pytest.extra}"
    if "workspace" in table_at(project, "tool", "uv"):
        setup += " --all-packages"
    if not runner:
        return Proposal("uv", setup, None)
    run = "uv run --with pytest" if pytest.missing else "uv run"
    # Only `python -m` finds the sources of a project that is not installed.
    command = "pytest" if runner == "pytest" and "build-system" in project else f"python -m {runner}"
    return Proposal("uv", setup, f"{run} {command}")


def _python_runner(files: ProjectFiles, tests: list[str], requirements: list[str]) -> str | None:
    """pytest runs unittest's tests too, but a project that has only those may not have pytest."""
    settings = "".join(map(files.text, ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", *requirements)))
    if PYTEST.search(settings) or files.has("pytest.ini") or files.has("conftest.py"):
        return "pytest"
    cases = {
        path: files.text(path) for path in tests if Path(path).name.startswith("test") or path.endswith("_test.py")
    }
    if not cases:
        return None
    if not all("TestCase" in text and not PYTEST.search(text) for text in cases.values()):
        return "pytest"
    # unittest looks only in folders that are packages.
    top = next(iter(cases)).partition("/")[0]
    if top in ("test", "tests") and not files.has(f"{top}/__init__.py"):
        return f"unittest discover -s {top}"
    return "unittest"


def _with_pytest(groups: dict[str, Any]) -> str | None:
    """The name of the extra or dependency group that has pytest."""
    for name, packages in groups.items():
        if re.fullmatch(r"[\w.-]+", name) and PYTEST.search(str(packages)):
            return name
    return None


def _names_in(group: Any) -> list[str]:
    return [shlex.quote(it) for it in group if isinstance(it, str)] if isinstance(group, list) else []


def _node(files: ProjectFiles) -> Proposal | None:
    package = files.table("package.json")
    if not package:
        return None
    is_workspace = files.has("pnpm-workspace.yaml")
    tool = _node_tool(files, package, default="pnpm" if is_workspace else "npm")
    lock, locked_install, unlocked_install = NODE_TOOLS[tool]
    setup = None
    if lock in files.committed:
        setup = locked_install
    elif is_workspace or any(map(package.get, NODE_PACKAGES)):
        setup = unlocked_install
    if _has_test_script(package):
        return Proposal(tool, setup, "bun run test" if tool == "bun" else f"{tool} test")  # `bun test` ignores scripts.
    for name in ("test:unit", "test:ci", "tests"):
        if name in table_at(package, "scripts"):
            return Proposal(tool, setup, f"{tool} run {name}")
    members = (files.table(path) for path in files.committed if path.endswith("/package.json"))
    if (is_workspace or "workspaces" in package) and any(map(_has_test_script, members)):
        return Proposal(tool, setup, {"npm": "npm test --workspaces --if-present", "pnpm": "pnpm -r test"}.get(tool))
    return Proposal(tool, setup, None)


def _node_tool(files: ProjectFiles, package: dict[str, Any], default: str) -> str:
    """The package manager that `package.json` names, or else the one whose lock file is there."""
    named = str(package.get("packageManager")).partition("@")[0]
    if named in NODE_TOOLS:
        return named
    for tool, (lock, _, _) in NODE_TOOLS.items():
        if files.has(lock):
            return tool
    return default


def _has_test_script(package: dict[str, Any]) -> bool:
    script = table_at(package, "scripts").get("test")
    return isinstance(script, str) and bool(script.strip()) and "no test specified" not in script


def _cargo(files: ProjectFiles) -> Proposal | None:
    manifest = files.table("Cargo.toml")
    if not manifest:
        return None
    return Proposal("cargo", "cargo fetch", "cargo test --workspace" if "workspace" in manifest else "cargo test")


def _go(files: ProjectFiles) -> Proposal | None:
    return Proposal("go", "go mod download", "go test ./...") if files.has("go.mod") else None


def _recipe(runner: str, files: ProjectFiles) -> Proposal | None:
    defined = recipes.of(runner, files.text)
    name = next((name for name in recipes.TEST_NAMES if name in defined), None)
    return Proposal(runner, None, f"{runner} {name}") if name else None


DETECTORS = {"python": _python, "node": _node, "cargo": _cargo, "go": _go}


def proposals(files: ProjectFiles, without_tests: str = "") -> dict[str, Proposal]:
    """By language, for one folder. If no language has tests, a makefile or a justfile may supply the test command."""
    found = {language: proposal for language, detect in DETECTORS.items() if (proposal := detect(files))}
    if without_tests in found:
        found[without_tests] = found[without_tests]._replace(verify=None)
    for runner in ("make", "just"):
        has_tests = any(proposal.verify for proposal in found.values())
        if not has_tests and (proposal := _recipe(runner, files)):
            found[runner] = proposal
    return found


def is_manifest(path: str) -> bool:
    return any(pattern.search(path) for pattern in MANIFESTS.values())


def setup_for(files: ProjectFiles, manifests: Collection[str]) -> str | None:
    """The commands that install what these manifests declare."""
    commands = []
    for language, pattern in MANIFESTS.items():
        has_main_project = any(pattern.search(path) for path in files.committed if "/" not in path)
        for folder in sorted({_installed_from(files, language, path) for path in filter(pattern.search, manifests)}):
            proposal = DETECTORS[language](files.inside(folder))
            # Beside the main project, one with no tests is a tool that the check does not need.
            if proposal and proposal.setup and (proposal.verify or not (folder and has_main_project)):
                commands.append(inside(folder, proposal.setup))
    return " && ".join(commands) or None


def _installed_from(files: ProjectFiles, language: str, manifest: str) -> str:
    folder = posixpath.dirname(manifest).removesuffix("requirements").rstrip("/")
    is_module = manifest.endswith("/setup.py") and "setup(" not in files.text(manifest)
    return "" if is_module or workspaces.is_aside(files, folder) else workspaces.root_of(files, language, folder)


def inside(folder: str, command: str) -> str:
    """The command, fit to be one of several that are joined with `&&` at the root."""
    if folder:
        return f"(cd {shlex.quote(f'./{folder}')} && {command})"
    return command
