"""Proposes a project's install and test commands from its files. Nothing is run."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.proof.names import is_test_file

# For each package manager: its lock file, its install command with that file, and its install command without.
NODE_TOOLS = {
    "pnpm": ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm install"),
    "yarn": ("yarn.lock", "yarn install --frozen-lockfile", "yarn install"),
    "npm": ("package-lock.json", "npm ci", "npm install --no-package-lock"),
}
NODE_PACKAGES = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")
REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?))?\.txt")
PYTEST = re.compile(r"\bpytest\b")
PYTHON_INSTALLERS = ("uv", "poetry")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
# The files that declare each language's dependencies.
MANIFESTS = {
    "python": re.compile(rf"(^|/)(pyproject\.toml|setup\.(py|cfg)|(uv|poetry)\.lock|{REQUIREMENTS.pattern})$"),
    "node": re.compile(r"(^|/)(package(-lock)?\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock)$"),
    "cargo": re.compile(r"(^|/)Cargo\.(toml|lock)$"),
    "go": re.compile(r"(^|/)go\.(mod|sum)$"),
}


class Proposal(NamedTuple):
    tool: str
    setup: str | None
    verify: str | None


class ProjectFiles(NamedTuple):
    folder: Path
    committed: Collection[str]
    """The paths that git has, relative to the folder."""
    editable: bool
    """Whether the active Python environment has an editable install of the project."""
    warn: Callable[[str], None]
    installers: Collection[str] = PYTHON_INSTALLERS
    """Those that may be proposed in place of pip."""

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def text(self, name: str) -> str:
        with suppress(OSError):
            return (self.folder / name).read_text("utf-8-sig", "replace")
        return ""

    def table(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        if not self.has(name):
            return {}
        parse = json.loads if name.endswith(".json") else tomllib.loads
        try:
            return _table(parse(self.text(name)))
        except ValueError as error:
            self.warn(f"{name} cannot be read, so nothing is proposed from it: {error}")
            return {}


def _table(value: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty if the file has anything else there."""
    if not isinstance(value, dict):
        return {}
    return _table(value.get(keys[0]), *keys[1:]) if keys else value


class PytestDeclaration(NamedTuple):
    """Where `pyproject.toml` asks for pytest."""

    extra: str | None
    group: str | None
    missing: bool
    """The tests need pytest, and the file does not ask for it. It is then added, since each checkout needs its own."""


def _python(files: ProjectFiles) -> Proposal | None:
    project = files.table("pyproject.toml")
    tools = _table(project, "tool")
    requirements = [path for path in files.committed if REQUIREMENTS.fullmatch(path)]
    is_package = "project" in project or "build-system" in project or files.has("setup.py")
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
        wanted += _names_in(_table(project, "dependency-groups").get(pytest.group or "")) or ["pytest"]
    # A bare `pip` may belong to another Python, and would install there.
    return Proposal("pip", f"python -m pip install {' '.join(wanted)}", verify)


def _pytest_declaration(project: dict[str, Any], runner: str | None) -> PytestDeclaration:
    extra = _with_pytest(_table(project, "project", "optional-dependencies"))
    group = _with_pytest(_table(project, "dependency-groups"))
    direct = [_table(project, "project").get("dependencies"), _table(project, "tool", "uv").get("dev-dependencies")]
    is_declared = extra or group or PYTEST.search(str(direct))
    return PytestDeclaration(extra, group, missing=runner == "pytest" and not is_declared)


def _uv(project: dict[str, Any], runner: str | None, pytest: PytestDeclaration) -> Proposal:
    setup = "uv sync"
    if pytest.group:
        if pytest.group != "dev":  # uv installs that group by default.
            setup += f" --group {pytest.group}"
    elif pytest.extra:
        setup += f" --extra {pytest.extra}"
    if "workspace" in _table(project, "tool", "uv"):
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
        return Proposal(tool, setup, f"{tool} test")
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
    script = _table(package, "scripts").get("test")
    return isinstance(script, str) and bool(script.strip()) and "no test specified" not in script


def _cargo(files: ProjectFiles) -> Proposal | None:
    manifest = files.table("Cargo.toml")
    if not manifest:
        return None
    return Proposal("cargo", "cargo fetch", "cargo test --workspace" if "workspace" in manifest else "cargo test")


def _go(files: ProjectFiles) -> Proposal | None:
    return Proposal("go", "go mod download", "go test ./...") if files.has("go.mod") else None


def _make(files: ProjectFiles) -> Proposal | None:
    text = next(map(files.text, filter(files.has, MAKEFILES)), "")
    targets = " ".join(re.findall(r"(?m)^([\w .-]+)::?(?![:=])", text)).split()
    for name in ("test", "tests", "check"):
        if name in targets:
            return Proposal("make", None, f"make {name}")
    return None


def propose(files: ProjectFiles) -> Proposal | None:
    """Joins the commands of every language that has tests. If none has, a Makefile may supply the test command."""
    detected = [_python(files), _node(files), _cargo(files), _go(files)]
    chosen = [it for it in detected if it and it.verify]
    if not chosen:
        chosen = [it for it in (*detected, _make(files)) if it]
    if not chosen:
        return None
    setup = " && ".join(it.setup for it in chosen if it.setup)
    verify = " && ".join(it.verify for it in chosen if it.verify)
    return Proposal(", ".join(it.tool for it in chosen), setup or None, verify or None)


def is_manifest(path: str) -> bool:
    return any(pattern.search(path) for pattern in MANIFESTS.values())


def setup_for(files: ProjectFiles, manifests: Collection[str]) -> str | None:
    """The commands that install what these manifests declare."""
    detectors = {"python": _python, "node": _node, "cargo": _cargo, "go": _go}
    found = [detectors[name](files) for name, pattern in MANIFESTS.items() if any(map(pattern.search, manifests))]
    return " && ".join(it.setup for it in found if it and it.setup) or None
