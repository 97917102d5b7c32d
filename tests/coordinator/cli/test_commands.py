import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import typer
from rich.cells import cell_len

from coordinator.cli.app import build
from coordinator.cli.commands import OWN_PARSERS
from coordinator.cli.render.views import tally

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "plan.md"
JETPACK = [sys.executable, "-m", "coordinator"]


def leaf_commands(group=None, prefix=()):
    for name, command in (group or typer.main.get_command(build())).commands.items():
        yield from (
            leaf_commands(command, (*prefix, name)) if hasattr(command, "commands") else [((*prefix, name), command)]
        )


COMMANDS = dict(leaf_commands())


def test_the_main_job(cli, db, monkeypatch):
    monkeypatch.setenv("JETPACK_DB", db)
    preview, loaded = cli("load", EXAMPLE, "--dry-run", "--json").json, cli("load", EXAMPLE, "--json").json
    for report in (preview, loaded):
        for task in (report["plan"], *report["tasks"]):
            assert re.fullmatch(r"[\d-]{10}T[\d:.]{12}Z", task.pop("createdAt")) and task.pop("updatedAt")  # noqa: PT018
    assert preview == loaded
    assert (loaded["changes"]["added"], loaded["criticalPath"]["minutes"]) == (16, 315)
    assert [(task["itemType"], task["depth"], task["claimable"]) for task in loaded["tasks"][:3]] == [
        ("epic", 1, False),
        ("group", 2, False),
        ("task", 3, True),
    ]
    claim, done = cli("next", "--json").json, []
    while claim["task"]:
        done.append(claim["task"]["id"])
        claim = cli("done", done[-1], "-r", "ok", "--token", claim["token"], "--next", "--json", code=None).json
    assert (len(set(done)), claim["reason"]) == (16, "drained")
    assert cli("show", "1", "--json").json["status"] == "completed"


def test_exit_codes_and_errors(cli):
    assert cli("next", "--json", code=3).json == {"task": None, "reason": "drained", "detail": "no task is left"}
    assert cli("add", "one").out == "bd-0001\n"
    cli("add", "two", "--after", "1")
    token = cli("next", "--agent", "ada", "--json").json["token"]
    for arguments, code, name in [
        (["show", "9"], 1, "not_found"),
        (["edit", "1", "--after", "2"], 1, "cycle"),
        (["done", "1", "-r", " ", "--token", token], 1, "invalid"),
        (["done", "1"], 2, "usage"),
        (["next", "--lease", "soon"], 2, "usage"),
        (["add", "x", "--top", "--inbox"], 2, "usage"),
        (["add", "x", "-p", "urgent"], 2, "usage"),
        (["nonsense"], 2, "usage"),
        (["setup"], 2, "usage"),
        (["claim", "1"], 4, "held"),
        (["claim", "2"], 4, "blocked"),
        (["done", "1", "-r", "x", "--token", "wrong"], 4, "lease_lost"),
        (["done", "1", "-r", "x", "--agent", "bob"], 4, "held"),
        (["drop", "1"], 4, "has_dependents"),
    ]:
        plain = cli(*arguments, code=code)
        assert (plain.out, plain.err.count("\n")) == ("", 1)
        assert cli(*arguments, "--json", code=code).json["error"]["code"] == name
    assert cli("next", code=3)[1:] == ("", "waiting: 1 task is held, 1 task is blocked\n")


def test_the_environment_names_the_agent_and_the_token(cli, monkeypatch):
    cli("add", "one")
    monkeypatch.setenv("JETPACK_AGENT", "ada")
    claim = cli("--json", "next").json
    monkeypatch.setenv("JETPACK_AGENT", "bob")
    monkeypatch.setenv("JETPACK_TOKEN", claim["token"])
    assert cli("start", "1", "--json").json["assignedAgent"] == claim["task"]["assignedAgent"] == "ada"


