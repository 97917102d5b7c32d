import json
import re

import pytest

FIRST = "q-00000000000000000001-20300101T000000Z"
AWKWARD = "  \"say\" 'it' $HOME `id` $(id) !b \\n\r\n```\n\tü ☃\n\n"


def test_a_transcript_through_the_installed_command(shell, repository):
    printed = shell(
        """
        "$JETPACK" setup claude > /dev/null 2>&1
        claude-queue claim; echo "empty: $?"
        claude-queue add Run the full test suite and fix any failures
        printf 'Update the README\\n\\twith the new flags' | CLAUDE_SESSION_ID=s1 claude-queue add --stdin
        cd ../worktree
        export CLAUDE_SESSION_ID=s1
        id=$(claude-queue claim)
        claude-queue list
        claude-queue retry "$id"
        claude-queue peek
        claude-queue done "$id"; echo "not active: $?"
        claude-queue done "$(claude-queue claim)"
        claude-queue doctor
        claude-queue clear --yes
        """
    )
    assert re.sub(r"q-0{19}(\d)-\d{8}T\d{6}Z", r"Q\1", printed).replace(str(repository.parent), "").split("\n") == [
        "empty: 0",
        "Q1",
        "Q2",
        "Queue: /worktree",
        "Scope: session (s1) + shared",
        "Pending: 1  Active: 1",
        "active  Q1  Run the full test suite and fix any failures ",
        "pending Q2  Update the README  with the new flags",
        "requeued Q1",
        "Run the full test suite and fix any failures",
        "claude-queue: active message not found: Q1",
        "not active: 1",
        "completed Q1",
        "claude-queue 0.2.0",
        "Project: /worktree",
        "Identity: git:/shop/.git",
        "Scope: session (s1) + shared",
        "Queue: /shop/.jetpack",
        "Pending: 1",
        "Active: 0",
        "Status: OK",
        "cleared 1 message(s)",
        "",
    ]


def test_a_run_leaves_a_sessions_messages_and_its_agents_hook_is_silent(shell, repository):
    printed = shell(
        """
        CLAUDE_SESSION_ID=a "$JETPACK" queue add mine > /dev/null; "$JETPACK" add task > /dev/null
        export CLAUDE_SESSION_ID=a
        "$JETPACK" run -- sh -c 'echo {} | "$JETPACK" hook stop > heard' > /dev/null 2>&1; echo "exit $?"
        cat heard; "$JETPACK" queue count
        """
    )
    assert printed == "exit 0\n1\n"


def test_a_fleets_agent_is_in_no_session_whatever_it_inherits(queue, hook, monkeypatch):
    queue("add", "mine", session="a")
    with monkeypatch.context() as agent:
        agent.setenv("JETPACK_TASK_ID", "bd-0009"), agent.setenv("CLAUDE_SESSION_ID", "a")
        assert (queue("claim"), hook("session-end", "agent")) == ("", None)
        queue("add", "for anyone")
    assert (queue("adopt"), queue("peek")) == ("adopted 0 message(s)\n", "for anyone\n")


def test_every_front_gives_one_text_for_a_message(queue, cli):
    text = "long " * 500 + "\nend"
    id = queue("add", "--stdin", stdin=text)
    assert cli("laneq", "peek").out == f"#1 [P1]\n{text}\n"
    cli("edit", 1, "--title", "Reworded", "-d", "")
    assert queue("show", id) == cli("laneq", "next").out == "Reworded"


def test_racing_processes_lose_and_share_nothing(shell, repository):
    added = shell('for n in 1 2 3 4 5 6; do "$JETPACK" queue add $n & done; wait').split()
    claimed = shell('for n in 1 2 3 4 5 6 7; do CLAUDE_SESSION_ID=$n "$JETPACK" queue claim & done; wait').split()
    assert sorted(claimed) == sorted(added)
    assert sorted(int(id.split("-")[1]) for id in added) == [1, 2, 3, 4, 5, 6]


