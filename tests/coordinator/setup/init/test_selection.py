"""What `init` makes of a project's files, before anything is run."""

import json

import pytest

from coordinator.checkouts.environments.detection import inside
from coordinator.checkouts.environments.project_files import ProjectFiles
from coordinator.setup.init import calls, candidates, hazards, projects, selection

PYTHON = {"pyproject.toml": "[project]\ndependencies = ['pytest']\n", "tests/test_a.py": "def test_a(): ..."}
MAKE = {"Makefile": "test:\n\tsh tests/a.sh\n"}
PYTEST = "python -m pytest"


def package(more=(), **scripts):
    return json.dumps({"scripts": {name.replace("_", ":"): text for name, text in scripts.items()}, **dict(more)})


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def workflow(*steps, on="pull_request", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {".github/workflows/ci.yml": json.dumps({"on": on, "jobs": {"all": {"steps": steps, **job}}})}


def python_with(settings):
    return PYTHON | {"pyproject.toml": PYTHON["pyproject.toml"] + settings}


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def written(tmp_path, warnings):
    def write(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        return ProjectFiles(tmp_path, [name for name in texts if ".git/" not in name], False, warnings.append)

    return write


@pytest.fixture
def survey(written, tmp_path):
    def read(texts):
        files = written(texts)
        found = projects.find(files, "", ())
        setups = [inside(it.folder, it.setup) for it in found if it.setup and it.is_needed]
        return selection.start(files, setups, found, candidates.find(files, tmp_path / ".git/hooks/pre-commit", found))

    return read


@pytest.mark.parametrize(
    ("files", "tests"),
    [
        (under("api", MAKE) | under("web", MAKE), "(cd ./api && make test) && (cd ./web && make test)"),
        (under("api", MAKE) | {"Makefile": "test:\n\t$(MAKE) -C api test"}, "make test"),
        (under("api", MAKE) | {"Makefile": "ALL = api\ntest:\n\tfor d in $(ALL); do make -C $$d; done"}, "make test"),
        (under("api", MAKE) | MAKE, "make test && (cd ./api && make test)"),
        (under("examples/a", MAKE) | under("vendor/b", MAKE) | under("tests/c", MAKE) | MAKE, "make test"),
        (under("api", PYTHON), f"(cd ./api && {PYTEST})"),
        ({"api/tests/test_a.py": "def test_a(): ..."}, f"(cd ./api && {PYTEST})"),
        (under("api", PYTHON) | PYTHON, f"{PYTEST} --ignore=api && (cd ./api && {PYTEST})"),
        (PYTHON | {"a/__init__.py": "", "a/setup.py": "", "a/tests/test_b.py": ""}, PYTEST),
        (python_with("[tool.uv.workspace]\nmembers = ['libs/*']") | under("libs/a", PYTHON), f"uv run {PYTEST}"),
        ({"go.mod": "", "tool/go.mod": ""}, "go test ./... && (cd ./tool && go test ./...)"),
        ({"Cargo.toml": "[workspace]\nmembers = ['a']", "a/Cargo.toml": "[package]"}, "cargo test --workspace"),
        (
            {"package.json": package({"workspaces": ["a"]}), "a/package.json": package(test="x")},
            "npm test --workspaces --if-present",
        ),
        (
            {"package.json": package({"workspaces": ["a"]}), "yarn.lock": "", "a/package.json": package(test="x")},
            "(cd ./a && yarn run test)",
        ),
        (
            {"package.json": package({"workspaces": ["a"]}, test="jest"), "a/package.json": package(test="x")},
            "npm test",
        ),
        ({"package.json": package(test="eslint --fix . && jest && codecov")}, "npm exec -c jest"),
        ({"Makefile": "test: out deploy\n\t./out\nout:\n\tcc push.c\ndeploy:\n\ttrue"}, "make out && ./out"),
        ({"Makefile": "test:\n\tdocker compose up -d; sh tests/a.sh $$API_KEY"}, "make test"),
        (workflow("bundle install", "bundle exec rspec"), "bundle exec rspec"),
        (workflow("./run_tests.sh") | {"run_tests.sh": "./a --selftest"}, "./run_tests.sh"),
        (workflow("./test.sh") | {"test.sh": "./a --selftest; git push"}, None),
    ],
)
def test_every_projects_tests_run_once(survey, files, tests):
    assert survey(files).only_tests == tests


@pytest.mark.parametrize(
    ("files", "tried"),
    [
        (python_with("[tool.ruff]\nfix = true"), ["ruff check --no-fix .", "ruff format --check ."]),
        (python_with("[tool.ruff]") | workflow("pytest -q"), ["ruff check ."]),
        (python_with("[tool.mypy]\nfiles = 'a'\n[tool.black]"), ["black --check .", "mypy"]),
        (python_with("[dependency-groups]\ntyping = ['mypy']") | {"uv.lock": ""}, ["uv run --group typing mypy ."]),
        (PYTHON | {".pre-commit-config.yaml": "repos: []"}, ["pre-commit run --all-files"]),
        (
            {"package.json": package(test="x", lint="node --check a.js", lint_fix="y", dev="z", check="tsc --watch")},
            ["npm run lint"],
        ),
        ({"package.json": package(test="x", format="prettier -w .")}, ["npm exec -c 'prettier --check .'"]),
        ({"package.json": package(test="x && npm run lint", lint="eslint .")}, []),
        ({"package.json": package(test="x"), "pnpm-lock.yaml": "", "tsconfig.json": ""}, ["pnpm exec tsc --noEmit"]),
        ({"Cargo.toml": "[package]"} | workflow("cargo test --all", "cargo +beta clippy"), ["cargo +beta clippy"]),
        ({"justfile": "test:\n  a\nlint: types\n  b\nfmt:\n  c"}, ["just lint"]),
        (MAKE | workflow("pip install x && cd sub && flake8 # all\necho ok"), ["(cd ./sub && flake8)"]),
        (MAKE | workflow({"run": "mypy a", "working-directory": "b", "env": {"C": "d"}}), ["(cd ./b && C=d mypy a)"]),
        (MAKE | workflow("tox -e ${{ matrix.a }}", strategy={"matrix": {"a": ["typing"]}}), ["tox -e typing"]),
        (MAKE | workflow("gofmt -l ."), ['test -z "$(gofmt -l .)"']),
        (MAKE | workflow("mypy a; mypy b"), ["bash -ec 'mypy a; mypy b'"]),
        (MAKE | workflow({"name": "Lint", "run": "! grep -r TODO ."}, "./serve"), ["! grep -r TODO ."]),
        (MAKE | workflow("cargo deny check", {"name": "Style", "run": "typos"}), ["cargo deny check", "typos"]),
        (MAKE | workflow("rustup component add clippy", "gem install lint", {"name": "Check", "run": "ls x"}), []),
        (MAKE | workflow("mypy .", on={"push": {"tags": ["v*"]}}), []),
        (MAKE | workflow("mypy .", environment="production"), []),
        (MAKE | {".gitlab-ci.yml": "a: &a {script: [mypy .]}\nb: *a\nc: {script: flake8, when: manual}"}, ["mypy ."]),
        (MAKE | {".githooks/pre-commit": "#!/bin/sh\nflake8"}, ["./.githooks/pre-commit"]),
        (MAKE | {".husky/pre-commit": "make test"}, []),
    ],
)
def test_the_other_checks_follow_from_settings_scripts_and_ci(survey, files, tried):
    found = survey(files)
    # A tool that a command before it runs is tried by itself only if that command fails.
    commands = [it for it in found.untried if not it.is_fallback]
    done = found.done().union(*(it.work for it in commands))
    commands += [it for it in found.untried if it.is_fallback and not selection._has_tool(it, done)]
    assert [it.at_root for it in commands] == tried


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (workflow({"run": "make lint", "env": {"A": "${{ secrets.A }}"}}), "CI gives it a secret"),
        (workflow({"run": "make lint", "continue-on-error": True}), "CI lets it fail"),
        (workflow("make lint || true"), "CI lets it fail"),
    ],
)
def test_what_ci_says_against_a_command_holds_for_its_recipe_too(survey, files, why):
    found = survey(files | {"Makefile": "test:\n\ta\nlint:\n\tb"})
    assert (found.untried, [it.why for it in found.left_out]) == ([], [why])


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({".husky/pre-commit": "npx lint-staged", ".lintstagedrc": '{"*.js": "node check.js"}'}, None),
        ({".husky/pre-commit": "npx lint-staged", ".lintstagedrc": '{"*.js": ["x --fix"]}'}, "it rewrites files"),
        ({"lefthook.yml": "pre-commit: {commands: {a: {run: 'flake8 {staged_files}'}}}"}, None),
        ({"lefthook.yml": "pre-commit: {jobs: [{run: x, stage_fixed: true}]}"}, "it rewrites files"),
        ({"package.json": package({"simple-git-hooks": {"pre-commit": "x"}})}, None),
        ({".git/hooks/pre-commit": "#!/usr/bin/perl\n1"}, "it is not committed"),
        ({".git/hooks/pre-commit": "#!/bin/sh\ncurl x"}, "it reaches outside the checkout"),
    ],
)
def test_a_hook_gets_every_file_staged_or_is_named(survey, files, why):
    found = survey(MAKE | files)
    assert [it.why.partition(",")[0] for it in found.left_out] == ([why] if why else [])
    assert ["git add -A" in it.command for it in found.untried if it.is_hook] == ([] if why else [True])


