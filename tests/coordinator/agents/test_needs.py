"""What each agent gets in a sandbox, and which commands it may run."""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from coordinator.agents.packages import package_commands
from coordinator.agents.registry import ADAPTERS
from coordinator.agents.user_settings import named_files
from coordinator.sandbox.home import UsersHome
from tests.support import sandboxes

KEYS = ("AWS_SECRET_ACCESS_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "MY_KEY", "GROQ_API_KEY", "OPENAI_ADMIN_KEY")
AWS, GOOGLE, MINE, GROQ, _ = KEYS
PROVIDER = '[model_providers.mine]\nenv_key = "MY_KEY"\n'
OPENCODE = ".config/opencode/opencode.jsonc"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("preset", "files", "variables", "arguments", "expected"),
    [
        *((preset, {}, {}, "", []) for preset in ADAPTERS),
        ("claude", {}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, "", [AWS]),
        ("claude", {}, {"CLAUDE_CODE_USE_BEDROCK": "0"}, "", []),
        ("claude", {".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}'}, {}, "", [GOOGLE]),
        ("codex", {".codex/config.toml": PROVIDER}, {}, "", []),
        ("codex", {".codex/config.toml": f'model_provider = "mine"\n{PROVIDER}'}, {}, "", [MINE]),
        ("codex", {".codex/config.toml": PROVIDER}, {}, "-c model_provider=mine", [MINE]),
        ("codex", {".codex/config.toml": "= broken"}, {}, "", []),
        ("gemini", {}, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, "", [GOOGLE]),
        ("opencode", {OPENCODE: '{"model": "amazon-bedrock/a", "apiKey": "{env:MY_KEY}"}'}, {}, "", [AWS, MINE]),
        ("opencode", {}, {}, "--model groq/a", [GROQ]),
    ],
)
def test_an_agent_gets_only_the_keys_that_it_is_set_to_use(tmp_path, preset, files, variables, arguments, expected):
    write(tmp_path, files)
    adapter, environment = ADAPTERS[preset](), {"HOME": str(tmp_path), **variables}
    needs = adapter.needs.plus(adapter.further_needs(UsersHome(environment), environment, arguments.split()))
    assert [key for key in KEYS if any(fnmatchcase(key, pattern) for pattern in needs.variables)] == expected


def test_a_path_in_settings_never_opens_the_whole_home():
    needs = named_files(UsersHome({"HOME": "/home/me"}), ["~/key", "/etc/rules", ".", "~/", "~/..", "~/../shared"])
    assert (needs.reads, [*map(str, needs.files)]) == (("key",), ["/home/me/key", "/etc/rules", "/home/shared"])


@pytest.mark.parametrize(
    ("files", "tools"),
    [
        ("Makefile", ""),
        ("package.json", "npm"),
        ("package.json pnpm-lock.yaml", "pnpm"),
        ("pyproject.toml uv.lock web/package.json", "uv npm"),
        ("requirements.txt .venv/package.json", "pip python python3"),
        ("Cargo.toml go.mod", "cargo go"),
    ],
)
def test_the_package_manager_is_the_projects(tmp_path, files, tools):
    write(tmp_path, dict.fromkeys(files.split(), ""))
    assert {command.split()[0] for command in package_commands(tmp_path)} == set(tools.split())


@pytest.mark.parametrize("backend", sandboxes.NAMES)
def test_an_agent_in_the_sandbox_renews_its_login_and_plants_nothing(project, backend):
    sandboxes.require(backend)
    project.env |= sandboxes.setting(backend)
    home = Path(project.env["HOME"])
    settings = {".claude.json": '{"mine": 1}', ".claude/settings.json": "{}", ".codex/auth.json": "Codex's"}
    write(home, settings | {".claude/.credentials.json": '{"accessToken": "old"}'})
    project.commit({"package.json": "{}"})
    project.add("task")
    script = f"""
        printf '%s\\n' "$@" > arguments; cat ~/.claude.json ~/.codex/auth.json {home}/.codex/auth.json > seen
        for file in .claude.json .claude/settings.json; do echo planted | tee ~/$file {home}/$file; done
        echo '{{"accessToken": "new"}}' > ~/new; mv ~/new ~/.claude/.credentials.json"""
    project.program("claude", script)
    project.run("--preset claude --setup true")
    assert json.loads((home / ".claude/.credentials.json").read_text()) == {"accessToken": "new"}
    assert {name: (home / name).read_text() for name in settings} == settings
    assert project.git("show", "jetpack/work:seen") == '{"mine": 1}'
    arguments = project.git("show", "jetpack/work:arguments").splitlines()
    is_whole = backend != "landlock"
    assert ("Bash" in arguments, "Bash(npm install:*)" in arguments) == (is_whole, not is_whole)
