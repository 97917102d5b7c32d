"""A project's own files, as the proof and `init` read them. They are held in memory, and nothing in them is run.

An input is a file's name on its first line, and then its text. What follows a NUL is its text after a change.
"""

import json
import re
import tomllib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from benchmarks.fuzz.edits import edit_json, edit_lines
from benchmarks.fuzz.growth import require_linear
from coordinator.checkouts.environments.project_files import ProjectFiles
from coordinator.git.trees import TreeEntry
from coordinator.proof import inline, manifests, recipes, silencers
from coordinator.proof.files import Files
from coordinator.proof.reach import reach_of
from coordinator.sandbox.grants import Grants
from coordinator.setup.init import candidates, projects, selection
from coordinator.setup.init.first_settings import Choices, as_toml

MANIFESTS = {
    "Makefile": "include a.mk\nT = pytest\n.PHONY: test\nifdef A\nT += -q\nendif\ndefine B\na\nendef\n"
    "all: a.o\n\tcc -o $@ $^\ntest: all\n\t$(T) && sh check.sh\n\t$(MAKE) -C sub lint\nlint: ; ruff check",
    "justfile": "set shell := ['sh']\nt := 'pytest'\ntest a: lint\n  {{t}} {{a}}\nlint:\n  ruff check",
    "package.json": '{"name": "a", "workspaces": ["sub"], "scripts": {"pretest": "tsc", "test": "run-s t:*", '
    '"t:a": "jest", "lint": "eslint ."}, "jest": {"bail": 1}, "dependencies": {"a": "1"}, "packageManager": "pnpm@9", '
    '"husky": {"hooks": {"pre-commit": "lint-staged"}}, "lint-staged": {"*.js": ["eslint"]}}',
    "pyproject.toml": '[project]\nname = "a"\n[project.optional-dependencies]\ntest = ["pytest"]\n'
    '[dependency-groups]\ndev = ["ruff"]\n[tool.pytest.ini_options]\naddopts = "-q"\n[tool.ruff]\nfix = true\n'
    '[tool.uv.workspace]\nmembers = ["sub"]\n[tool.mypy]\nfiles = ["a"]\n[tool.tox.env.lint]\ncommands = [["ruff"]]',
    "Cargo.toml": '[package]\nname = "a"\n[workspace]\nmembers = ["sub"]\n[lib]\ntest = true\n[[test]]\nname = "a"',
    "tox.ini": "[tox]\nenvlist = lint\n[testenv:lint]\ndeps = ruff\ncommands = ruff check\n[flake8]\nselect = E",
    "CMakeLists.txt": "project(a)\nadd_library(a a.c)\nadd_test(\n  NAME a COMMAND a\n)\nfind_package(b)",
}
OTHERS = {
    "check.sh": '#!/bin/sh\ncd "$(dirname $0)"\nT=pytest\nfor a in b; do env A=1 $T "$a" | tee log; done\n'
    "make test > /dev/null 2>&1 || bash -c 'npm test'",
    ".github/workflows/ci.yml": "on:\n  push: {branches: [main]}\nenv: &e {A: b}\njobs:\n  lint:\n    env: *e\n"
    "    strategy: {matrix: {a: [b, c]}}\n    steps:\n    - run: cd sub && ruff check ${{ matrix.a }}\n"
    "    - name: Test\n      working-directory: sub\n      env: {B: '${{ secrets.B }}'}\n      run: |\n"
    "        make test\n        sh check.sh",
    ".gitlab-ci.yml": "test:\n  before_script: [cd sub]\n  script:\n  - pytest\n  - mypy\n  allow_failure: true",
    ".pre-commit-config.yaml": "repos:\n- repo: local\n  hooks:\n  - {id: ruff, entry: ruff check, stages: [commit]}",
    "lefthook.yml": "pre-commit:\n  commands:\n    a: {run: 'eslint {staged_files}', glob: '*.js'}",
    "a.py": '"""\n>>> a()\n1\n"""\nimport sys\n@b\ndef test_a():\n    sys.exit(0)\nif a:\n    os._exit(0)',
    "a.rs": '/// ```\n/// a();\n/// ```\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { b("}"); }\n}',
}
FILES = MANIFESTS | OTHERS
BESIDE = {
    "tests/test_a.py": "import pytest",
    "sub/package.json": '{"scripts": {"test": "jest"}}',
    "sub/Makefile": "lint:",
}
PIECES = [
    *"[]{}()\"'`$\\#:;=&|<>*%@-./ \t\r\x0b\x0c\x85é",
    *("$(T)", "$(", "{{", "../", "test", " && ", "cd ", "make -C $a ", "\\u0000", "\\e", "\\ud800", "null", "[" * 1500),
]
COMMANDS = "make test; just test; npm test; yarn t:a; sh check.sh"


def _parts(data):
    name, _, text = data.decode(errors="surrogateescape").partition("\n")
    old, has_changed, new = text.partition("\0")
    return name, old, new if has_changed else old


