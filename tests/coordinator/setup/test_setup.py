import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coordinator.setup import json_settings, tools

FILES = {
    "claude": (".mcp.json", "CLAUDE.md"),
    "codex": ("../home/.codex/config.toml", "AGENTS.md"),
    "gemini": ("../home/.gemini/settings.json", "GEMINI.md"),
    "cursor": (".cursor/mcp.json", "AGENTS.md"),
}
OTHER = '"other": {"command": "x", "args": ["http://a/*b*/", "é,}"]}'
JSON_FILES = [
    "",
    "{}",
    "// nothing yet",
    '{"mcpServers": {}}\n',
    f'{{"theme":"dark","mcpServers":{{{OTHER}}}}}',
    f'\ufeff{{\r\n\t"mcpServers": {{\r\n\t\t{OTHER}\r\n\t}}\r\n}}\r\n',
    f'/* mine */ {{ // top\n    "mcpServers": {{ // {{\n        {OTHER}, // last\n    }},\n}}\n',
    '{\n  "ui": {"mcpServers": 1},\n  "n": 1.0e3\n}',
]
TOML_FILES = [
    "",
    '# mine\nmodel = "x" # no line break',
    '\ufeff[mcp_servers.other]\r\ncommand = "x"\r\n\r\n# trusted\r\n[projects."/a"]\r\ntrust_level = "trusted"\r\n',
    'mcp_servers = { other = { command = "x" } }\n',
    'mcp_servers.other.command = "x"\n[tui]\n',
    "[mcp_servers]\n",
]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "XDG_", "CODEX_", "GEMINI_", "LANEQ_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir(), (tmp_path / "shop").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{tmp_path}/home/.local/bin:/usr/bin:/bin")
    monkeypatch.chdir(tmp_path / "shop")


@pytest.fixture
def snapshot(tmp_path):
    return lambda: {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in tmp_path.rglob("*")}


def write(name, content):
    path = Path(os.path.abspath(name))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def parsed(path):
    text = Path(path).read_text("utf-8-sig")
    found = (
        tomllib.loads(text)
        if Path(path).suffix == ".toml"
        else json.loads(json_settings._strict_json(text).strip() or "{}")
    )
    return found.pop("mcp_servers", None) or found.pop("mcpServers", {}), found


@pytest.mark.parametrize("tool", [*FILES, "laneq"])
def test_preview_repeat_and_undo(cli, snapshot, tool):
    before = snapshot()
    preview = cli("setup", tool, "--dry-run", "--json").json
    assert snapshot() == before
    assert cli("setup", tool, "--json").json == preview | {"dryRun": False}
    after = snapshot()
    assert {line.split()[0] for line in cli("setup", tool).out.splitlines()} == {"unchanged"}
    assert "would remove" in cli("setup", tool, "--undo", "--dry-run").out
    assert snapshot() == after != before
    if tool in FILES:
        server = parsed(FILES[tool][0])[0]["jetpack"]
        assert (os.access(server["command"], os.X_OK), server["args"]) == (True, ["mcp"])
        assert "get_next_task" in Path(FILES[tool][1]).read_text()
    cli("setup", tool, "--undo")
    assert snapshot() == before
    assert cli("setup", tool, "--undo")[1:] == ("", "There is nothing to undo.\n")


@pytest.mark.parametrize(
    ("tool", "text"), [*(("gemini", one) for one in JSON_FILES), *(("codex", one) for one in TOML_FILES)]
)
def test_settings_as_people_save_them_lose_nothing(cli, snapshot, tool, text):
    path = write(FILES[tool][0], text)
    path.chmod(0o640)
    before, (servers, others) = snapshot(), parsed(path)
    cli("setup", tool)
    now = parsed(path)
    assert now[0].pop("jetpack")["args"] == ["mcp"]
    assert now == (servers, others)
    written = iter(path.read_bytes().decode())
    assert all(character in written for character in text)
    assert "\r" not in text or b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    cli("setup", tool, "--undo")
    assert snapshot() == before


