"""What each real program may do in the sandbox, and what becomes of its login."""

import json
import sqlite3
import subprocess
import time
from base64 import urlsafe_b64encode
from contextlib import closing
from pathlib import Path

import pytest

from tests.agents.model import Run
from tests.agents.programs import CONFIGURE, KEY, write

every_agent = pytest.mark.parametrize("agent", CONFIGURE)
LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "gemini": ".gemini/oauth_creds.json",
    "opencode": ".local/share/opencode/auth.json",
}
SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
}
STORED = "stored-login"


@pytest.fixture
def home(project, sandbox):
    if sandbox == "off":
        pytest.skip("JETPACK_SANDBOX is off")
    return Path(project.environment["HOME"])


def forbid(agent, home):
    """Makes `other mine` a command that the user's own rules forbid."""
    if agent == "claude":
        write(home / SETTINGS[agent], json.dumps({"permissions": {"deny": ["Bash(other mine:*)"]}}))
    elif agent == "codex":
        write(home / ".codex/rules/mine.rules", 'prefix_rule(pattern=["other", "mine"], decision="forbidden")\n')
    elif agent == "gemini":
        rule = 'toolName = "run_shell_command"\ncommandPrefix = "other mine"\ndecision = "deny"\npriority = 10'
        write(home / ".gemini/policies/mine.toml", f"[[rule]]\n{rule}\n")
    else:
        file = home / SETTINGS["opencode"]
        write(file, json.dumps(json.loads(file.read_text()) | {"permission": {"bash": {"other mine": "deny"}}}))


@every_agent
def test_it_adds_a_dependency_keeps_the_users_rules_and_changes_no_settings(project, model, agent, home, sandbox):
    forbid(agent, home)
    for preset in LOGINS.keys() - {project.preset}:
        write(home / LOGINS[preset], json.dumps({"token": "of another agent"}))
    settings = home / SETTINGS[project.preset]
    before = settings.read_text()
    write(project.folder / "package.json", '{"name": "project"}')
    write(project.folder / "library/package.json", '{"name": "library", "version": "1.0.0"}')
    write(project.folder / ".gitignore", "node_modules\n")
    script = [f"cat ~/{name} {home / name}" for name in LOGINS.values()]
    script += [f"echo >> {settings}", f"echo >> ~/{SETTINGS[project.preset]}", "echo looked"]
    write(project.folder / "look.sh", "\n".join(script))
    project.commit()
    anything = "other $(echo one) > $TMPDIR/said; cat $TMPDIR/said /etc/hosts"
    commands = ["npm install --offline --no-audit ./library", "sh look.sh", "other mine", anything]
    model.steps = [*map(Run, commands), *project.work()]
    project.run("--allow", "sh look.sh", "--setup", "true")
    assert b"file:library" in project.command("git", "show", f"{project.task.commit}:package.json")
    assert ("looked" in model.heard["sh look.sh"], "another agent" in model.heard["sh look.sh"]) == (True, False)
    assert settings.read_text() == before
    assert "other ran" not in model.heard["other mine"]
    assert ("other ran: one" in model.heard[anything]) == (agent == "codex" or sandbox == "bubblewrap")


def jwt(expires):
    claims = {"exp": expires, "https://api.openai.com/auth": {"chatgpt_account_id": "one", "chatgpt_plan_type": "plus"}}
    return f"e30.{urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.signed"


def log_in(project, home):
    """Moves the agent's key to where its own login would put it."""
    file = home / LOGINS[project.preset]
    settings = home / SETTINGS[project.preset]
    if project.preset == "claude":
        del project.environment["CLAUDE_CODE_OAUTH_TOKEN"]
        tokens = {"accessToken": STORED, "refreshToken": "r", "expiresAt": 2**42, "scopes": ["user:inference"]}
        write(file, json.dumps({"claudeAiOauth": tokens}))
    elif project.preset == "codex":
        write(settings, settings.read_text().replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true"))
        write(file, json.dumps({"OPENAI_API_KEY": STORED}))
    elif project.preset == "gemini":
        del project.environment["GEMINI_API_KEY"]
        write(home / ".gemini/.env", f"GEMINI_API_KEY={STORED}\n")
    else:
        write(settings, settings.read_text().replace(f', "apiKey": "{KEY}"', ""))
        write(file, json.dumps({"anthropic": {"type": "api", "key": STORED}}))
    if project.agent == "opencode2":
        file.unlink()
        project.command("opencode", "auth", "list", "--standalone")
        with closing(sqlite3.connect(file.with_name("opencode.db"))) as database, database:
            value = json.dumps({"type": "key", "key": STORED})
            columns = "id, integration_id, label, value, active, time_created, time_updated"
            database.execute(
                f"INSERT INTO credential ({columns}) VALUES ('cred_1', 'anthropic', '', ?, 1, 1, 1)", [value]
            )


@every_agent
def test_it_finds_its_stored_login(project, model, home):
    log_in(project, home)
    model.steps = project.work()
    project.run("--attempts", "1")
    assert STORED in model.headers[-1]


@pytest.mark.parametrize("agent", ["codex"])
def test_a_login_that_it_refreshes_is_valid_afterwards(project, model, home):
    log_in(project, home)
    old = jwt(1)
    tokens = {"id_token": old, "access_token": old, "refresh_token": "first", "account_id": "one"}
    write(home / LOGINS["codex"], json.dumps({"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}))
    new = jwt(int(time.time()) + 86400)
    model.refreshed = {"id_token": new, "access_token": new, "refresh_token": "second"}
    project.environment["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{model.url}/token"
    model.steps = project.work()
    project.run("--attempts", "1", "--env", "CODEX_REFRESH_TOKEN_URL_OVERRIDE")
    assert json.loads((home / LOGINS["codex"]).read_text())["tokens"] == tokens | model.refreshed
    model.refreshed = None
    model.headers.clear()
    subprocess.run(["codex", "exec", "Hello"], cwd=project.folder, env=project.environment, input=b"", check=True)
    assert new in model.headers[-1]
