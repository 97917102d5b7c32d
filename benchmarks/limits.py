"""Every stated limit, at its value and one past it, through the command line and with memory and time capped.

    python -m benchmarks.limits [WORD...]

At the limit the command must succeed. Past it, the refusal must name the limit and change nothing.
"""

import http.client
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.common import JETPACK, environment
from coordinator import Coordinator

MB = 2**20
MEMORY_MB, SECONDS, SECONDS_TO_REFUSE = 3000, 120, 20


def load(text):
    return ["load", "-"], text


def padded(size, opening="- a\n"):
    """A plan of `size` bytes, whose tasks have long descriptions."""
    task = opening + "".join(f"  {'Word ' * 19}\n" for _ in range(100))
    return (task * (size // len(task) + 1))[:size]


def list_lines(number):
    """Most are bullets in descriptions."""
    return "".join("  - b\n" if line % 100 else "- a\n" for line in range(number))


def dependencies(number):
    rows, rest = divmod(number, 1000)
    lines = [f"- [ ] T{n:04d} Part" for n in range(1, 1001)]
    lines += [f"- [ ] T{1001 + n} Join (depends on T0001 to T{last:04d})" for n, last in enumerate([1000] * rows)]
    lines += ["- [ ] T9999 Last (depends on T0001)"] * rest
    return ["load", "-", "--order", "stated"], "\n".join(lines)


def names(marker, number):
    """A long line of markers is no title, so each level gives a part of them."""
    parts = (",".join(f"n{n}" for n in range(start, number, 4)) for start in range(4))
    return "".join(
        f"{opening} a [{marker}: {part}]\n" for opening, part in zip(["#", "##", "###", "-"], parts, strict=True)
    )


def beads(size):
    issue = '{"id": "a", "title": "b"}'
    return issue + " " * (size - len(issue))


def chain_of_parents(jetpack, levels):
    parent = None
    for _ in range(levels):
        parent = jetpack.data.tasks.create("level", parent_id=parent).id
    return ["add", "deepest", "--parent", parent], ""


def planning(jetpack, size):
    Path(jetpack._store.driver.name).with_name("source.md").write_text(padded(size))
    return ["plan", "source.md", "--print-request"], ""


# The limit, how a refusal names it, and the arguments and input that reach a given size.
LIMITS = {
    "plan: bytes": (50 * MB, "50 MB", lambda _, n: load(padded(n))),
    "plan: list lines": (1_000_000, "1,000,000", lambda _, n: load(list_lines(n))),
    "plan: items": (200_000, "200,000", lambda _, n: load("- a\n" * n)),
    "plan: items in one chain": (200_000, "200,000", lambda _, n: load("1. a\n" * n)),
    "plan: levels": (32, "32", lambda _, n: load("".join(f"{'  ' * level}- [ ] a\n" for level in range(n)))),
    "plan: dependencies": (2_000_000, "2,000,000", lambda _, n: dependencies(n)),
    "plan: title": (2000, "2,000", lambda _, n: load("- " + "é" * n)),
    "plan: description": (MB, "1 MB", lambda _, n: load("- a\n\n  " + "b" * n)),
    "plan: skills": (1000, "1,000", lambda _, n: load(names("skills", n))),
    "plan: files": (1000, "1,000", lambda _, n: load(names("files", n))),
    "plan: estimate": (3650, "3650", lambda _, n: load(f"- a [estimate: {n}d]")),
    "plan: skill's name": (200, "200", lambda _, n: load(f"- a [skills: {'s' * n}]")),
    "plan: lane's name": (200, "200", lambda _, n: load(f"- a [lane: {'l' * n}]")),
    "plan: file's name": (500, "500", lambda _, n: load(f"- a [files: {'f' * n}]")),
    "plan: check": (20_000, "20,000", lambda _, n: load(f"- a [check: `{'é' * n}`]")),
    "plan: model's name": (200, "200", lambda _, n: load(f"- a [model: {'m' * n}]")),
    "task: levels": (32, "32", chain_of_parents),
    "task: title": (2000, "2,000", lambda _, n: (["add", "é" * n], "")),
    "task: description": (MB, "1 MB", lambda _, n: (["add", "a", "-f", "-"], "b" * n)),
    "task: skill's name": (200, "200", lambda _, n: (["add", "a", "--skills", "s" * n], "")),
    "task: lane's name": (200, "200", lambda _, n: (["add", "a", "--lane", "l" * n], "")),
    "task: file's name": (500, "500", lambda _, n: (["add", "a", "--files", "f" * n], "")),
    "task: check": (20_000, "20,000", lambda _, n: (["add", "a", "--check", "é" * n], "")),
    "task: model's name": (200, "200", lambda _, n: (["add", "a", "--model", "m" * n], "")),
    "edit: check": (20_000, "20,000", lambda _, n: (["edit", "1", "--check", "é" * n], "")),
    "edit: model's name": (200, "200", lambda _, n: (["edit", "1", "--model", "m" * n], "")),
    "task: delay": (3650, "3650", lambda _, n: (["add", "a", "--at", f"{n}d"], "")),
    "claim: agent's name": (200, "200", lambda _, n: (["next", "--agent", "a" * n], "")),
    "claim: lease": (3650, "3650", lambda _, n: (["next", "--lease", f"{n}d"], "")),
    "search: text": (200, "200", lambda _, n: (["search", "s" * n], "")),
    "run: workers": (256, "256", lambda _, n: (["run", "-n", str(n), "--", "echo", "done"], "")),
    "note: text": (8000, "8,000", lambda _, n: (["note", "1", "é" * n], "")),
    "derived plan: source": (500_000, "500 KB", planning),
    "import: bytes": (1000 * MB, "1000 MB", lambda _, n: (["import", "-"], beads(n))),
    "laneq: body": (MB, "1 MB", lambda _, n: (["laneq", "push"], "b" * n)),
    "queue: message": (MB, "1 MB", lambda _, n: (["queue", "add", "--stdin"], "b" * n)),
}
# The limit, the route, the type, and a body of a given size.
REQUESTS = {
    "http: body": (2 * MB, "/api/tasks", "application/json", lambda n: '{"title": "a"}'.ljust(n)),
    "http: plan": (50 * MB, "/api/plans", "text/markdown", padded),
    "http: result": (MB, "/api/tasks/1/complete", "application/json", lambda n: json.dumps({"result": "r" * n})),
}


def start(folder, arguments, **streams):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MB * MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)

    db = f"{folder}/jetpack.db"
    variables = environment() | {"HOME": folder, "JETPACK_DB": db, "LANEQ_DB": db}
    return subprocess.Popen([JETPACK, *arguments], cwd=folder, env=variables, preexec_fn=cap, text=True, **streams)


def reap(process):
    """The processor time and the megabytes that it used."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (MB if sys.platform == "darwin" else 1024)


def command(name, jetpack, folder, past):
    limit, wording, make = LIMITS[name]
    arguments, text = make(jetpack, limit + past)
    Path(folder, "input").write_text(text)
    del text  # A child's peak memory would count its parent's.
    before = jetpack.data.events.latest()
    with open(f"{folder}/input") as given, open(f"{folder}/errors", "w+") as errors:
        used = reap(process := start(folder, arguments, stdin=given, stdout=subprocess.DEVNULL, stderr=errors))
        errors.seek(0)
        message = errors.read()
    refused = process.returncode in (1, 2) and wording.replace(",", "") in message.replace(",", "")
    good = refused and jetpack.data.events.latest() == before if past else process.returncode == 0
    return good, *used, f"exit {process.returncode}: {message}"


def request(name, jetpack, folder, past):
    limit, route, kind, make = REQUESTS[name]
    token = json.loads(start(folder, ["token", "create", "t", "--json"], stdout=subprocess.PIPE).communicate()[0])
    server = start(folder, ["serve", "--port", "0", "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        link = http.client.HTTPConnection(urlsplit(json.loads(server.stdout.readline())["url"]).netloc, timeout=600)
        before = jetpack.data.events.latest()
        headers = {"Authorization": f"Bearer {token['token']}", "Content-Type": kind}
        link.request("POST", route, make(limit + past).encode(), headers)
        reply = link.getresponse()
        message = reply.read().decode()
    finally:
        server.terminate()
        used = reap(server)
    refused = reply.status in (400, 413, 422) and f"{limit // MB} MB" in message
    good = refused and jetpack.data.events.latest() == before if past else reply.status < 300
    return good, *used, f"status {reply.status}: {message}"


def main(*words):
    missed = 0
    for name in (name for name in (*LIMITS, *REQUESTS) if all(word in name for word in words)):
        notes, faults = [], []
        for past in (0, 1):
            with tempfile.TemporaryDirectory() as folder, Coordinator.open(f"{folder}/jetpack.db") as jetpack:
                jetpack.data.tasks.create("Something to claim")
                good, seconds, memory, said = (command if name in LIMITS else request)(name, jetpack, folder, past)
            notes.append(f"{'past it' if past else 'at it'} {seconds:.1f} s and {memory:,.0f} MB")
            if not good or (past and seconds > SECONDS_TO_REFUSE):
                faults.append(f"\n       {'past' if past else 'at'} it, {said.strip()[-300:]}")
        print(f"{'MISS' if faults else 'ok  '} {name}: {', '.join(notes)}{''.join(faults)}", flush=True)
        missed += bool(faults)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
