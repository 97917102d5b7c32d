"""What the manual of 0.2.0 shows does the same with this code as with that release."""

import asyncio
import json
import re
import shlex
import shutil
from contextlib import contextmanager

import pytest
from mcp import Client, StdioServerParameters

from tests.formats import releases
from tests.formats.releases import ROOT, Machine
from tests.support import mcp_clients
from tests.support.github import GitHub
from tests.support.postgres import free_port

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

PLAN = """# Shop
- [ ] Add a basket
# Checkout
- [ ] Take payment [estimate: 20m]
"""
WORK = 'cat >/dev/null; echo more >>"work-${JETPACK_TASK_ID:-}.txt"'
PROGRAMS = {
    "claude": f"""[ "$*" = --version ] && exec echo 2.1.358
if [ -n "$JETPACK_PLAN_FILE" ]; then echo "- [ ] Write the loan model [from: 1]" >"$JETPACK_PLAN_FILE"; else {WORK}; fi
echo '{{"type": "result", "subtype": "success", "result": "VERDICT: APPROVE", "total_cost_usd": 0.1}}'""",
    "codex": """[ "$*" = --version ] && exec echo 0.177.3
echo '{"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": "VERDICT: APPROVE"}}'
echo '{"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}}'""",
    "my-agent": WORK,
    "npm": "true",
    "pytest": "true",
    "bd": """mkdir .beads; echo '{"id": "a-1", "title": "One", "status": "open", "priority": 1}' >"$3" """,
}
# Each run gets a task of its own, since the examples do not say where theirs come from.
RECORDER = """jetpack() {
    [ "$1" = run ] && command jetpack add "One more" --parent 1 >/dev/null 2>&1
    command jetpack "$@"; status=$?; echo "$1 $status" >>~/statuses; return $status
}
PATH=$PATH:~/.local/bin
"""
AFTER = """[ -z "$!" ] || kill $!
command jetpack list --all >~/tasks
git ls-tree -r --name-only jetpack/work >~/files"""
LOADED = "jetpack init; jetpack load plan.md"
WORKED = f"{LOADED}; jetpack run"
ASKED = 'jetpack add Ask --parent 1; jetpack claim 1.3; jetpack ask 1.3 -r "Which zone?"'
BEFORE = {
    "README.md": "",
    "board.md": LOADED,
    "checkouts.md": WORKED,
    "claude-queue.md": """key=$(printf %s "git:$PWD/.git" | sha256sum | cut -c1-24)
        pending=~/.local/state/claude-message-queue/queues/$key/pending; mkdir -p $pending
        echo Hello >$pending/q-00000000000000000009-20260101T000000Z.msg""",
    "commands.md": LOADED,
    "delivering.md": WORKED,
    "deployment.md": LOADED,
    "landing.md": LOADED,
    "laneq.md": "",
    "mcp.md": "",
    "moving-data.md": f"""{LOADED}; mkdir -p .taskmaster/tasks
        echo '{{"tasks": [{{"id": 1, "title": "Two", "status": "pending"}}]}}' >.taskmaster/tasks/tasks.json""",
    "planning.md": "jetpack init; echo '- [ ] Write the loan model' >tasks.md",
    "reloading.md": WORKED,
    "review.md": f"jetpack init; jetpack load plan.md; {ASKED}; jetpack run",
    "running.md": "",
    "server.md": "",
    "tutorial.md": "",
    "unattended.md": LOADED,
}
# These are about jetpack's own tests, wait for a browser, or serve other machines. The test of names has their options.
LEFT_OUT = re.compile(r"(?m)^(make |JETPACK_TEST_|jetpack board|jetpack serve --host).*\n")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return releases.source("0.2.0", tmp_path_factory.getbasetemp())


