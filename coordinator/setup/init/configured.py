"""The linters, formatters and type checkers that a project has settings for, and how to install and run them."""

import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatch
from typing import Any, NamedTuple

from coordinator.checkouts.environments import workspaces
from coordinator.checkouts.environments.detection import inside
from coordinator.checkouts.environments.project_files import ProjectFiles, table_at
from coordinator.setup.init import ci, tools
from coordinator.setup.init.calls import Call
from coordinator.setup.init.projects import Project


class Tool(NamedTuple):
    name: str
    command: str
    """In the mode that only checks."""
    files: tuple[str, ...] = ()
    """Patterns for its settings. These may also be a section that has its name, in a file that tools share."""


RUFF_FILES = ("ruff.toml", ".ruff.toml")
TOOLS = {
    "python": (
        Tool("ruff", "ruff check .", RUFF_FILES),
        Tool("flake8", "flake8", (".flake8",)),
        Tool("pylint", "pylint --recursive=y .", (".pylintrc", "pylintrc")),
        Tool("ruff format", "ruff format --check ."),
        Tool("black", "black --check ."),
        Tool("isort", "isort --check-only .", (".isort.cfg",)),
        Tool("mypy", "mypy", ("mypy.ini", ".mypy.ini")),
        Tool("pyright", "pyright", ("pyrightconfig.json",)),
        Tool("ty check", "ty check", ("ty.toml",)),
        Tool("lint-imports", "lint-imports", (".importlinter",)),
    ),
    "node": (
        Tool("eslint", "eslint .", ("eslint.config.*", ".eslintrc*")),
        Tool("oxlint", "oxlint", (".oxlintrc.json",)),
        Tool("biome", "biome check .", ("biome.json*",)),
        Tool("prettier", "prettier --check .", (".prettierrc*", "prettier.config.*")),
        Tool("tsc", "tsc --noEmit", ("tsconfig.json",)),
    ),
    "go": (
        Tool("go vet", "go vet ./...", ("go.mod",)),
        Tool("gofmt", 'test -z "$(gofmt -l . | grep -v ^vendor/ | tee /dev/stderr)"', ("go.mod",)),
        Tool("golangci-lint", "golangci-lint run", (".golangci.*",)),
        Tool("staticcheck", "staticcheck ./...", ("staticcheck.conf",)),
    ),
    "cargo": (
        Tool("cargo fmt", "cargo fmt --all --check", ("rustfmt.toml", ".rustfmt.toml")),
        Tool("cargo clippy", "cargo clippy --workspace --all-targets -- -D warnings", ("clippy.toml", ".clippy.toml")),
    ),
}
SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini")
SECTIONS = {"ruff format": r"ruff\.format", "ty check": "ty", "lint-imports": "importlinter"}
PACKAGES = {"lint-imports": "import-linter", "tsc": "typescript", "biome": "@biomejs/biome"}
PYTHON_PACKAGES = {PACKAGES.get(it.name, it.name.split()[0]) for it in TOOLS["python"]} | {"pre-commit", "prek", "tox"}
REQUIREMENTS = re.compile(r"[\w-]*requirements([\w-]*|/[\w-]+)\.txt")