def test_every_option_of_add_and_edit_reaches_the_task(cli):
    cli("add", "first"), cli("project", "add", "shop")
    options = "-p P0 --skills a,b --after 1 --follows 1 --lane ops --estimate 1h30m --files x,y --project shop"
    task = cli(
        "add", "Title\nmore", *options.split(), "--at", "2099-01-01T01:00+01:00", "-f", "-", "--json", stdin="body"
    )
    assert (
        task.json
        | {
            **{"title": "Title", "description": "more\n\nbody", "priority": "critical", "requiredSkills": ["a", "b"]},
            **{"dependencies": ["bd-0001"], "follows": "bd-0001", "lane": "ops", "estimatedMinutes": 90},
            **{"files": ["x", "y"], "project": "shop", "status": "pending", "notBefore": "2099-01-01T00:00:00.000Z"},
        }
        == task.json
    )
    task = cli("edit", "2", "--skills", "", "--project", "", "--not-after", "1", "--attempts", "0", "--json").json
    assert [task[key] for key in ("requiredSkills", "project", "dependencies", "maxAttempts")] == [[], None, [], None]


def test_all_of_a_plans_errors_are_reported_at_once_and_nothing_is_written(cli, tmp_path):
    (tmp_path / "bad.md").write_text(
        "- a [id: x] [after: b]\n- b [after: a]\n- c [id: x]\n- d [after: nothing]\n- e [priority: soon]\n"
    )
    lines = cli("load", "bad.md", code=1).err.splitlines()
    assert [re.match(r"bad\.md:(\d+): ", line)[1] for line in lines][-3:] == ["3", "4", "5"]
    assert (len(lines), "cycle" in lines[0]) == (4, True)
    assert len(cli("load", "bad.md", "--json", code=1).json["error"]["problems"]) == 4
    for content in (b"Only prose.\n", b"\x89PNG\0\xff"):
        (tmp_path / "bad.md").write_bytes(content)
        assert cli("load", "bad.md", code=1).err.startswith("bad.md")
    assert "cannot read" in cli("load", "missing.md", code=1).err
    assert "cannot read" in cli("load", ".", code=1).err
    assert not (tmp_path / ".jetpack").exists()


def test_reading_and_failing_never_create_the_store(cli, tmp_path):
    for command in ("list", "tree", "status", "log", "graph", "forecast", "doctor", "export", "search x", "agent list"):
        cli(*command.split())
    cli("load", EXAMPLE, "--dry-run"), cli("peek", code=3), cli("add", "x", "--after", "7", code=1)
    assert list(tmp_path.iterdir()) == []
    cli("add", "x")
    (tmp_path / "below").mkdir()
    os.chdir("below")
    assert len(cli("list", "--json").json) == 1


HOSTILE = 'x\x1b[2J\x9b\u202e "]; --> <b> [red]a[/red] \\ 日本語のタイトルはとても長くなることがあります' + "w" * 90


def test_every_view_fits_80_columns_and_keeps_text_as_text(cli):
    cli("load", EXAMPLE)
    id = cli("add", HOSTILE, "--parent", "1.1.1", "-p", "P0", "--skills", HOSTILE[:40], "-d", "short").out.strip()
    outputs = [cli("claim", id, "--agent", HOSTILE[:9]).out, cli("show", id, "--json").out]
    views = [
        cli(*command.split()).out
        for command in ("tree", "status", "list", "log", "forecast", f"why {id}", f"show {id}")
    ]
    views.append(cli("load", EXAMPLE).out)
    assert max(cell_len(line) for view in views for line in view.splitlines()) <= 80
    assert "[red]a[/red]" in views[0]
    assert not re.search("[\x1b\x9b\u202e]", "".join(outputs + views))
    assert json.loads(outputs[1])["title"] == HOSTILE

    mermaid, dot = (cli("graph", "--format", format).out for format in ("mermaid", "dot"))
    assert re.fullmatch(
        r' +bd_0001_1_1_4\["[^"<>\[\]]+"\]:::claimed', next(line for line in mermaid.splitlines() if id in line)
    )
    assert re.search(rf'"{id}" \[label="(\\.|[^"\\])+", fillcolor', dot)
    assert ("bd_0001_1_1 --> bd_0001_1_2_4" in mermaid, dot.count("{") == dot.count("}")) == (True, True)


