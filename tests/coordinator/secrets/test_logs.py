"""What commands print, on its way to a log."""

import os
import signal
from contextlib import closing
from pathlib import Path

import pytest

from coordinator.processes import log_cap
from coordinator.processes.logs import Log, Scribe
from tests.support.dummies import letters, token

MOST = log_cap.HEAD + 2 * log_cap.TAIL + 1000
TOKEN = token()


@pytest.fixture
def scribe():
    with open(os.devnull) as lock, closing(Scribe(lock.fileno())) as started:
        yield started


def numbered(first, last):
    return b"".join(b"%d %s\n" % (number, b"." * 1000) for number in range(first, last))


def test_a_log_keeps_its_beginning_and_its_end_and_its_follower_misses_nothing(scribe, tmp_path):
    read = b""
    with Log(tmp_path / "log") as log, (tmp_path / "log").open("rb") as follower:
        with scribe.copying_to(log, follower) as output:
            for first in range(0, 30_000, 3000):
                output.pipe.write(numbered(first, first + 3000))
                with output.held():
                    read += follower.read()
        read += follower.read()
    whole = numbered(0, 30_000)
    head, note = (tmp_path / "log").read_bytes().split(b"\n[... ")
    count, tail = note.split(b" bytes are left out ...]\n")
    assert (read == whole, whole.startswith(head), whole.endswith(b"\n" + tail)) == (True, True, True)
    assert len(whole) - int(count.replace(b",", b"")) == len(head) + len(tail) < MOST


def test_a_follower_that_has_fallen_behind_goes_on_from_the_gap(scribe, tmp_path):
    with Log(tmp_path / "log") as log, (tmp_path / "log").open("rb") as follower:
        with scribe.copying_to(log, follower) as output:
            output.pipe.write(numbered(0, 4000))
            with output.held():
                follower.read(log_cap.HEAD + 100)
            output.pipe.write(numbered(4000, 20_000))
        rest = follower.read()
    assert (rest.startswith(b"\n[... "), rest.endswith(numbered(19_000, 20_000))) == (True, True)


def test_what_jetpack_writes_itself_is_masked_and_capped_too(tmp_path, monkeypatch):
    monkeypatch.setattr(log_cap, "HEAD", 100)
    monkeypatch.setattr(log_cap, "TAIL", 100)
    with Log(tmp_path / "log") as log:
        for number in range(1000):
            log.write(f"{number} {TOKEN}\n".encode())
    text = (tmp_path / "log").read_text()
    assert (text[:11], text[-13:], len(text) < 400) == ("0 [masked]\n", "999 [masked]\n", True)


def test_half_a_line_counts_as_output(project, land):
    [id] = project.add("one")
    land("for tick in 1 2 3 4 5 6 7; do printf .; sleep 0.2; done", "--stall 1s --attempts 1")
    assert project.tasks.get(id).result.endswith("." * 7)


def holding(folder, secrets):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return [path for path in files if any(secret.encode() in path.read_bytes() for secret in secrets)]


def test_no_kind_of_secret_is_in_anything_that_a_run_writes_or_sends(project, claude):
    secrets = [TOKEN, *(letters(20, seed) for seed in ("variable", "file", "remote"))]
    project.commit({".gitignore": ".env\n", "app/code": ""})
    project.write({"app/.env": f'export DB="{secrets[2]}" # mine\n'})
    project.git("remote", "add", "origin", f"https://me:{secrets[3]}@example.invalid/app")
    project.env["SERVICE_TOKEN"] = secrets[1]
    words = " ".join(secrets)
    claude(f"""act 'echo {words}'; echo $N > file; jetpack note $T '{words}'
        [ $T != 1 ] || jetpack add 'Use {words}'
        [ $T = 1 ] && jetpack done $T -r 'With {words}' || jetpack ask $T -r 'Is it {words}?'; finish""")
    project.program("check", f"echo {words}")
    first, second = project.add("one", "two")
    options = ["--preset", "claude", "--verify", "check", "--notify", 'cat >> "$OUT/sent"']
    shown = project.finish(project.start(["--worktrees", *options]), code=5)
    masked = " ".join(["[masked]"] * 4)
    assert (project.tasks.get(first).result, project.tasks.get(second).note) == (f"With {masked}", f"Is it {masked}?")
    (project.out / "shown").write_text(shown + project.git("log", "--all"))
    assert masked in (project.out / "sent").read_text()
    assert holding(project.repo / ".jetpack", secrets) + holding(project.out, secrets) == []


def test_what_a_job_printed_while_its_run_was_suspended_is_masked_and_outlives_a_kill(project):
    project.add("one")
    job = f"""echo > "$OUT/began"; until [ -e "$OUT/go" ]; do sleep 0.02; done
        printf 'a {TOKEN[:20]}'; sleep 0.1; printf '{TOKEN[20:]} b'; echo > "$OUT/printed"; sleep 100"""
    runner = project.start("", job)
    project.written("began")
    runner.send_signal(signal.SIGSTOP)
    (project.out / "go").touch()
    project.written("printed")
    runner.kill()
    runner.communicate()
    [log] = project.repo.glob(".jetpack/logs/bd-*.log")
    assert log.read_text() == "a [masked] b"
    project.run("", "true")
