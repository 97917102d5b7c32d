"""Proposes a project's install and test commands from its files, and an agent from the PATH. Nothing is run."""

import json
import re
import shlex
import shutil
import tomllib
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.agents.registry import ADAPTERS
from coordinator.git.screen import TEST_FILE

# By its name in `packageManager`: its lock file, and how it installs with that file and without.
NODE_TOOLS = {
    "pnpm": ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm install"),
    "yarn": ("yarn.lock", "yarn install --frozen-lockfile", "yarn install"),
    "npm": ("package-lock.json", "npm ci", "npm install --no-package-lock"),
}
NODE_PACKAGES = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")
REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?))?\.txt")
PYTEST = re.compile(r"\bpytest\b")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


class Proposal(NamedTuple):
    tool: str
    setup: str | None
    verify: str | None


class ProjectFiles(NamedTuple):
    folder: Path
    committed: Collection[str]
    """Relative to the folder."""
    editable: bool
    """Whether the active Python environment has an editable install of the project."""
    warn: Callable[[str], None]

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
        try:
            return _table((json.loads if name.endswith(".json") else tomllib.loads)(self.text(name)))
        except ValueError as error:
            self.warn(f"{name} cannot be read, so nothing is proposed from it: {error}")
            return {}


def _table(value: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty if the file has anything else there."""
    if not isinstance(value, dict):
        return {}
    return _table(value.get(keys[0]), *keys[1:]) if keys else value


def _python(files: ProjectFiles) -> Proposal | None:
    project = files.table("pyproject.toml")
    tools, requirements = _table(project, "tool"), list(filter(REQUIREMENTS.fullmatch, files.committed))
    is_package = "project" in project or "build-system" in project or files.has("setup.py")
    tests = [path for path in files.committed if path.endswith(".py") and TEST_FILE.search(path)]
    if not (is_package or requirements or tests or files.has("uv.lock")):
        return None
    runner = _python_runner(files, tests, requirements)
    module = runner and f"python -m {runner}"
    if files.editable:
        return Proposal("pip", None, module)
    extra = _with_pytest(_table(project, "project", "optional-dependencies"))
    group = _with_pytest(_table(project, "dependency-groups"))
    declared = [_table(project, "project").get("dependencies"), _table(tools, "uv").get("dev-dependencies")]
    # A checkout's pytest must be its own, so one that the project does not ask for is added.
    missing = runner == "pytest" and not (extra or group or PYTEST.search(str(declared)))
    if files.has("uv.lock") or "uv" in tools:
        options = f" --group {group}" * (group != "dev") if group else f" --extra {extra}" * bool(extra)
        options += " --all-packages" * ("workspace" in _table(tools, "uv"))
        # Only `python -m` finds the sources of a project that is not installed.
        command = "pytest" if runner == "pytest" and "build-system" in project else module
        return Proposal("uv", f"uv sync{options}", command and f"uv run {'--with pytest ' * missing}{command}")
    if files.has("poetry.lock") or "poetry" in tools:
        return Proposal(
            "poetry", "poetry install" + f" --extras {extra}" * bool(extra), module and f"poetry run {module}"
        )
    wanted = [f"-e '.[{extra}]'" if extra else "-e ."] * is_package + [f"-r {name}" for name in requirements]
    if wanted and (missing or (group and not extra)) and not any(map(PYTEST.search, map(files.text, requirements))):
        # Only recent releases of pip know --group, so the group's packages are named.
        wanted += _names_in(_table(project, "dependency-groups").get(group or "")) or ["pytest"]
    # A bare `pip` may belong to another Python, and would install there.
    setup = f"python -m pip install {' '.join(wanted)}" if wanted else None
    return Proposal("pip" if setup else "Python", setup, module)


def _python_runner(files: ProjectFiles, tests: list[str], requirements: list[str]) -> str | None:
    """pytest runs unittest's tests too, but a project that has only those may not have pytest."""
    settings = "".join(map(files.text, ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", *requirements)))
    if PYTEST.search(settings) or files.has("pytest.ini") or files.has("conftest.py"):
        return "pytest"
    cases = {
        path: files.text(path) for path in tests if Path(path).name.startswith("test") or path.endswith("_test.py")
    }
    if not cases or not all("TestCase" in text and not PYTEST.search(text) for text in cases.values()):
        return "pytest" if cases else None
    # unittest looks only in folders that are packages.
    top = next(iter(cases)).partition("/")[0]
    hidden = top in ("test", "tests") and not files.has(f"{top}/__init__.py")
    return "unittest" + f" discover -s {top}" * hidden


def _with_pytest(groups: dict[str, Any]) -> str | None:
    """The name of the extra or dependency group that has pytest."""
    return next(
        (name for name, it in groups.items() if re.fullmatch(r"[\w.-]+", name) and PYTEST.search(str(it))), None
    )


def _names_in(group: Any) -> list[str]:
    return [shlex.quote(it) for it in group if isinstance(it, str)] if isinstance(group, list) else []


def _node(files: ProjectFiles) -> Proposal | None:
    if not (package := files.table("package.json")):
        return None
    by_lock = (tool for tool, (lock, _, _) in NODE_TOOLS.items() if files.has(lock))
    named, is_workspace = str(package.get("packageManager")).partition("@")[0], files.has("pnpm-workspace.yaml")
    tool = named if named in NODE_TOOLS else next(by_lock, "pnpm" if is_workspace else "npm")
    lock, locked, unlocked = NODE_TOOLS[tool]
    needs_packages = is_workspace or any(map(package.get, NODE_PACKAGES))
    setup = locked if lock in files.committed else unlocked if needs_packages else None
    if _has_test_script(package):
        return Proposal(tool, setup, f"{tool} test")
    members = (files.table(path) for path in files.committed if path.endswith("/package.json"))
    if (is_workspace or "workspaces" in package) and any(map(_has_test_script, members)):
        return Proposal(tool, setup, {"npm": "npm test --workspaces --if-present", "pnpm": "pnpm -r test"}.get(tool))
    return Proposal(tool, setup, None)


def _has_test_script(package: dict[str, Any]) -> bool:
    script = _table(package, "scripts").get("test")
    return isinstance(script, str) and bool(script.strip()) and "no test specified" not in script


def _cargo(files: ProjectFiles) -> Proposal | None:
    if not (manifest := files.table("Cargo.toml")):
        return None
    return Proposal("cargo", "cargo fetch", "cargo test" + " --workspace" * ("workspace" in manifest))


def _go(files: ProjectFiles) -> Proposal | None:
    return Proposal("go", "go mod download", "go test ./...") if files.has("go.mod") else None


def _make(files: ProjectFiles) -> Proposal | None:
    text = next(map(files.text, filter(files.has, MAKEFILES)), "")
    targets = " ".join(re.findall(r"(?m)^([\w .-]+)::?(?![:=])", text)).split()
    return next(
        (Proposal("make", None, f"make {name}") for name in ("test", "tests", "check") if name in targets), None
    )


def propose(files: ProjectFiles) -> Proposal | None:
    """A project in several languages gets the commands of each that has tests. Without any, make may know of some."""
    found = [it for detect in (_python, _node, _cargo, _go) if (it := detect(files))]
    chosen = [it for it in found if it.verify] or [*found, *filter(None, [_make(files)])]
    if not chosen:
        return None
    tools, setups, checks = zip(*chosen, strict=True)
    return Proposal(", ".join(tools), *(" && ".join(filter(None, it)) or None for it in (setups, checks)))


def installed_presets() -> list[str]:
    return [name for name, adapter in ADAPTERS.items() if shutil.which(adapter.program)]