def commands(files: ProjectFiles, project: Project, used: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each command, with the evidence for it. `used` are the tools that the project's scripts and hooks run."""
    own = files.inside(project.folder)
    is_member = workspaces.root_of(files, project.language, project.folder) != project.folder
    for tool in TOOLS.get(project.language, ()):
        # The others look into every folder from the root. And where there is CI, it says which members are checked.
        if is_member and (tool.name not in ("tsc", "mypy") or ci.files_of(files)):
            continue
        source = _settings(own, tool) or _declaration(own, project, tool)
        if not (source or is_member):
            source = _mention(files, own, tool, used)
        if source:
            yield _run_by(own, project, _adapted(own, tool)), source


def _settings(own: ProjectFiles, tool: Tool) -> str | None:
    for path in own.committed:
        if "/" not in path and any(fnmatch(path, pattern) for pattern in tool.files):
            return path
    section = re.compile(rf"(?m)^\[(tool[.:])?{SECTIONS.get(tool.name, tool.name)}[\].]")
    if tool.name == "ruff format" and "[format]" in "".join(map(own.text, RUFF_FILES)):
        return "ruff's settings"
    return next((name for name in SHARED_FILES if section.search(own.text(name))), None)


def _declaration(own: ProjectFiles, project: Project, tool: Tool) -> str | None:
    """Only tools that need no settings count, and not ruff's formatter, since many use only its linter."""
    if project.language == "node":
        package = own.table("package.json")
        keys = {"eslint": ["eslintConfig"], "prettier": ["prettier"]}.get(tool.name, [])
        is_declared = any(key in package or key in table_at(package, "devDependencies") for key in keys)
        return "package.json" if is_declared else None
    if tool.name not in ("ruff", "flake8", "black", "mypy", "pyright"):
        return None
    if _group_with(own, tool.name) or _requirements_with(own, tool.name):
        return "the project's dependencies"
    return None


def _mention(files: ProjectFiles, own: ProjectFiles, tool: Tool, used: Collection[str]) -> str | None:
    """A tool may be run in a way that is left out, such as by an action or by a hook that rewrites files."""
    if tool.name in used and tool.name != "tsc":
        return "the project's scripts"
    pipelines = ci.files_of(files)
    action = re.compile(rf"uses: *\S*\b{tool.name.split()[-1].removesuffix('-lint')}\b")
    if tool.name not in ("ruff format", "ty check"):
        for path in pipelines:
            if action.search(files.text(path)):
                return path
    # Where no CI says otherwise, a project is taken to follow its language's custom.
    if not pipelines and tool.name.startswith("cargo"):
        return "Cargo.toml"
    has_ruff = tool.name == "ruff format" and _settings(own, TOOLS["python"][0])
    if not pipelines and has_ruff and "black" not in own.text("pyproject.toml"):
        return "ruff's settings"
    return None


def _adapted(own: ProjectFiles, tool: Tool) -> str:
    if tool.name == "ruff" and ruff_fixes(own):
        return "ruff check --no-fix ."
    if tool.name == "mypy":
        settings = "\n".join(map(own.text, (*tool.files, "setup.cfg")))
        in_project = table_at(own.table("pyproject.toml"), "tool", "mypy").keys() & {"files", "packages", "modules"}
        if not (in_project or re.search(r"(?m)^files *=", settings)):
            return "mypy src" if (own.folder / "src").is_dir() else "mypy ."
    if tool.name == "tsc" and '"references"' in own.text("tsconfig.json"):
        return "tsc --build"  # Without that option it would not look into the projects that are referred to.
    return tool.command


def ruff_fixes(own: ProjectFiles) -> bool:
    settings = [table_at(own.table("pyproject.toml"), "tool", "ruff"), *map(own.table, RUFF_FILES)]
    return any(table.get("fix") for table in settings)


def _run_by(own: ProjectFiles, project: Project, command: str) -> str:
    if project.language == "node":  # Unlike npx, none of these downloads a package that is missing.
        return f"npm exec -c '{command}'" if project.tool in ("npm", "bun") else f"{project.tool} exec {command}"
    if project.tool == "poetry":
        return f"poetry run {command}"
    if project.tool == "uv":
        group = _group_with(own, _package(command))
        option = f" --{group.kind} {shlex.quote(group.name)}" if group and group[:2] != ("group", "dev") else ""
        return f"uv run{option} {command}"
    return command


def python_command(files: ProjectFiles, projects: list[Project], command: str) -> str:
    """For a tool that is run at the root, in the project's environment if that has it."""
    for project in projects:
        if (project.folder, project.language) == ("", "python") and _package(command) in files.text("pyproject.toml"):
            return _run_by(files, project, command)
    return command


def _package(command: str) -> str:
    program = command.split()[0]
    return PACKAGES.get(program, program)


class Group(NamedTuple):
    kind: str
    name: str
    packages: list[str]


def _group_with(own: ProjectFiles, package: str) -> Group | None:
    project = own.table("pyproject.toml")
    tables = {
        "group": table_at(project, "dependency-groups"),
        "extra": table_at(project, "project", "optional-dependencies"),
    }
    for kind, table in tables.items():
        for name, listed in table.items():
            if any(_is_requirement(it, package) for it in ci.listed(listed)):
                return Group(kind, name, [it for it in ci.listed(listed) if isinstance(it, str)])
    return None


def _requirements_with(own: ProjectFiles, package: str) -> str | None:
    for path in filter(REQUIREMENTS.fullmatch, own.committed):
        if any(_is_requirement(line, package) for line in own.text(path).splitlines()):
            return path
    return None


def _is_requirement(text: Any, package: str) -> bool:
    return isinstance(text, str) and bool(re.match(rf"(?i){re.escape(package)}(?![\w.-])", text))


def installs(files: ProjectFiles, projects: list[Project], calls: Sequence[Call]) -> Iterator[str]:
    """What the setup must gain for these calls, as commands at the root."""
    packages = sorted(PYTHON_PACKAGES.intersection(map(_package, filter(None, map(tools.name_of, calls)))))
    for project in projects:
        if not any(call.folder == project.folder for call in calls):
            continue
        root = workspaces.root_of(files, project.language, project.folder)
        outer = next((it for it in projects if (it.folder, it.language) == (root, project.language)), project)
        if outer.setup and not outer.is_needed and _uses(calls, outer.language):
            yield inside(root, outer.setup)
        # uv and Poetry install a tool as they run it, and beside an editable install the user has their own.
        if project.tool == "Python" or (project.tool == "pip" and project.setup):
            for wanted in filter(None, (_pip_arguments(files, project, package) for package in packages)):
                yield inside(project.folder, f"python -m pip install {wanted}")


def _uses(calls: Sequence[Call], language: str) -> bool:
    programs = {"node": r"npm|npx|pnpm|yarn|bun|lint-staged|eslint|prettier", "cargo": "cargo", "go": "go"}
    pattern = programs.get(language, "|".join(["python3?", "uv", "poetry", *PYTHON_PACKAGES]))
    return any(re.search(rf"\b({pattern})\b", call.line) for call in calls)


def _pip_arguments(files: ProjectFiles, project: Project, package: str) -> str | None:
    own = files.inside(project.folder)
    wanted = None
    if group := _group_with(own, package):
        # The whole group, since a type checker needs the stubs that are listed with it.
        wanted = f"-e {shlex.quote(f'.[{group.name}]')}" if group.kind == "extra" else shlex.join(group.packages)
    elif path := _requirements_with(own, package):
        wanted = f"-r {path}"
    elif not shutil.which(package):
        pipelines = "\n".join(map(files.text, ci.files_of(files)))
        found = re.search(rf"""pip3? install .*?[ "']?\b({package}(==[\w.]+)?)(?![\w.-])""", pipelines)
        wanted = found[1] if found else None
    return None if wanted and wanted in (project.setup or "") else wanted