def test_the_preview_shows_the_tree_the_path_the_ready_and_the_fleet(cli):
    shown = cli("load", EXAMPLE, "--dry-run").out
    for part in (
        "bd-0001.1.2.4 login: Login endpoint",
        "skills python",
        "after users",
        "Critical path  5h15m",
        "Ready now",
    ):
        assert part in shown
    assert re.findall(r"(\d) agents? +(\w+)  ", shown) == [
        ("1", "12h05m"),
        ("2", "6h20m"),
        ("4", "5h15m"),
        ("8", "5h15m"),
    ]
    assert "More than 3 agents will not help" in shown


def test_the_preview_names_tasks_as_the_file_does_also_when_it_is_unchanged(cli):
    Path("tasks.md").write_text("# Shelf\n- [ ] T001 lay out\n- [ ] T002 lend (depends on T001)\n")
    tree = "bd-0001 Shelf\n├ ● bd-0001.1.1 T001: lay out\n└ ○ bd-0001.1.2 T002: lend  [after T001]\n"
    for options in ([], ["--dry-run"]):
        shown = cli("load", "tasks.md", *options).out
        assert (tree in shown, shown.count("Shelf"), shown.count("T001: lay out")) == (True, 1, 3)


def test_the_preview_of_several_epics_keeps_their_levels_and_has_the_title_once(cli):
    shown = cli("load", "-", stdin="# Box\n- save\n# List\n- group\n").out
    assert "bd-0001\n├ bd-0001.1 Box\n│ └ ● bd-0001.1.1 save\n└ bd-0001.2 List\n" in shown


def test_the_preview_says_how_the_file_was_read(cli, tmp_path):
    (tmp_path / "tasks.md").write_text(
        "## Phase 1: A\n- [ ] T001 a\n- [ ] T002 b (depends on T009)\n## Notes\n- not work\n"
    )
    shown = cli("load", "tasks.md", "--dry-run")
    assert ("boxes" in shown.out, "(implied, line 3)" in shown.out) == (True, True)
    assert ("tasks.md:3: warning" in shown.err, "tasks.md:5: warning" in shown.err) == (True, False)
    assert cli("load", "tasks.md").err == shown.err


@pytest.mark.parametrize("name", COMMANDS, ids=" ".join)
def test_each_command_is_documented_and_its_examples_parse(cli, name):
    assert f"jetpack {' '.join(name)}" in (ROOT / "docs" / "commands.md").read_text()
    if name[0] in OWN_PARSERS:  # Their help is another tool's.
        return
    shown = cli(*name, "--help").out
    assert ("--json" in shown, "--db" in shown, max(map(len, shown.splitlines())) <= 80) == (True, True, True)
    examples = re.findall(rf"jetpack {' '.join(name)}\b([^|>&\n]*)", shown.partition("Example")[2].partition("\n\n")[0])
    assert examples
    for example in examples:
        COMMANDS[name].make_context(name[-1], shlex.split(example))


