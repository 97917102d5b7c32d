"""`jetpack.toml`, as far as the settings that `jetpack run` makes of it. No run starts."""

import io
import os
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

from benchmarks.fuzz.edits import edit_lines
from coordinator import cli
from coordinator.cli import project_file
from coordinator.cli.commands import run
from datalayer import Invalid

SEEDS = [
    '[run]\nworktrees = true\ncommand = "sh -c true"\nsetup = "true"\nverify = "true"\nworkers = 2\nbatch = 2\n',
    '[run]\ncommand = ["sh", "-c", "true"]\nuntil = 07:00:00\ntimeout = "30m"\nstall = 0\nskills = "go,sql"\n',
    '[run]\nlease = "5m"\n[workers.a]\ncommand = "sh"\ncount = 2\nskills = ["go"]\n[workers.b]\ncommand = ["sh"]\n',
]
KEYS = [
    *("agent", "allow", "attempts", "backoff", "batch", "branch", "budget", "command", "count", "db"),
    *("fleet", "json", "keep-work", "lane", "lease", "max-tokens", "n", "no-base-check", "no-worktrees", "notify"),
    *("org", "plan", "preset", "remote", "review", "setup", "skills", "stall", "timeout", "until"),
    *("verify", "verify-jobs", "watch", "workers", "worktrees", "help", "config", "workers.c", "workers.c.preset"),
]
TEXTS = [
    *(
        "",
        " ",
        "sh",
        "-",
        "--",
        "'",
        "~",
        "~nobody/x",
        ".",
        "a\\nb",
        "\\u0000",
        "\\u001b[2J",
        "é",
        "٣",
        "²",
        "x" * 5000,
    ),
    *("claude", "human", "5m", "1e9d", "9" * 5000 + "s", "99999999999d", "-1s", "25:00", "0001-01-01", "$5", "file:"),
    *("jetpack.toml", "jetpack ", "a://[", "file://a/b", ":memory:"),
]
VALUES = [
    *(f'"{text}"' for text in TEXTS),
    *("true", "false", "0", "1", "-1", "257", "9" * 30, "0x" + "f" * 5000, "1.5", "1e308", "nan", "inf", "[]", "{}"),
    *('[""]', '["sh", "\\u0000"]', '["sh", 1]', "[[]]", '{command = "sh"}', "07:00:00", "23:59:59.999999"),
    *("2031-01-01", "0001-01-01T00:00:00", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
]
TABLES = ["[run]", "[[run]]", "[workers]", "[[workers]]", '[workers.""]', '[workers."a\\nb"]', "[[workers.d]]"]


def edit(text, rng):
    lines = text.split("\n")
    at = rng.randrange(len(lines))
    if rng.random() < 0.1:
        return edit_lines(text, rng, TABLES, [*"\"'[]{}=.#\\ ,\r\ufeff"])
    if rng.random() < 0.5 and "=" in lines[at]:
        lines[at] = f"{lines[at].partition('=')[0]}= {rng.choice(VALUES)}"
    else:
        lines.insert(at + 1, f"{rng.choice(KEYS)} = {rng.choice(VALUES)}")
    return "\n".join(lines)


def configuring(data):
    Path(project_file.NAME).write_bytes(data)
    os.environ["JETPACK_DEBUG"] = "1"  # A fault of ours is then raised.
    with suppress(Invalid):
        project_file.preset()
    with patch.object(run, "conduct") as start, redirect_stderr(io.StringIO()) as said, redirect_stdout(io.StringIO()):
        status = cli.run(["run"])
    assert (status == 0) == start.called, "it neither runs nor refuses"
    if start.called:
        settings = start.call_args.args[2]
        assert settings.crews, "it has no workers"
        assert "\0" not in "".join(word for crew in settings.crews for word in crew.command), "it cannot be started"
    else:
        assert said.getvalue().strip(), "it is refused with no cause"


TARGETS = {"project-file": (configuring, edit, lambda: SEEDS)}
