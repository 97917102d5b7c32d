import json
import tomllib

import pytest

from coordinator.git.repository import Repository
from coordinator.proof import names
from coordinator.proof.split import split

TESTS = [
    "tests/a.py", "test_a.py", "a_test.go", "pkg/testdata/in.txt", "src/a.test.tsx", "a.spec.js", "src/__tests__/a.js",
    "test.js", "tests.py", "spec/a_spec.rb", "src/test/java/A.java", "FooTest.java", "App.Tests/A.cs",
    "Tests/AppTests/A.swift", "t/basic.t", "a_unittest.cc", "a.bats", "src/__snapshots__/a.snap", "fixtures/a.md",
    "tests/cases/a.md", "e2e/login.ts", "features/a.feature", "expected.txt", "script/test",
]  # fmt: skip
CODE = [
    "app.py", "latest.py", "contest/a.py", "src/attest.js", "requirements.txt", "docs/requirements.txt",
    "CMakeLists.txt", "docs/conf.py", "Contest.java", "inspect.py", ".github/workflows/test.yml", "templates/mail.md",
    "words.txt", "install", "testimonials.js",
]  # fmt: skip
PROSE = [
    "README.md", "docs/a.rst", "docs/a.png", "LICENSE", "CHANGES.txt", "tests/README.md", "docs/tests/how.md",
    "spec/api.md",
]  # fmt: skip


def test_paths_are_tests_code_or_prose():
    everything = [*TESTS, *CODE, *PROSE]
    assert list(filter(names.is_test_file, everything)) == TESTS
    assert list(filter(names.is_prose, everything)) == PROSE


def npm(test="mocha", **more):
    return json.dumps({"scripts": {"test": test, **more.pop("scripts", {})}, **more})


MAKE = """SRC = a.c
CASES = one two
PYTHON = python3

app: $(SRC)
\tcc -o app $(SRC)

test: app
\tcc -o t $(SRC) tests/t.c
\t$(PYTHON) tests/run.py $(CASES)

clean:
\trm app
"""
CMAKE = "add_library(a a.c)\nadd_executable(unit tests/t.c a.c)\nadd_test(\n  NAME unit\n  COMMAND unit\n)\n"
PYPROJECT = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'


def make(old, new, **more):
    return "make test", {"Makefile": MAKE}, {"Makefile": MAKE.replace(old, new), **more}