@pytest.mark.parametrize(
    ("command", "hazard"),
    [
        ("ruff check deploy && cargo test --release && cmake --build . --config Release", None),
        ("uv run --group lint python -m black --check . # git push", None),
        ('echo "before a release"; for key in a; do cat $key; done', None),
        ("npm run ci", "deploy"),
        ("make all", "deploy"),
        ("npx semantic-release", "deploy"),
        ("python tools/a.py", "deploy"),
        ("sh -c 'cd tools && ./b'", "secret NPM_TOKEN"),
        ("make secret", "secret API_KEY"),
        ("find . -name '*.go' -exec gofmt -w {} +", "rewrites"),
        ("poetry run ruff format .", "rewrites"),
        ("pnpm jest -u", "rewrites"),
        ("unchanged go mod tidy", "rewrites"),
        ("make format", "rewrites"),
        ("nox -s format", "rewrites"),
        ("mvn test deploy", "deploy"),
    ],
)
def test_what_a_command_leads_to_decides_whether_it_is_harmless(written, command, hazard):
    files = written(
        {
            "package.json": package(ci="run-s 'b:*'", b_a="tsc", postci="make up"),
            "Makefile": "include a.mk\nall: all up\nsecret:\n\tx $(API_KEY)\nformat:\n\tx",
            "a.mk": "TOOL = twine\nup:\n\t@$(TOOL) \\\n upload",
            "tools/a.py": "run(['git', 'push'])",
            "tools/b": 'x "$NPM_TOKEN"',
        }
    )
    found = hazards.of(files, calls.follow(files, command))
    assert hazard in found if hazard else found is None


def test_a_tool_is_installed_as_the_project_declares_it(survey):
    found = survey(python_with("optional-dependencies = {lint = ['mypy==1', 'types-a']}"))
    assert [it.installs for it in found.untried] == [("python -m pip install -e '.[lint]'",)]


@pytest.mark.parametrize("text", ["", "[", "a: [1]", "on: push\njobs: {a: 1, b: {steps: [2, {run: [3]}]}}", "\0"])
def test_odd_files_do_not_cost_the_tests(survey, text):
    names = ".github/workflows/a.yml", ".travis.yml", "lefthook.yml", ".pre-commit-config.yaml", "tox.ini", "justfile"
    assert survey(MAKE | dict.fromkeys(names, text)).only_tests == "make test"
