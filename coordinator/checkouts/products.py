"""Tells build products from other ignored files, and which changes to the sources a build might overlook.

A build tool is trusted to notice an added file and an edited source, and nothing else.
"""

import posixpath
import re
import stat
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum, auto
from fnmatch import translate

from coordinator.checkouts.environments import detection, ignored
from coordinator.checkouts.screen import SECRET_NAMES
from coordinator.git.trees import ABSENT, FileChange

TOOLS_FOLDERS = re.compile(
    r"\.(deps|libs)|dist-newstyle|CMakeFiles|\.?zig-(cache|out)"
    r"|\.(gradle|next|nuxt|svelte-kit|turbo|angular|parcel-cache|dart_tool|stack-work|ccache|mypy_cache|ruff_cache)"
)
FOLDERS = re.compile(rf"(cmake-)?build[-_].*|[._]?build|bin|objs?|dist|target|out|{TOOLS_FOLDERS.pattern}")
# By these, cargo, CMake, Ninja, Maven, .NET, SwiftPM, Mix and Dune mark a folder whose files they keep track of.
TOOLS_MARKS = frozenset(
    "CACHEDIR.TAG CMakeCache.txt build.ninja maven-status project.assets.json workspace-state.json .mix .db".split()  # noqa: SIM905
)
OBJECTS = frozenset({"o", "obj", "lo", "class", "beam", "elc", "hi"})
"""Each is compiled from one source, and is named after it."""
OTHER_PRODUCTS = frozenset({"a", "so", "dylib", "la", "d", "gch", "pch", "mod", "gcno", "tsbuildinfo"})
SECRET = re.compile("|".join(map(translate, SECRET_NAMES)))

C_SOURCES = frozenset({"c", "cc", "cpp", "cxx", "m", "mm", "cu", "s", "S"})
HEADERS = frozenset({"h", "hh", "hpp", "hxx", "cuh", "inc", "inl", "ipp", "tpp", "def"})
SOURCES = frozenset(
    "py pyi js mjs cjs jsx ts mts cts tsx vue svelte css scss rs go cs java kt scala swift zig rb php pl pm lua ex exs "  # noqa: SIM905
    "hs ml dart".split()
)
SCRIPTS = frozenset({"py", "js", "mjs", "cjs", "ts", "rb", "pl", "lua"})
"""A build may run such a source to make others."""
PROSE = frozenset({"md", "rst", "adoc"})
BUILT = frozenset({"jar", "wasm", "dll", "pdb", "exe", "node", "map", "html"})
BUILT |= OBJECTS | OTHER_PRODUCTS | SOURCES | C_SOURCES | HEADERS
BUILD_FILES = (
    *("[Mm]akefile*", "GNUmakefile", "*.mk", "*.mak", "*.make", "CMake*", "*.cmake", "*.ninja", "meson*", "configure*"),
    *("[Jj]ustfile", "Rakefile", "SCons*", "build.*", "setup.py", "package.json", "tsconfig*", "*.config.*", "pom.xml"),
    *("*.gradle", "*.gradle.kts", "*.*proj", "*.sbt", "mix.exs", "Package.swift", "BUILD*", "*.bzl"),
)
BUILD_FILE = re.compile("|".join(map(translate, BUILD_FILES)))
OTHER_MANIFESTS = re.compile(
    r"(Gemfile|Podfile|Pipfile|composer|bower|environment|constraints)(\.\w+)?|tox\.ini|\.(npmrc|yarnrc.*|nvmrc)"
    r"|\.(python|ruby|node|tool)-versions?|.*\.(patch|prisma|tgz)"
)


class Risk(Enum):
    NONE = auto()
    IF_INCLUDED = auto()
    """Only if another C file includes it."""
    IF_RUN = auto()
    """Only if a build file names it."""
    STALE = auto()


def stem(path: str) -> str:
    """`a/main.c`, `b/main.o` and `c/main.c.o` have the same."""
    name = posixpath.basename(path)
    return name.partition(".")[0] or name


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1][1:]


def is_in_build_folder(path: str) -> bool:
    return any(map(FOLDERS.fullmatch, path.split("/")[:-1]))


def is_secret(path: str) -> bool:
    return bool(SECRET.match(posixpath.basename(path)))


def is_product(path: str, stems_beside: Collection[str]) -> bool:
    """For an ignored file. `stems_beside` are those of the tracked sources that it may be named after."""
    if is_secret(path) or ignored.is_dependency(path) or "/site-packages/" in path:
        return False
    if is_in_build_folder(path) or suffix(path) in OBJECTS or suffix(path) in OTHER_PRODUCTS:
        return True
    return stem(path) in stems_beside


def is_stamp(path: str, mode: int, names_in: Callable[[str], Collection[str]]) -> bool:
    """Whether a product may only record that something was done, as a stamp, a log or a test's database does.

    `names_in` lists a folder.
    """
    if suffix(path) in BUILT or mode & stat.S_IXUSR:
        return False
    return not any(
        TOOLS_FOLDERS.fullmatch(posixpath.basename(folder[:-1])) or not TOOLS_MARKS.isdisjoint(names_in(folder))
        for folder in ignored.folders_around(path)
    )


def is_source(path: str) -> bool:
    return suffix(path) in SOURCES or suffix(path) in C_SOURCES


def steers_build(path: str) -> bool:
    """Even a new one may change what the other sources compile to."""
    return suffix(path) in HEADERS or bool(BUILD_FILE.match(posixpath.basename(path)))


def risk(change: FileChange, built_stems: Collection[str], commands: Sequence[str]) -> Risk:
    """Whether products that were built before this change could be taken for current after it."""
    path = change.path
    if steers_build(path):
        return Risk.STALE
    if change.old.mode == ABSENT:
        return Risk.NONE
    if not (change.old.is_file and change.new.is_file):  # It is deleted, or a link.
        return Risk.STALE
    if _is_named(path, commands):
        return Risk.STALE
    if suffix(path) in C_SOURCES:
        return Risk.IF_INCLUDED if stem(path) in built_stems else Risk.STALE
    if suffix(path) in SCRIPTS:
        return Risk.IF_RUN
    return Risk.NONE if suffix(path) in SOURCES or suffix(path) in PROSE else Risk.STALE


def outdate_packages(paths: Iterable[str], setup: str) -> bool:
    """Many an installer leaves a package that is no longer asked for."""
    return any(
        detection.is_manifest(path) or OTHER_MANIFESTS.fullmatch(posixpath.basename(path)) or _is_named(path, [setup])
        for path in paths
    )


def _is_named(path: str, commands: Sequence[str]) -> bool:
    name = posixpath.basename(path)
    return any(name in re.findall(r"[\w.+-]+", command) for command in commands if name in command)
