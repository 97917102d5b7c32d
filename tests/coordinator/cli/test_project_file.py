import pytest


@pytest.fixture
def run(cli, tmp_path):
    """Runs one task with a `jetpack.toml`, and returns its result."""

    def with_file(text, *arguments):
        (tmp_path / "jetpack.toml").write_bytes(text.encode())
        id = cli("add", "task").out.strip()
        cli("run", *arguments)
        return cli("show", id, "--json").json["result"]

    return with_file


FILE = '[run]\ncommand = "sh -c \'echo $JETPACK_AGENT\'"\nagent = "ada"\nworkers = 2\nuntil = 2099-01-01T07:00:00\n'


@pytest.mark.parametrize("text", [FILE, "\ufeff" + FILE.replace("\n", "\r\n")])
def test_the_file_is_the_whole_command_and_the_command_line_wins(run, text):
    assert run(text) == "ada-1"
    assert run(text, "--agent", "bob") == "bob-1"
    assert run(text, "--", "echo", "typed") == "typed"


def test_typed_arguments_go_to_the_files_preset_and_a_typed_command_replaces_it(run, tmp_path, monkeypatch):
    (program := tmp_path / "claude").write_text('#!/bin/sh\nfor last; do :; done; echo "$last"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    assert run('[run]\nworktrees = false\npreset = "claude"', "--", "--model", "small") == "small"
    assert run('[run]\npreset = "claude"', "--", "echo", "typed") == "typed"
    assert run('[run]\npreset = "claude"\n[workers.a]\ncommand = "echo table"') == "table"


def test_no_worktrees_sets_aside_the_options_that_need_them(run):
    assert run('[run]\nworktrees = true\nsetup = "false"\nbatch = 4\ncommand = "echo a"', "--no-worktrees") == "a"


def test_the_files_commands_run_in_its_folder(run, cli, tmp_path, monkeypatch):
    (program := tmp_path / "job").write_text("#!/bin/sh\npwd\n")
    program.chmod(0o755)
    cli("agent", "add", "ada")
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    assert run('[run]\ncommand = ["./job"]') == str(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[run", "not TOML"),
        ('verify = "x"', "under [run]"),
        ('# a\xa0comment\n[run]\nsetup = "npm\xa0ci"', "line 3 has a no-break space"),
        ("run = 1", "not a table"),
        ("[run]\nverify_jobs = 2", "Did you mean verify-jobs?"),
        ('[run]\nworktrees = "yes"', "true or false"),
        ("[run]\nworkers = 0", "run.workers"),
        ("[run]\nworkers = 1.5", "run.workers"),
        ("[run]\ntimeout = 30", "not a duration"),
        ("[run]\nverify = true", "must be text"),
        ('[run]\nverify = ["a"]', "must be text"),
        ("[run]\nbudget = nan", "not a sum"),
        ('[run]\npreset = "other"', "run.preset"),
        ('[run]\nconfig = "x"', "not an option"),
        pytest.param(f'[workers.a]\ncommand = "sh"\ncount = 0x{"f" * 5000}', "from 1 to 256", id="a huge count"),
        ("[workers.a]\ncount = 2", "no command"),
    ],
)
def test_a_bad_file_names_itself_and_the_cause(cli, tmp_path, text, message):
    (tmp_path / "jetpack.toml").write_text(text)
    said = cli("run", code=1).err
    assert ("jetpack.toml" in said, message in said) == (True, True), said