@pytest.mark.usefixtures("every_store")
class TestOnEveryStore:
    def test_first_in_first_out_across_own_and_shared(self, queue, cli):
        cli("add", "not a message", "-p", "critical")
        ids = [queue("add", "m", session=session) for session in (None, "a", "b", None, "a")]
        assert ids[0] == FIRST
        assert [queue("count", session=session) for session in (None, "a", "b")] == ["2\n", "4\n", "3\n"]
        assert queue("claim", session="a") == FIRST
        assert queue("retry", FIRST, session="a") == f"requeued {FIRST}\n"
        assert queue("show", FIRST, session="b", code=1) == f"claude-queue: message not found: {FIRST}\n"
        assert [queue("claim", session="a") for _ in range(5)] == [ids[0], ids[1], ids[3], ids[4], ""]
        assert queue("done", FIRST, session="a") == f"completed {FIRST}\n"
        assert queue("remove", ids[1], session="a") == f"removed {ids[1]}\n"
        assert queue("clear", "--yes", session="a") == "cleared 2 message(s)\n"
        assert queue("claim", session="b") == ids[2]

    def test_the_text_is_exact_and_shows_as_a_task(self, queue, cli):
        assert queue("show", queue("add", "--stdin", stdin=AWKWARD)) == queue("peek") == AWKWARD
        (task,) = cli("list", "--json").json
        assert (task["description"], task["title"], task["maxAttempts"]) == (AWKWARD, AWKWARD.split("\r")[0][2:], None)

    def test_a_fleet_takes_only_shared_messages(self, queue, cli):
        queue("add", "mine", session="a")
        shared = queue("add", "anyone's")
        assert cli("next", "--json", "--agent", "worker").json["task"]["title"] == "anyone's"
        assert cli("next", "--json", code=3).json["task"] is None
        cli("next", "--lane", "claude-queue", code=3)
        cli("claim", "1", code=4)
        assert "claimed by worker" in queue("done", shared, code=1)

    def test_a_long_turn_keeps_its_message_and_an_abandoned_one_comes_back(self, queue, cli, clock):
        queue("add", "long"), queue("add", "abandoned")
        long, abandoned = queue("claim", session="a"), queue("claim")
        for _ in range(4):
            clock.advance(days=1)
            assert [queue("claim"), queue("claim", session="b")] == [abandoned, ""]
        cli("next", code=3)
        assert queue("done", long, session="a") == f"completed {long}\n"

    def test_what_an_ended_session_left_can_be_adopted(self, queue, hook):
        ids = [queue("add", "m", session=session) for session in ("ended", "ended", "live", "killed")]
        queue("claim", session="ended"), queue("claim", session="killed")
        assert hook("session-start", "new") is None
        hook("session-end", "ended")
        assert "left 2 queued" in hook("session-start", "new")["systemMessage"]
        assert queue("sessions").splitlines() == [
            *("Session: ended (ended)", f"pending {ids[0]}  m ", f"pending {ids[1]}  m "),
            *("Session: live", f"pending {ids[2]}  m ", "Session: killed", f"active  {ids[3]}  m "),
        ]
        assert queue("adopt", session="new") == "adopted 2 message(s)\n"
        assert "not found" in queue("done", ids[0], session="new", code=1)
        assert "adopt --force" in queue("adopt", "killed", code=1)
        assert queue("adopt", "--force", "killed", ids[2]) == "adopted 2 message(s)\n"
        assert "not found" in queue("done", ids[3], session="killed", code=1)
        assert [queue("claim", session="new") for _ in ids] == ids


def test_a_person_may_reorder_hold_back_or_depend_on_a_message(queue, cli):
    ids = [queue("add", name) for name in ("one", "two", "three")]
    cli("add", "later", "--after", "2")
    cli("edit", "3", "--top"), cli("edit", "1", "--inbox")
    assert [line.split()[:2] for line in queue("list").splitlines()[3:]] == [
        ["pending", ids[2]],
        ["pending", ids[1]],
        ["waiting", ids[0]],
    ]
    assert "jetpack drop bd-0002" in queue("clear", "--yes", code=1)
    assert [queue("claim") for _ in ids] == [ids[2], ids[1], ""]


