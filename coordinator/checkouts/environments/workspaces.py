"""Tells which folders hold projects of a repository's own, and which of those are members of a workspace."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

from coordinator.checkouts.environments import ignored
from coordinator.checkouts.environments.project_files import ProjectFiles, table_at

# A manifest under such a folder belongs to a sample, a fixture, a tool, or somebody else's code.
ASIDE = re.compile(
    r"(?i)[._].*|docs?|(examples?|samples?|demos?|templates?|fixtures?|tests?|specs?)|test[-_]?(data|cases|projects)"
    r"|.*[-_](fixtures|examples)|e2e|bench(es|marks?)?|fuzz|third[-_]?party|vendored|externals?|deps|.*\{\{.*"
)


def is_aside(files: ProjectFiles, folder: str) -> bool:
    """In a Python package, `setup.py` is a module like any other."""
    if folder and files.has(f"{folder}/__init__.py") and not files.has(f"{folder}/pyproject.toml"):
        return True
    return ignored.is_dependency(folder) or any(map(ASIDE.fullmatch, PurePath(folder).parts))


def root_of(files: ProjectFiles, language: str, folder: str) -> str:
    """The root of the workspace that the folder is a member of, or else the folder itself."""
    for above in PurePath(folder).parents:
        root = "/".join(above.parts)
        members, excluded = _members(files.inside(root), language)
        path = str(PurePath(folder).relative_to(above))
        if _matches(path, members) and not _matches(path, excluded):
            return root
    return folder


def _members(files: ProjectFiles, language: str) -> tuple[Any, Any]:
    """The patterns that a workspace includes, and those that it excludes."""
    if language == "node":
        listed = files.table("package.json").get("workspaces")
        listed = listed.get("packages") if isinstance(listed, dict) else listed
        of_pnpm = re.findall(r"""(?m)^\s*- *["']?([^"'#\s]+)""", files.text("pnpm-workspace.yaml"))
        patterns = [*_strings(listed), *of_pnpm]
        return patterns, [it[1:] for it in patterns if it.startswith("!")]
    workspace = {}
    if language == "cargo":
        workspace = table_at(files.table("Cargo.toml"), "workspace")
    elif language == "python":
        workspace = table_at(files.table("pyproject.toml"), "tool", "uv", "workspace")
    return workspace.get("members"), workspace.get("exclude")


def _strings(value: Any) -> list[str]:
    return [it for it in value if isinstance(it, str)] if isinstance(value, list) else []


def _matches(path: str, patterns: Any) -> bool:
    return any(fnmatchcase(path, str(PurePath(pattern))) for pattern in _strings(patterns))