def test_a_workers_commands_load_nothing_heavy():
    script = """if True:
        import sys
        from coordinator.cli import run
        for command in ("add one", "next", "touch 1", "done 1 -r ok --next"):
            run(command.split())
        print(sorted({"networkx", "rich", "psycopg", "libsql_client", "markdown_it", "pydantic"} & sys.modules.keys()))
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.endswith("\n[]\n")


def test_only_a_terminal_gets_colour_and_progress():
    piped = subprocess.run([*JETPACK, "load", EXAMPLE, "--dry-run"], capture_output=True)
    assert (b"\x1b" in piped.stdout, piped.stderr) == (False, b"")
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*JETPACK, "load", EXAMPLE], stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        shown = b""
        while b"Loaded" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert (b"\x1b[1m" in shown, b"Ranking" in shown) == (True, True)


def test_the_shell_completes_commands():
    asking = {"_JETPACK_COMPLETE": "complete_bash", "COMP_WORDS": "jetpack for", "COMP_CWORD": "1"}
    assert subprocess.run(JETPACK, env=os.environ | asking, capture_output=True, text=True).stdout.split() == [
        "forecast"
    ]


def test_a_closed_pipe_is_no_error_message(tmp_path):
    (tmp_path / "plan.md").write_text("- task\n" * 2000)
    subprocess.run([*JETPACK, "load", "plan.md"], check=True, capture_output=True)
    piped = subprocess.run(f"{shlex.join(JETPACK)} list --json | head -c 1", shell=True, capture_output=True)
    assert (piped.stdout, piped.stderr) == (b"[", b"")
    reading, writing = os.pipe()
    os.close(reading)
    failed = subprocess.run([*JETPACK, "show", "9", "--json"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (failed.returncode, b"Error" in failed.stderr) == (1, False)


def test_a_command_works_with_its_streams_closed(cli):
    subprocess.run(["sh", "-c", f"{shlex.join(JETPACK)} add quiet -f - <&- >&- 2>&-"], check=True)
    assert cli("show", "1", "--json").json["title"] == "quiet"


def test_a_sessions_message_does_not_ask_for_an_agent(cli, monkeypatch):
    monkeypatch.setenv("CLAUDE_QUEUE_SESSION", "session")
    cli("queue", "add", "A message")
    cli("add", "A task", "--skills", "rust")
    status = cli("status").out
    assert ("skills rust" in status, "claude-queue" in status) == (True, False)


def test_a_persons_task_is_shown_with_the_command_that_completes_it(cli):
    cli("add", "Approve", "--assignee", "human")
    for command in (["status"], ["why", "1"]):
        said = " ".join(cli(*command).out.split())
        assert ("jetpack done bd-0001 -r RESULT" in said, "retry" in said) == (True, False)


def test_a_missing_store_is_told_from_an_empty_answer(cli):
    for command in ("list", "tree", "status", "doctor", "export", "next"):
        assert "typo.db yet" in cli(command, "--db", "typo.db", code=None).err
    cli("add", "one")
    assert "no organisation 'typo'" in cli("next", "--org", "typo", code=3).err
    assert cli("list", "--lane", "typo").err == "No such tasks. See the others with: jetpack list --all\n"
    assert cli("export").err == ""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full disk")
def test_a_full_disk_is_one_line():
    done = subprocess.run(f"{shlex.join(JETPACK)} list --json > /dev/full", shell=True, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"jetpack: the disk is full. Make room, and try again\n")


def test_ctrl_c_is_no_traceback_in_another_tools_commands(cli, monkeypatch):
    monkeypatch.setattr("coordinator.compat.laneq.main", lambda _: signal.raise_signal(signal.SIGINT))
    assert cli("laneq", "push", code=130).err == ""


def test_the_legend_breaks_between_its_entries(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    counts = Counter(blocked=12, ready=2, claimed=1, needs_human=1, completed=2, dropped=1)
    assert list(tally(counts))[1:] == ["- 1 dropped"]


def test_the_help_lists_every_command_once_with_the_daily_ones_first(cli):
    listed = re.findall(r"^  ([a-z]+)  ", cli("--help").out.partition("Every day:")[2], re.MULTILINE)
    assert (listed[0], sorted(listed)) == ("init", sorted({name[0] for name in COMMANDS}))


def test_a_completed_task_shows_its_result_before_an_earlier_failure(cli):
    cli("add", "One"), cli("next"), cli("fail", "1", "-r", "It broke.\n" + "trace\n" * 500, "--backoff", "0s")
    assert cli("show", "1").out.count("trace") == 500
    cli("next"), cli("done", "1", "-r", "Mended")
    shown = cli("show", "1").out
    assert ("Result\nMended\n\nEarlier note\nIt broke." in shown, shown.count("trace") < 100) == (True, True)