@pytest.mark.parametrize(
    ("variables", "options", "scope"),
    [
        ({"QUEUE_SESSION": "q", "SESSION_ID": "s"}, ["--shared"], "shared"),
        ({"QUEUE_SESSION": "", "SESSION_ID": "s"}, [], "shared"),
        ({"QUEUE_SESSION": "q", "SESSION_ID": "s"}, [], "session (q) + shared"),
        ({"SESSION_ID": "s", "CODE_HOST_SESSION_ID": "h"}, [], "session (s) + shared"),
        ({"SESSION_ID": "", "CODE_HOST_SESSION_ID": "h", "CODE_SESSION_ID": "c"}, [], "session (h) + shared"),
        ({"CODE_SESSION_ID": "c"}, [], "session (c) + shared"),
    ],
)
def test_the_scope(queue, monkeypatch, variables, options, scope):
    for name, value in variables.items():
        monkeypatch.setenv(f"CLAUDE_{name}", value)
    assert queue(*options, "list").splitlines()[1] == f"Scope: {scope}"


@pytest.mark.parametrize("store", [["--state-dir", "state"], ["--db", "one.db"]])
def test_projects_that_share_a_store_have_a_backlog_each(queue, repository, tmp_path, monkeypatch, store):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain").mkdir(), (tmp_path / "other").mkdir()
    for project in ("shop", "worktree", "plain"):
        queue(*store, "--project", project, "add", "m")
    counts = [queue(*store, "--project", project, "count") for project in ("shop", "plain", "other")]
    assert counts == ["2\n", "1\n", "0\n"]
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", "shop")
    assert (queue(*store, "count"), queue("count"), list(tmp_path.rglob(".jetpack"))) == ("2\n", "0\n", [])


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("--nope list", "", "unknown global option: --nope"),
        ("--project", "", "--project requires a directory"),
        ("--project nowhere list", "", "project directory does not exist: nowhere"),
        ("nope", "", "unknown command: nope (run 'claude-queue help')"),
        ("add --", "", "add requires a message or --stdin"),
        ("add --stdin", "", "message cannot be empty"),
        ("add --stdin more", "m", "add --stdin does not accept more arguments"),
        ("add --stdin", "a\0b", "the message is not text. Give it as UTF-8, with no NUL characters"),
        pytest.param("add --stdin", "é" * 2**20, "the message is over the limit of 1 MB. Put it", id="long"),
        ("show", "", "show requires one message ID"),
        ("show ../bad", "", "invalid message ID: ../bad"),
        (f"remove {FIRST}", "", f"message not found: {FIRST}"),
        (f"retry {FIRST}", "", f"active message not found: {FIRST}"),
        ("clear", "", "clear is destructive; confirm with: clear --yes"),
        ("adopt nobody", "", "no other session has messages as nobody"),
    ],
)
def test_errors_change_nothing(queue, tmp_path, arguments, stdin, message):
    assert queue(*arguments.split(), stdin=stdin, code=1).startswith(f"claude-queue: {message}")
    assert list(tmp_path.iterdir()) == []


def test_an_empty_queue_is_silent_and_creates_no_store(queue, tmp_path):
    assert [queue(name) for name in ("claim", "peek", "count", "-V")] == ["", "", "0\n", "0.2.0\n"]
    assert queue("clear", "--yes") == "cleared 0 message(s)\n"
    assert list(tmp_path.iterdir()) == []


def test_options_after_add_are_words_and_elsewhere_jetpacks_work(queue, cli):
    id = queue("add", "--", "--stdin", "and", "--json")
    assert json.loads(queue("show", id, "--json"))["description"] == "--stdin and --json\n"
    assert cli("--json", "queue", "claim").json["messageId"] == id
    assert cli("queue", "--json", "show", "x", code=1).json["error"]["code"] == "invalid"


def test_a_listing_is_short_and_cannot_redraw_the_terminal(queue):
    queue("add", "\x1b[2J" + "é" * 5000), queue("add", "")
    assert [line[49:] for line in queue("list").splitlines()[3:]] == ["\\x1b[2J" + "é" * 84, " "]


@pytest.mark.parametrize("name", ["queue", "hook"])
def test_the_help_fits_and_has_an_example(cli, name):
    text = cli(name).out
    assert text == cli(name, "--help").out
    assert "Example:" in text
    assert max(map(len, text.splitlines())) <= 80