@pytest.mark.parametrize("text", [b"", b"# Mine", b"# Mine\n\n\n", b"\xef\xbb\xbf# Mine\r\n", b"caf\xe9\n"])
def test_instructions_lose_nothing(cli, snapshot, text):
    path, before = write("AGENTS.md", text), snapshot()
    cli("setup", "codex"), cli("setup", "cursor"), cli("setup", "claude")
    assert (path.read_bytes().startswith(text), path.read_bytes().count(b"## Tasks")) == (True, 1)
    cli("setup", "codex", "--undo"), cli("setup", "claude", "--undo")
    assert b"## Tasks" in path.read_bytes()
    cli("setup", "cursor", "--undo")
    assert snapshot() == before


@pytest.mark.parametrize("tool", ["codex", "gemini"])
def test_an_entry_that_the_receipt_records_is_brought_up_to_date_or_undone(cli, tool):
    path = Path(FILES[tool][0])
    for undo in ([], ["--undo"]):
        with pytest.MonkeyPatch.context() as earlier:
            earlier.setattr(tools, "FORWARDING", {})
            cli("setup", tool)
        assert "JETPACK_JOB" not in path.read_text()
        cli("setup", tool, *undo)
        assert not path.exists() if undo else "JETPACK_JOB" in path.read_text()
        path.unlink(missing_ok=True)


def test_undo_keeps_what_was_written_since(cli):
    cli("setup", "codex"), cli("setup", "cursor")
    config, guide, servers = Path(FILES["codex"][0]), Path("AGENTS.md"), Path(".cursor/mcp.json")
    config.write_text("a = 1\n\n" + config.read_text().replace('["mcp"]', '[\n  "mcp",\n]') + "\n# mine\n[tui]\n")
    guide.write_text(f"Above\n{guide.read_text()}Below\n")
    servers.write_text(json.dumps({"mcpServers": {"other": {}, **parsed(servers)[0]}}))
    cli("setup", "codex", "--undo"), cli("setup", "cursor", "--undo")
    assert not Path("../home/.local").exists()
    assert (config.read_text(), guide.read_text()) == ("a = 1\n\n# mine\n[tui]\n", "Above\nBelow\n")
    assert servers.read_text() == '{"mcpServers": {"other": {}}}'


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["", " ", "\n", " // a,}\n", '/* "b" */']), min_size=9, max_size=9), st.integers(0, 2))
def test_cutting_a_server_out_keeps_every_comment(gaps, place):
    members = ['"a": 1', '"b": [2]']
    members.insert(place, '"jetpack": {}')
    tokens = ['{"mcpServers": {', members[0], ",", members[1], ",", members[2], "}", "}", ""]
    text = "".join(map("".join, zip(tokens, gaps, strict=True)))
    left = json_settings.remove(text, "jetpack")
    assert json.loads(json_settings._without_comments(left)) == {"mcpServers": {"a": 1, "b": [2]}}
    assert (left.count("//"), left.count("/*")) == (text.count("//"), text.count("/*"))


@pytest.mark.parametrize(
    ("tool", "name", "content", "cause"),
    [
        ("claude", ".mcp.json", '{\n"a": }', "line 2"),
        ("claude", ".mcp.json", "[]", "JSON object"),
        ("claude", ".mcp.json", '{"mcpServers": []}', '"mcpServers" is not'),
        ("claude", ".mcp.json", "{}".encode("utf-16"), "Save it as UTF-8"),
        ("claude", "CLAUDE.md", "<!-- jetpack:begin claude -->\nMine\n", "has no end"),
        ("claude", "CLAUDE.md/file", "", "not a text file"),
        ("cursor", ".cursor", "a file", "cannot change"),
        ("codex", FILES["codex"][0], "a = \n", "line 1"),
        ("codex", FILES["codex"][0], "mcp_servers = 1\n", "not a table"),
    ],
)
def test_a_file_that_cannot_be_merged_stops_everything(cli, snapshot, tool, name, content, cause):
    write(name, content)
    before = snapshot()
    assert cause in cli("setup", tool, code=1).err
    assert snapshot() == before


