"""Finds the part about tests in files that are also about the product: makefiles, manifests and build scripts."""

import configparser
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import tomlkit

from coordinator.proof import recipes
from coordinator.proof.edits import IsProduct, Piece, Sides, part_pieces, part_words
from coordinator.proof.recipes import Block, Kind

Data = dict[str, Any]
# The keys that are about tests, with a slash between a table and its key.
TEST_KEYS = {
    "package.json": r"scripts/(pre|post)?test|jest|mocha|ava|tap|c8|nyc|vitest|jasmine",
    "composer.json": r"scripts/[^/]*test[^/]*",
    "deno.json": r"test|tasks/[^/]*test[^/]*",
    "pyproject.toml": r"tool/(pytest|coverage|nose2?|tox/(?!.*/deps).*/commands)|project/entry-points/pytest11"
    r"|tool/(poe|pdm|taskipy|hatch|pixi|rye)/(.*/)?(tasks|scripts)/[^/]*(test|check)[^/]*",
    "Cargo.toml": r"test|(lib|bin)/(test|doctest|harness)|package/autotests|profile/test|workspace/default-members",
    "config.toml": r"target/[^/]*/runner|alias",
    "bunfig.toml": r"test",
    "setup.cfg": r"(tool:pytest|coverage:[^/]*|nosetests|tox:tox)/.*|testenv[^/]*/(?!deps|extras).*",
    "tox.ini": r"(pytest|coverage:[^/]*|tox)/.*|testenv[^/]*/(?!deps|extras).*",
}
BUILD_SCRIPT = re.compile(
    r"CMakeLists\.txt|meson\.build|(build|settings)\.gradle(\.kts)?|pom\.xml|build\.(sbt|zig|xml)|Rakefile|mix\.exs"
    r"|BUILD(\.bazel)?|Package\.swift|Taskfile\.ya?ml|Makefile\.am|vite\.config\.\w+|\.npmrc|\.yarnrc(\.yml)?"
)
ABOUT_TESTS = re.compile(
    r"(?<![a-zA-Z])(?:[gc]?tests?|testing|TESTS?|TESTING|rspec|RSpec)(?![a-z])|Tests?(?![a-z])|surefire|failsafe"
    r"|script-shell|node-options|ignore-scripts"
)
DEPENDENCY = re.compile(
    r"(?i)dependenc|\bdeps\b|\btest(Implementation|Compile|Runtime|Api)|target_link_libraries|find_package|%\s*\"?Test"
    r"|only: |^\s*(#|//|<!--|import\b)"
)
# These change how every recipe runs.
MAKE_SETTINGS = {"SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".IGNORE", ".ONESHELL", ".DEFAULT_GOAL", ".RECIPEPREFIX", "shell"}
PRODUCT_VARIABLE = re.compile(r"(LD)?LIBS|LDFLAGS|INCLUDES?|VERSION|PREFIX")
READ_BY_TEST_TOOLS = re.compile(r"PATH|PYTHON(PATH|OPTIMIZE|STARTUP)|NODE_OPTIONS|GOFLAGS|(PY|RUST_|C|G|VI)TEST_\w+")


class Format(NamedTuple):
    load: Callable[[str], Any]
    dump: Callable[[Data], str]


def _load_ini(text: str) -> Data:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(data: Data) -> str:
    parser = configparser.RawConfigParser()
    parser.read_dict(data)
    text = io.StringIO()
    parser.write(text)
    return text.getvalue()


FORMATS = {
    ".json": Format(
        lambda text: json.loads(text or "{}"), lambda data: json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    ),
    ".toml": Format(tomllib.loads, tomlkit.dumps),
    ".cfg": Format(_load_ini, _dump_ini),
    ".ini": Format(_load_ini, _dump_ini),
}


def is_manifest(path: str) -> bool:
    name = posixpath.basename(path)
    if name == "config.toml":
        return path.endswith(".cargo/config.toml")
    return name in TEST_KEYS or bool(BUILD_SCRIPT.fullmatch(name))


def part_manifest(
    path: str, old: str, new: str, scripts: Collection[str], is_product: IsProduct, with_settings: bool = True
) -> Sides:
    """`scripts` are those of a package.json that the check runs."""
    name = posixpath.basename(path)
    if name not in TEST_KEYS:
        return part_pieces(list(_statements(old)), list(_statements(new)), is_product)
    keys = [f"scripts/{re.escape(script)}" for script in scripts]
    if with_settings:
        keys.append(TEST_KEYS[name])
    load, dump = FORMATS[posixpath.splitext(name)[1]]
    try:
        before, after = (load(text.removeprefix("\ufeff")) for text in (old, new))
        mixed = _part_data(before, after, "", re.compile("|".join(keys)), is_product)
    except (ValueError, TypeError, RecursionError, configparser.Error):
        return Sides(old, new) if ABOUT_TESTS.search(old + new) and _loads(load, old) else Sides(new, old)
    if mixed[0] == after:
        return Sides(new, old)
    if mixed[0] == before:
        return Sides(old, new)
    return Sides(dump(mixed[0]), dump(mixed[1]))


def _loads(load: Callable[[str], Any], text: str) -> bool:
    try:
        return isinstance(load(text), dict)
    except (ValueError, RecursionError, configparser.Error):
        return False


def _part_data(
    old: Data, new: Data, above: str, test_keys: re.Pattern[str], is_product: IsProduct
) -> tuple[Data, Data]:
    """The data with the old tests, and with the old code."""
    sides: tuple[Data, Data] = ({}, {})
    for key in {**new, **old}:
        before, after = old.get(key), new.get(key)
        values: tuple[Any, Any] = (after, before)
        if test_keys.fullmatch(above + key):
            are_texts = isinstance(before, str) and isinstance(after, str)
            values = part_words(str(before), str(after), is_product) if are_texts else (before, after)
        elif before != after and all(isinstance(it, dict | None) for it in (before, after)):
            inner = _part_data(before or {}, after or {}, f"{above}{key}/", test_keys, is_product)
            is_bare = {} in (before, after)
            values = (
                inner[0] or ({} if is_bare and after is not None else None),
                inner[1] or (before if is_bare else None),
            )
        for side, value in zip(sides, values, strict=True):
            if value is not None:
                side[key] = value
    return sides


def _statements(text: str) -> Iterator[Piece]:
    """Of any build script. A line that mentions tests is about them, with all that is indented below it."""
    lines = text.splitlines(keepends=True)
    start = 0
    while start < len(lines):
        line = lines[start]
        end = _block_end(lines, start)
        is_dependency = DEPENDENCY.search(line)
        # Maven names a plugin on the line after the one that opens it.
        head = "".join(lines[start : start + 3]) if line.strip() == "<plugin>" else line
        if is_dependency or ABOUT_TESTS.search(head):
            yield Piece(" ".join(re.findall(r"\w+", head)[:2]), "".join(lines[start:end]), not is_dependency)
            start = end
        else:
            yield Piece(line, line, False)
            start += 1


def _block_end(lines: list[str], start: int) -> int:
    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    end = start + 1
    for number in range(start + 1, len(lines)):
        line = lines[number]
        if not line.strip():
            continue
        if depth(line) <= depth(lines[start]):
            closes = depth(line) == depth(lines[start]) and re.match(r"\s*([)}\]]|</|end(if|foreach)?\b)", line)
            return number + 1 if closes and end > start + 1 else end
        end = number + 1
    return end


def part_makefile(path: str, old: str, new: str, about_tests: Collection[str], is_product: IsProduct) -> Sides:
    is_just = "just" in posixpath.basename(path).lower()
    before, after = (recipes.blocks(text, is_just) for text in (old, new))
    # Unless `test` is phony, make takes a folder of that name to be up to date.
    if not (_phony(before) - _phony(after)).isdisjoint(about_tests):
        about_tests = {*about_tests, ".PHONY"}
    return part_pieces(_make_pieces(before, about_tests), _make_pieces(after, about_tests), is_product)


def _phony(blocks: list[Block]) -> set[str]:
    return {target for block in blocks if ".PHONY" in block.names for target in block.value.split()}


def _make_pieces(blocks: list[Block], about_tests: Collection[str]) -> list[Piece]:
    pieces: list[Piece] = []
    open_conditions: list[int] = []
    for block in blocks:
        is_test = any(name in about_tests or name in MAKE_SETTINGS for name in block.names)
        if block.kind is Kind.VARIABLE and PRODUCT_VARIABLE.fullmatch(block.names[0]):
            is_test = False
        if block.kind is Kind.VARIABLE and READ_BY_TEST_TOOLS.fullmatch(block.names[0]):
            is_test = True
        if block.kind is Kind.RULE and block.names[0] in ("%", ".DEFAULT"):
            is_test = True
        pieces.append(Piece(" ".join(block.names) or block.text, block.text, is_test and bool(about_tests)))
        if block.kind is Kind.CONDITION and block.value.startswith("if"):
            open_conditions.append(len(pieces) - 1)
        elif block.kind is Kind.CONDITION and block.value == "endif" and open_conditions:
            # A condition stays in one piece with what it holds.
            start = open_conditions.pop()
            held = pieces[start:]
            pieces[start:] = [Piece(held[0].key, "".join(it.text for it in held), any(it.is_test for it in held))]
    return pieces