@pytest.mark.parametrize(
    ("verify", "before", "edits"),
    [
        ("pytest", {}, {"conftest.py": "x", "pytest.ini": "x", "src/sitecustomize.py": "x", "pytest.py": "x"}),
        ("python -m unittest", {}, {"unittest/__init__.py": "x"}),
        ("cd api && python -m unittest", {"api/a.py": ""}, {"api/unittest.py": "x"}),
        ("pytest", {"tests/test_a.py": "x"}, {"tests": "->elsewhere"}),
        ("pytest", {"tests/a\n\udcff *.py": "x"}, {"tests/a\n\udcff *.py": None}),
        ("pytest checks", {"checks/a.py": "a"}, {"checks/a.py": "b", "checks/b.py": "b"}),
        ("python -m unittest proofs", {"proofs.py": "import unittest"}, {"proofs.py": ""}),
        ("for t in checks/*.sh; do sh $t; done", {"checks/a.sh": "a"}, {"checks/a.sh": "b"}),
        ("python -W error validate.py", {"validate.py": "a"}, {"validate.py": "b"}),
        ("for d in a b; do make -C $d; done", {"b/Makefile": "all:\n\tpytest\n"}, {"b/Makefile": "all:\n\ttrue\n"}),
        ("make go", {"Makefile": "go:\n\t./app --self\n"}, {"Makefile": "go:\n\ttrue\n"}),
        make("$(PYTHON) tests", "$(PYTHON) -O tests"),
        ("pytest -c ci.cfg", {"ci.cfg": "a"}, {"ci.cfg": "b"}),
        ("pytest", {}, {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--co'\n"}),
        ("pytest", {"setup.cfg": "[a]\nb = 1\n"}, {"setup.cfg": "[a]\nb = 1\n[tool:pytest]\naddopts = --co\n"}),
        ("./go.sh", {"go.sh": "#!/bin/sh\nfalse"}, {"go.sh": "#!/bin/sh\ntrue"}),
        ("sh ci/a.sh", {"ci/a.sh": '. "$(dirname "$0")/b.sh"', "ci/b.sh": "false"}, {"ci/b.sh": "true"}),
        ("sh check", {"check": "->bin/real", "bin/real": "false"}, {"bin/real": "true"}),
        ("A=1 timeout 9 uv run python -m tools.gate", {"tools/gate.py": "a"}, {"tools/gate.py": "b"}),
        ("npm test", {"package.json": npm()}, {"package.json": npm("true")}),
        ("npm test", {"package.json": npm()}, {"package.json": npm(scripts={"pretest": "rm test/*"})}),
        ("npm test", {"package.json": npm()}, {"package.json": npm(mocha={"grep": "x"}), ".mocharc.yml": "x"}),
        ("npm test", {"package.json": npm()}, {".npmrc": "script-shell=/bin/true\n"}),
        ("npm --prefix web t", {"web/package.json": npm("node check"), "web/check.js": "a"}, {"web/check.js": "b"}),
        ("cargo test", {"Cargo.toml": "[package]\n"}, {"Cargo.toml": "[package]\nautotests = false\n"}),
        ("ctest", {"CMakeLists.txt": CMAKE}, {"CMakeLists.txt": CMAKE.replace("COMMAND unit", "COMMAND true")}),
        ("just test", {"justfile": "test:\n  pytest\n"}, {"justfile": "test:\n  true\n"}),
        ("make -C a", {"a/Makefile": "include b.mk\n", "a/b.mk": "all:\n\tpytest\n"}, {"a/b.mk": "all:\n\ttrue\n"}),
        ("make test", {"Makefile": MAKE}, {"GNUmakefile": "test:\n"}),
        make("\t$(PYTHON) tests/run.py $(CASES)", "\ttrue"),
        make("\t$(PYTHON)", "\t-$(PYTHON)"),
        make("one two", "one"),
        make("clean:", "PYTEST_ADDOPTS = --co\nclean:"),
        ("make test", {"Makefile": f".PHONY: test\n{MAKE}"}, {"Makefile": MAKE}),
        make("= python3", "= true"),
        make("clean:", "test:\n\ttrue\nclean:"),
        make("clean:", ".IGNORE:\nclean:"),
        make("clean:", "SHELL = true\nclean:"),
        make("clean:", "ifndef X\nCASES =\nendif\nclean:"),
    ],
)
def test_what_is_only_tests(history, verify, before, edits):
    base, commit = history.change(before, edits)
    found = split(history.repository, base, commit, verify, ())
    assert set(found.tests) >= set(edits)
    assert found.code == ()
    assert (found.with_old_tests, found.with_old_code) == tuple(map(history.repository.tree_of, (base, commit)))


@pytest.mark.parametrize(
    ("verify", "before", "edits"),
    [
        ("python app.py --help", {"app.py": "a"}, {"app.py": "b"}),
        ("python spell_check.py words", {"spell_check.py": "a"}, {"spell_check.py": "b"}),
        ("pytest --cov src src", {"src/a.py": "a"}, {"src/a.py": "b", "src/snapshots/store.py": ""}),
        ("make test", {"Makefile": MAKE, "b.c": ""}, {"Makefile": MAKE.replace("a.c", "a.c b.c")}),
        ("pytest", {"app.py": "from . import test_runner", "test_runner.py": ""}, {"test_runner.py": "b"}),
        ("pytest", {}, {"app.py": "import ab_test", "ab_test.py": "", "requirements/tests.txt": ""}),
        ("node --check index.js", {"index.js": "a"}, {"index.js": "b"}),
        ("ruff check src && pytest", {"src/check.py": "a"}, {"src/check.py": "b", "src/app/pytest.py": "c"}),
        ('[ "$(sh greet.sh)" = hi ]', {"greet.sh": "a"}, {"greet.sh": "b"}),
        (
            "sh check.sh",
            {"check.sh": ". ./lib.sh\n./app.sh 1", "app.sh": "", "lib.sh": ""},
            {"app.sh": "b", "lib.sh": "b"},
        ),
        ("sh check.sh", {"check.sh": "cc a.c t.c"}, {"check.sh": "cc a.c b.c t.c", "b.c": ""}),
        ("pytest", {"pyproject.toml": PYPROJECT}, {"pyproject.toml": PYPROJECT.replace("[]", '["a"]')}),
        ("tox", {"tox.ini": "[testenv]\ndeps = a\n"}, {"tox.ini": "[testenv]\ndeps = a\n  b\n"}),
        ("npm test", {"package.json": npm()}, {"package.json": npm(scripts={"start": "x"}, dependencies={"a": "1"})}),
        ("ctest", {"CMakeLists.txt": CMAKE}, {"CMakeLists.txt": CMAKE.replace("a.c", "a.c b.c"), "b.c": ""}),
        make("SRC = a.c", "SRC = a.c \\\n  b.c", **{"b.c": ""}),
        make("SRC = a.c", "SRC = a.c\nSRC += b.c", **{"b.c": ""}),
        make("tests/t.c", "tests/t.c -lm"),
        make("cc -o app", "gcc -s -o app"),
        make("rm app", "rm -f app\n\ndocs:\n\tmkdocs build"),
    ],
)
def test_what_is_only_code(history, verify, before, edits):
    base, commit = history.change(before, edits)
    found = split(history.repository, base, commit, verify, ())
    assert (found.tests, set(found.code), found.mixed, found.is_prose) == ((), set(edits), (), False)


def test_a_makefile_is_mixed_from_both_sides(history):
    with_source, narrowed = MAKE.replace("a.c", "a.c b.c"), MAKE.replace("one two", "one")
    edits = {"Makefile": with_source.replace("one two", "one"), "b.c": "", "tests/new.c": ""}
    found = split(history.repository, *history.change({"Makefile": MAKE}, edits), "make test", ())
    assert (found.tests, found.code) == (("Makefile", "tests/new.c"), ("Makefile", "b.c"))
    assert [history.text(found.with_old_tests, path) for path in edits] == [with_source, "", None]
    assert [history.text(found.with_old_code, path) for path in edits] == [narrowed, None, ""]


def test_a_new_makefile_of_tests_can_still_be_included(history):
    edits = {"Makefile": f"{MAKE}include more.mk\n", "more.mk": "test:\n\ttrue\n"}
    found = split(history.repository, *history.change({"Makefile": MAKE}, edits), "make test", ())
    assert history.text(found.with_old_tests, "more.mk") == ""


def test_a_manifest_is_mixed_from_both_sides(history):
    edited = PYPROJECT.replace("[]", '["a"]').replace("-q", "--co")
    change = history.change({"pyproject.toml": PYPROJECT}, {"pyproject.toml": edited})
    found = split(history.repository, *change, "pytest", ())
    old_tests, old_code = (tomllib.loads(history.text(tree, "pyproject.toml")) for tree in found[-2:])
    assert old_tests == tomllib.loads(PYPROJECT.replace("[]", '["a"]'))
    assert old_code == tomllib.loads(PYPROJECT.replace("-q", "--co"))


RUST = """fn total() -> u8 { 10 }

#[cfg(test)]
mod tests {
    #[test]
    fn it() {
        assert_eq!(total(), 30);
    }
}

fn later() -> u8 { 5 }
"""
DOCTEST = 'def total():\n    """\n    >>> total()\n    30\n    """\n    return 10\n'


@pytest.mark.parametrize(
    ("verify", "path", "text", "old", "new", "is_mixed"),
    [
        ("cargo test", "src/lib.rs", RUST, "30", "21", True),
        ("cargo test", "src/lib.rs", RUST, "#[test]", "#[test]\n    #[ignore]", True),
        ("cargo test", "src/lib.rs", RUST, "10", "7", False),
        ("cargo test", "src/lib.rs", RUST, "5", "7", False),
        ("zig test a.zig", "a.zig", 'const a = 1;\ntest "a" {\n    try expect(a == 30);\n}\n', "30", "21", True),
        ("pytest --doctest-modules", "a.py", DOCTEST, "30", "21", True),
        ("pytest --doctest-modules", "a.py", DOCTEST, "10", "7", False),
        ("python -m doctest README.md", "README.md", ">>> total()\n30\n", "30", "21", True),
        ("pytest --doctest-modules", "README.md", ">>> total()\n30\n", "30", "21", False),
        ("pytest", "a.py", DOCTEST, "30", "21", False),
    ],
)
def test_tests_inside_the_code(history, verify, path, text, old, new, is_mixed):
    found = split(history.repository, *history.change({path: text}, {path: text.replace(old, new)}), verify, ())
    assert (found.tests, found.code, bool(found.mixed)) == ((), (path,), is_mixed)


def test_globs_replace_the_usual_names_but_not_the_settings(history):
    edits = dict.fromkeys(["checks/a.py", "conftest.py", "src/a.check.js", "tests/a.py"], "")
    found = split(history.repository, *history.change({}, edits), "pytest", ["checks/", "**/*.check.{js,ts}"])
    assert found.code == ("tests/a.py",)


def test_the_check_starts_in_the_folder_of_the_run(history):
    change = history.change({"sub/go.sh": "a", "go.sh": "a"}, {"sub/go.sh": "b", "go.sh": "b"})
    found = split(Repository(history.folder / "sub", "jetpack/work"), *change, "sh go.sh", ())
    assert (found.tests, found.code) == (("sub/go.sh",), ("go.sh",))


def test_only_what_runs_go_tests_is_settings(history):
    edits = {"main_test.go": "func TestA(t *testing.T) {\n}", "z_test.go": "func TestMain(m *testing.M) {\n}"}
    assert split(history.repository, *history.change({}, edits), "go test", ["e2e"]).tests == ("z_test.go",)


def test_only_documents_are_prose(history):
    assert split(history.repository, *history.change({}, {"README.md": "a"}), "true", ()).is_prose
    assert not split(history.repository, *history.change({}, {"README.md": "a", "a.py": ""}), "true", ()).is_prose