def test_the_users_own_server_stays_and_ours_is_updated(cli):
    own = '{"mcpServers": {"jetpack": {"type": "http", "url": "http://localhost:7777/mcp"}}}'
    path = write(".mcp.json", own)
    assert "of your own" in cli("setup", "claude").err
    cli("setup", "claude", "--undo")
    assert path.read_text() == own
    for tool in ("cursor", "codex"):
        cli("setup", tool), cli("setup", tool, "--db", "/data/tasks.db", "--org", "acme")
        assert parsed(FILES[tool][0])[0]["jetpack"]["args"] == ["mcp", "--db", "/data/tasks.db", "--org", "acme"]
        cli("setup", tool, "--undo")
        assert not os.path.exists(FILES[tool][0])
    assert "hunter2" not in cli("setup", "cursor", "--db", "postgresql://me:hunter2@localhost/db", code=1).err


def test_links_stay_links_and_a_subfolder_means_the_project(cli, snapshot, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    target = write("../dotfiles/mcp.json", '{"a": 1}')
    Path(".mcp.json").symlink_to(target)
    monkeypatch.chdir(write("src/a.py", "").parent)
    before = snapshot()
    cli("setup", "claude")
    assert (Path("../.mcp.json").is_symlink(), list(parsed(target)[0])) == (True, ["jetpack"])
    cli("setup", "claude", "--undo")
    assert snapshot() == before


def test_what_projects_share_goes_with_the_last(cli, tmp_path, monkeypatch):
    cli("setup", "claude")
    monkeypatch.chdir(write("../blog/file", "").parent)
    cli("setup", "claude")
    assert "stays" in cli("setup", "claude", "--undo").err
    assert (tmp_path / "home/.claude/skills/jetpack-queue/hooks/hooks.json").exists()
    monkeypatch.chdir("../shop")
    cli("setup", "claude", "--undo")
    assert list((tmp_path / "home").iterdir()) == []


@pytest.mark.parametrize(("tool", "name"), [("laneq", "laneq"), ("claude", "claude-queue")])
@pytest.mark.parametrize("linked", [False, True])
def test_another_program_is_never_overwritten_or_removed(cli, tool, name, linked):
    path = write(f"../home/.local/bin/{name}", b"\x7fELF\0")
    if linked:
        path.unlink(), path.symlink_to("/nowhere")
    before = path.lstat()
    assert "is another program" in cli("setup", tool, code=1).err
    cli("setup", tool, "--undo")
    assert (path.lstat().st_ino, path.lstat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("tool", ["laneq", "claude"])
def test_undo_remembers_where_the_commands_went(cli, snapshot, tool):
    before = snapshot()
    cli("setup", tool, "--bin-dir", "../one"), cli("setup", tool, "--bin-dir", "~/two"), cli("setup", tool, "--undo")
    assert snapshot() == before


def test_what_would_get_in_the_way_is_named(cli):
    write("../home/.claude/settings.json", '{"enabledPlugins": {"queue@elsewhere": true}}')
    notes = cli("setup", "claude", "--bin-dir", "bin").err
    assert "claude plugin uninstall queue@elsewhere" in notes
    assert "is not on your PATH" in notes


def test_the_laneq_command_defaults_to_laneqs_own_path(cli, tmp_path):
    cli("setup", "laneq")
    for variables, store in (({}, "home/.claude/laneq.db"), ({"LANEQ_DB": str(tmp_path / "a b.db")}, "a b.db")):
        pushed = subprocess.run(["laneq", "push", "-b", "it's $HOME"], env=os.environ | variables, capture_output=True)
        assert pushed.stdout == b"queued #1 [P1]: it's $HOME\n", pushed.stderr
        assert (tmp_path / store).exists()