def _sides(name, old, new):
    if name in ("Makefile", "justfile"):
        return manifests.part_makefile(name, old, new, {"test", "T"}, lambda word, is_added: word.endswith(".o"))
    return manifests.part_manifest(name, old, new, {"t:a"}, lambda word, is_added: word.endswith(".c"))


def _read(name, text):
    texts = FILES | BESIDE | {name: text}
    blobs = SimpleNamespace(text=lambda entry: texts[entry.blob])
    reach = reach_of(Files(blobs, lambda: {path: TreeEntry("100644", path) for path in texts}), COMMANDS, "")
    assert reach.scripts <= texts.keys(), "a script is made up"
    inline.inline_tests(name, text), inline.doctests(name, text)
    list(silencers.silencers(name, text.split("\n"), lambda: True))
    list(silencers.replaced_assertions(text.split("\n"), lambda function: True))


def _without_variables(text):
    """One that is set many times and used many times makes a text that is as long as both multiplied."""
    return recipes.REFERENCE.sub("a", text)


def parting(data):
    name, old, new = _parts(data)
    if name not in FILES:
        return
    _read(name, new)
    assert "".join(it.text for it in recipes.blocks(new)).rstrip("\n") == new.rstrip("\n"), "a makefile loses text"
    if name in MANIFESTS:
        sides = _sides(name, old, new)
        if name.endswith((".json", ".toml")):
            _require_well_formed(json.loads if name.endswith(".json") else tomllib.loads, old, new, sides)
        elif name != "tox.ini":
            both, parted = (Counter(re.sub(r"\s", "", "".join(texts))) for texts in ((old, new), sides))
            assert both == parted, "parting a change loses text, or makes some up"
    require_linear(lambda text: _read(name, _without_variables(text)), new)


def _require_well_formed(load, old, new, sides):
    try:
        before, after = load(old), load(new)
    except (ValueError, RecursionError):
        return
    with_old_tests, _ = map(load, sides)
    with suppress(LookupError, TypeError):
        test = before["scripts"]["test"]
        if isinstance(test, str) and isinstance(after["scripts"], dict) and ".c" not in old + new:
            assert with_old_tests.get("scripts", {}).get("test") == test, "the old tests are run by the new command"


class InMemory(ProjectFiles):
    texts = {}  # noqa: RUF012 - by their whole paths, since each folder has an object of its own

    def has(self, name):
        return self.folder / name in self.texts

    def text(self, name):
        return self.texts.get(self.folder / name, "")


def _propose(name, text):
    texts = BESIDE | {it: OTHERS[it] for it in ("check.sh", "a.py")} | {"Makefile": FILES["Makefile"], name: text}
    InMemory.texts = {Path.cwd() / path: text for path, text in texts.items()}
    files = InMemory(Path.cwd(), tuple(texts), False, lambda warning: None)
    found = projects.find(files, "", ())
    possible = candidates.find(files, Path.cwd() / "no-hook", found)
    return possible, selection.start(files, [it.setup for it in found if it.setup], found, possible)


def proposing(data):
    name, _, text = _parts(data)
    if name not in FILES:
        return
    text = text.encode(errors="surrogateescape").decode(errors="replace")
    possible, chosen = _propose(name, text)
    for command in (it.at_root for it in possible if not it.objection):
        assert not re.search(r"\$\{\{ secrets\.\w+ \}\}", command), "it would try a command that needs a secret"
        assert not re.search("[\0\ud800-\udfff]", command), "it would try a command that cannot be started"
    written = tomllib.loads(as_toml(Choices(None, chosen.setup, chosen.verify), Grants()))["run"]
    assert (written.get("setup"), written.get("verify")) == (chosen.setup, chosen.verify), "it is written wrongly"
    require_linear(lambda text: _propose(name, _without_variables(text)), text)


def edit(text, rng):
    name, _, rest = text.partition("\n")
    versions = rest.split("\0")
    at = rng.randrange(len(versions))
    if name.endswith(".json") and rng.random() < 0.8:
        versions[at] = edit_json(versions[at], rng)
    elif rng.random() < 0.3:  # Another type of value, in TOML or YAML.
        values = list(re.finditer(r"(?<=[=:] ).+", versions[at]))
        start, end = rng.choice(values).span()
        versions[at] = versions[at][:start] + rng.choice(["1", '"a"', "[]", "{}", "[[1]]", "[{}]"]) + versions[at][end:]
    else:
        versions[at] = edit_lines(versions[at], rng, FILES[name].split("\n") if name in FILES else [""], PIECES)
    return f"{name}\n" + "\0".join(versions)


TARGETS = {
    "manifests": (parting, edit, lambda: [f"{name}\n{text}\0{text}" for name, text in FILES.items()]),
    "init": (proposing, edit, lambda: [f"{name}\n{text}" for name, text in FILES.items()]),
}
