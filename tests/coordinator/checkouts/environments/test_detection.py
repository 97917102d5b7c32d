import pytest

from coordinator.checkouts.environments.detection import proposals, setup_for
from coordinator.checkouts.environments.project_files import ProjectFiles

PACKAGE = "[project]\nname = 'a'\n[build-system]\n"
EXTRA = PACKAGE + "[project.optional-dependencies]\ndocs = ['sphinx']\ntest = ['pytest']\n"
GROUP = PACKAGE + "[dependency-groups]\ndev = ['pytest>=8']"
SCRIPT = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}'
WORKSPACE = {"package.json": '{"name": "a"}', "pnpm-workspace.yaml": "", "a/package.json": SCRIPT}
TESTS = {"tests/test_a.py": "def test_a(): ..."}
PLACEHOLDER = '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'
PIP, PYTEST = "python -m pip install", "python -m pytest"


def proposed(folder, files, *, editable=False, uncommitted=(), warn=pytest.fail):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    found = proposals(ProjectFiles(folder, [name for name in files if name not in uncommitted], editable, warn))
    return tuple(" && ".join(filter(None, commands)) or None for commands in zip(*found.values(), strict=True))[1:]


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        ({"pyproject.toml": PACKAGE, **TESTS}, f"{PIP} -e . pytest", PYTEST),
        ({"pyproject.toml": EXTRA}, f"{PIP} -e '.[test]'", PYTEST),
        ({"pyproject.toml": "\ufeff" + EXTRA.replace("\n", "\r\n")}, f"{PIP} -e '.[test]'", PYTEST),
        ({"pyproject.toml": GROUP}, f"{PIP} -e . 'pytest>=8'", PYTEST),
        ({"pyproject.toml": "[tool.ruff]", "requirements-dev.txt": "pytest"}, f"{PIP} -r requirements-dev.txt", PYTEST),
        ({"pyproject.toml": PACKAGE}, f"{PIP} -e .", None),
        ({"tests/test_a.py": "class A(unittest.TestCase): ..."}, None, "python -m unittest discover -s tests"),
        ({"pyproject.toml": GROUP, "uv.lock": ""}, "uv sync", "uv run pytest"),
        ({"pyproject.toml": EXTRA, "uv.lock": ""}, "uv sync --extra test", "uv run pytest"),
        ({"pyproject.toml": "[project]", "uv.lock": "", **TESTS}, "uv sync", f"uv run --with pytest {PYTEST}"),
        ({"pyproject.toml": "[tool.poetry]", **TESTS}, "poetry install", f"poetry run {PYTEST}"),
        ({"package.json": SCRIPT, "package-lock.json": ""}, "npm ci", "npm test"),
        ({"package.json": "\ufeff" + SCRIPT}, "npm install --no-package-lock", "npm test"),
        ({"package.json": SCRIPT, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm test"),
        ({"package.json": SCRIPT, "yarn.lock": ""}, "yarn install --frozen-lockfile", "yarn test"),
        ({"package.json": '{"packageManager": "pnpm@9", "scripts": {"test": "x"}}'}, None, "pnpm test"),
        (WORKSPACE, "pnpm install", "pnpm -r test"),
        ({"package.json": PLACEHOLDER}, None, None),
        ({"package.json": '{"scripts": ["test"]}'}, None, None),
        ({"package.json": PLACEHOLDER, "package-lock.json": "", "Makefile": "all test: a\n"}, "npm ci", "make test"),
        ({"Cargo.toml": "[workspace]"}, "cargo fetch", "cargo test --workspace"),
        ({"package.json": SCRIPT, "bun.lock": ""}, "bun install --frozen-lockfile", "bun run test"),
        ({"package.json": '{"scripts": {"test:unit": "jest"}}'}, None, "npm run test:unit"),
        ({"justfile": "set shell := ['sh']\n@test *args: build\n  true"}, None, "just test"),
        ({"go.mod": "", "Cargo.toml": "[package]"}, "cargo fetch && go mod download", "cargo test && go test ./..."),
        ({"Makefile": "test := 1\n.PHONY: test\nunit-test:\ncheck:\n"}, None, "make check"),
    ],
)
def test_commands_follow_from_the_files(tmp_path, files, setup, verify):
    assert proposed(tmp_path, files) == (setup, verify)


def test_an_editable_install_needs_no_setup(tmp_path):
    assert proposed(tmp_path, {"pyproject.toml": EXTRA}, editable=True) == (None, PYTEST)


def test_a_lock_file_that_a_checkout_would_lack_only_names_the_tool(tmp_path):
    files = {"package.json": SCRIPT, "pnpm-lock.yaml": ""}
    assert proposed(tmp_path, files, uncommitted=["pnpm-lock.yaml"]) == ("pnpm install", "pnpm test")


def test_a_manifest_that_cannot_be_read_is_named(tmp_path):
    warnings = []
    assert proposed(tmp_path, {"package.json": "{,}"}, warn=warnings.append) == ()
    assert [warning.partition(",")[0] for warning in warnings] == ["package.json cannot be read"]


@pytest.mark.parametrize(
    ("files", "changed", "setup"),
    [
        ({"web/package.json": SCRIPT}, "web/package.json", "(cd ./web && npm install --no-package-lock)"),
        (WORKSPACE | {"pnpm-workspace.yaml": "packages:\n  - '*'"}, "a/package.json", "pnpm install"),
        ({"pyproject.toml": EXTRA, "cli/setup.py": "def main(): ..."}, "cli/setup.py", f"{PIP} -e '.[test]'"),
        ({"tests/app/package.json": SCRIPT}, "tests/app/package.json", None),
        ({"pyproject.toml": EXTRA, "fuzzer/requirements.txt": "atheris"}, "fuzzer/requirements.txt", None),
    ],
)
def test_a_changed_manifest_is_installed_where_its_project_is(tmp_path, files, changed, setup):
    proposed(tmp_path, files)
    assert setup_for(ProjectFiles(tmp_path, list(files), False, pytest.fail), [changed]) == setup