def blocks(released, page, language):
    text = (released / page if page == "README.md" else released / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@contextmanager
def project(folder, code):
    with Machine(folder) as machine, GitHub(folder / "github") as hub:
        machine.install(code)
        machine.env["TMPDIR"] = str(folder)
        for name, script in PROGRAMS.items():
            machine.program(name, script)
        for name in ("my-agent", "tell-me"):
            shutil.copy(machine.bin / ("npm" if name == "tell-me" else name), machine.repo / name)
        machine.commit({"plan.md": PLAN, "Makefile": "test:\n\ttrue\n"})
        hub.serve(machine, shutil.which("gh"))
        yield machine


def with_each(released, tmp_path, observe):
    """What a function finds with the release, and with this code."""
    found = []
    for name, code in (("old", released), ("new", ROOT)):
        with project(tmp_path / name, code) as machine:
            found.append(observe(machine))
    return found


def test_no_page_with_an_example_is_forgotten(released):
    pages = ["README.md", *(path.name for path in released.glob("docs/*.md"))]
    assert {page for page in pages if LEFT_OUT.sub("", "".join(blocks(released, page, "sh")))} == set(BEFORE)


def runnable(examples, store):
    """With servers of the test's own, and with the steps that the manual leaves to its reader."""
    port = free_port()
    edits = {
        r"postgresql://\S+": shlex.quote(store),
        r"export JETPACK_DB=.*": r"\g<0>; jetpack load plan.md",
        r"jetpack run --review human": r"jetpack retry 1.2.1; \g<0>",
        r"jetpack serve &": f"~/venv/bin/jetpack serve --port {port} &",
        r"127.0.0.1:8642": f"127.0.0.1:{port}",
        r"curl -s --retry 5": "curl -s --noproxy '*' --retry 8",
    }
    for pattern, replacement in edits.items():
        examples = re.sub(pattern, replacement, examples)
    return LEFT_OUT.sub("", examples)


@pytest.mark.parametrize("page", BEFORE)
def test_its_shell_examples(released, page, postgres, tmp_path):
    def observe(machine):
        examples = runnable("".join(blocks(released, page, "sh")), postgres.new_store())
        machine.call("sh", "-c", "\n".join([RECORDER, BEFORE[page], examples, AFTER]), code=None)
        statuses, tasks, landed = ((machine.home / name).read_text() for name in ("statuses", "tasks", "files"))
        return statuses.splitlines(), sorted(line.split()[:2] for line in tasks.splitlines()), landed

    old, new = with_each(released, tmp_path, observe)
    assert [status for status in old[0] if not re.fullmatch(r"\w+ 0|next 3|run 5", status)] == []
    assert new == old


def test_its_python_examples_plans_and_settings(released, tmp_path):
    def observe(machine):
        said = [machine.call("python", "-c", example).stdout for example in blocks(released, "python.md", "python")]
        found = [said[0].splitlines()[-1], said[1]]
        for page in ("README.md", "plans.md"):
            for plan in blocks(released, page, "markdown"):
                loaded = json.loads(machine.call("jetpack", "load", "-", "--json", "--dry-run", given=plan).stdout)
                found.append([(task["title"], task["status"], task["dependencies"]) for task in loaded["tasks"]])
        settings, fleet = blocks(released, "running.md", "toml")
        for file, text, options in (("fleet.toml", fleet, ["--fleet", "fleet.toml"]), ("jetpack.toml", settings, [])):
            machine.commit({file: text})
            machine.jetpack("add", "For the back end", "--skills", "python")
            machine.jetpack("add", "For the pages", "--skills", "frontend")
            found.append(machine.jetpack("run", "--worktrees", *options)["completed"])
        return found

    old, new = with_each(released, tmp_path, observe)
    assert new == old


SESSION = """init
load plan.md
plan plan.md --print-request
plan plan.md --check plan.md
add Later --at 1h
edit 2 --priority P0
next
start 1.1.1
touch 1.1.1
release 1.1.1
peek
claim 1.1.1
fail 1.1.1 -r No --backoff 0s
claim 1.1.1
ask 1.1.1 -r Why
retry 1.1.1 -r Because
note 1 Mind
drop 2
run --review human
approve 1.1.1
approve 1.2.1
run
next
show 1.1.1
diff 1.1.1
report
status
deliver
sync
reject 1.1.1 -r Again
list --all
search basket
tree
log
why 1.1.1
graph
forecast
claim 1.1.1
done 1.1.1 -r Done --next
show 9
reap
doctor
clean
token create ada
token list
agent add ada
agent list
project add shop
project list
org list
setup cursor"""


def fields(value, path):
    """The path and the type of each value in some JSON. Keys that are ids or names of tasks are data, not fields."""
    if isinstance(value, dict):
        inner = (fields(each, f"{path}.{re.sub('^bd-.*', 'ID', key)}") for key, each in value.items())
    elif isinstance(value, list):
        inner = (fields(each, f"{path}[]") for each in value)
    else:
        return {f"{path}: {type(value).__name__}" if value is not None else path, path}
    return {path}.union(*inner)


def test_its_json_has_the_same_fields(released, tmp_path):
    def observe(machine):
        found = set()
        for number, line in enumerate(SESSION.splitlines()):
            done = machine.call("jetpack", *line.split(), "--json", code=None)
            found |= {f"{number} {line} exits {done.returncode}", *fields(json.loads(done.stdout), f"{number} {line} ")}
        return found

    old, new = with_each(released, tmp_path, observe)
    assert sorted(old - new) == []


def test_its_options_routes_tools_and_methods_are_there(released, tmp_path):
    def observe(machine):
        return fields(json.loads(machine.call("python", ROOT / "tests/formats/names.py").stdout), "")

    old, new = with_each(released, tmp_path, observe)
    assert len(old) > 1000
    assert sorted(old - new) == []


@pytest.mark.parametrize("release", releases.COMMITS)
def test_what_its_setup_installed_works_and_can_be_taken_out(release, tmp_path, tmp_path_factory):
    tools = "claude", "codex", "gemini", "cursor", "laneq"
    with project(tmp_path, releases.source(release, tmp_path_factory.getbasetemp())) as machine:
        for tool in tools:
            machine.jetpack("setup", tool)
        machine.jetpack("load", "plan.md")
        commands = machine.home / ".local/bin"
        machine.call(commands / "claude-queue", "add", "A message")
        machine.call(commands / "laneq", "push", "-b", "A directive")
        machine.install(ROOT)

        async def claim():
            server = json.loads((machine.repo / ".mcp.json").read_text())["mcpServers"]["jetpack"]
            async with Client(StdioServerParameters(**server, env=machine.env, cwd=machine.repo)) as client:
                return await mcp_clients.call(client, "get_next_task", plan="1")

        assert asyncio.run(claim())["task"]["title"] == "Add a basket"
        plugin = machine.home / ".claude/skills/jetpack-queue"
        [stop] = json.loads((plugin / "hooks/hooks.json").read_text())["hooks"]["Stop"][0]["hooks"]
        event = json.dumps({"session_id": "one", "cwd": str(machine.repo)})
        said = machine.call("sh", "-c", f"CLAUDE_PLUGIN_ROOT={plugin}; {stop['command']}", given=event).stdout
        assert "1 pending message" in said
        assert "A directive" in machine.call(commands / "laneq", "list").stdout

        for undo in ([], ["--undo"]):
            for tool in tools:
                machine.jetpack("setup", tool, *undo)
        assert machine.git("status", "--short") == ""
        assert [path for path in (plugin, *commands.glob("*"), *machine.home.glob(".codex/*")) if path.exists()] == []
