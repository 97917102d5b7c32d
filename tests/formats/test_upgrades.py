"""The released code works on two plans, and is interrupted. This code finishes them, and opens their pull requests."""

import json
import re
import shutil
import signal
import sys
import threading
from collections import Counter

import pytest

from tests.formats import releases
from tests.formats.releases import PATIENCE_SECONDS, ROOT, Machine, until
from tests.support import dummies
from tests.support.github import GitHub
from tests.support.github_pulls import Check
from tests.support.github_server import Response, Server

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

# Both ask the test what to do, since a sandbox lets them write nothing that it could read.
AGENT = """[ "$*" = --version ] && exec echo 2.1.358
set -e
script=$(curl -fsS --noproxy '*' --data-binary @- "%s/${JETPACK_ROLE:-work}/${JETPACK_TASK_ID:-}")
eval "$script"
"""
CHECK = """curl -fsS --noproxy '*' -d "$(ls)" %s/check/ && ! ls broken.txt && sh test_price.sh\n"""
DIE_IN_MIGRATION = """
import os
from coordinator import Coordinator
from datalayer.engine import migrations
migrations.steps(migrations.FORMAT).append(lambda driver: os.kill(os.getpid(), 9))
Coordinator.open()
"""
SHOP = ["base", "on-top", "asked", "failed", "untouched", "regretted"]
NEWS = ["first", "in-check", "queued", "leaky", "in-job"]
SHOP_OF_0_2 = ["waiting", "approved", "turned-down", "rejected", "reverted", "to-revert", "no-more"]
MARKERS = {"on-top": " [after: Write base.txt]", "untouched": " [after: Write asked.txt]"}


class Model:
    """Plays the agents' model, and counts what it is paid for. A task's nth session adds n to its file."""

    def __init__(self):
        self.titles = {}
        self.sessions = Counter()
        self.reached = {"check": threading.Event(), "job": threading.Event()}
        self.may_go_on = threading.Event()
        self.server = Server(self._respond)
        self.server.handle_error = lambda *_: None  # A caller that was held may have been killed.

    def close(self):
        self.may_go_on.set()
        self.server.close()

    def _hold(self, place):
        self.reached[place].set()
        self.may_go_on.wait(PATIENCE_SECONDS)

    def _respond(self, request):
        _, role, id = request.path.split("/")
        text = request.body.decode()
        if role == "check":
            if "in-check.txt" in text:
                self._hold("check")
            return Response(b"")
        if role == "hold":
            self._hold("job")
            return Response(b"")
        if role != "work":
            return self._reply("", "VERDICT: APPROVE")
        title = self.titles[id]
        if title in ("queued", "leaky"):  # They must not overtake the change whose check is held.
            self.reached["check"].wait(PATIENCE_SECONDS)
        self.sessions[title] += 1
        script = f"rm -f broken.txt key.py; echo {self.sessions[title]} >>{title}.txt"
        if self.sessions[title] == 1:
            script += {
                "asked": '; jetpack ask "$JETPACK_TASK_ID" -r "Which colour?" >&2',
                "failed": "; echo 1 >broken.txt",
                "on-top": "; git add .; git commit -qm Mine; echo 1 >more.txt",
                "queued": "; echo 2 >price; echo 'grep -q 2 price' >test_price.sh",
                "leaky": f"; echo 'KEY = \"{dummies.token()}\"' >key.py",
                "in-job": f"; echo 1 >half.txt; curl -fsS --noproxy '*' {self.server.url}/hold/",
            }.get(title, "")
        return self._reply(script, f"The result of {title}")

    def _reply(self, script, words):
        result = {"type": "result", "subtype": "success", "result": words, "total_cost_usd": 0.25}
        return Response(f"{script}\necho '{json.dumps(result)}'\n".encode())


def plan(name, titles):
    """Each task needs a skill of its own name, by which a run can be given that task alone."""
    return f"# {name}\n\n" + "".join(
        f"- [ ] Write {title}.txt [skills: {title}]{MARKERS.get(title, '')}\n" for title in titles
    )


class Evening:
    """What a user of one release does."""

    def __init__(self, release, machine, model, hub):
        self.release = release
        self.machine = machine
        self.model = model
        self.hub = hub
        self.shop = SHOP + SHOP_OF_0_2 if release == "0.2.0" else SHOP
        self.ids = {}
        self.options = ["--preset", "claude", "--worktrees", "--verify", "sh check.sh"]

    def begin(self):
        machine = self.machine
        machine.jetpack("setup", "claude")
        if self.release == "0.2.0":
            machine.jetpack("init", "--verify", "sh check.sh")
            self.options = []
        machine.commit({"shop.md": plan("Shop", self.shop), "news.md": plan("News", NEWS)})
        machine.git("push", "-q")
        for file in ("shop.md", "news.md"):
            loaded = machine.jetpack("load", file)
            self.ids[file] = loaded["plan"]["id"]
            self.ids |= {task["requiredSkills"][0]: task["id"] for task in loaded["tasks"] if task["claimable"]}
        self.model.titles = {id: title for title, id in self.ids.items()}

    def run(self, title, *options):
        self.machine.call("jetpack", "run", *self.options, "--skills", title, *options, code=None)

    def reject(self, title, *options):
        self.machine.jetpack("reject", self.ids[title], "-r", "Not like that", *options)

    def work(self):
        self.run("base")
        self.run("first")
        if self.release == "0.2.0":
            self.machine.jetpack("deliver", self.ids["shop.md"], "--pr")
        for title in ("on-top", "asked", "failed", "regretted"):
            self.run(title, "--attempts", "1")
        if self.release == "0.2.0":
            self._review()

    def _review(self):
        for title in ("rejected", "reverted", "to-revert", "no-more"):
            self.run(title)
        for title in ("waiting", "approved", "turned-down"):
            self.run(title, "--review", "human")
        for title in ("reverted", "no-more"):
            self.reject(title, "--revert")
            self.run(title, "--until", "0s")
        self.machine.jetpack("drop", self.ids["no-more"])
        self.machine.jetpack("approve", self.ids["approved"])
        self.reject("turned-down")
        self.reject("rejected")
        self.reject("to-revert", "--revert")

    def start_last_run(self):
        """Returns once one task is in its check, two wait behind that, and an agent is at work on another."""
        workers = ["-n", "1", "--verify-jobs", "1"] if self.release == "0.2.0" else ["-n", "4"]
        runner = self.machine.start("jetpack", "run", *self.options, "--plan", self.ids["news.md"], *workers)
        until(lambda: self.model.reached["check"].is_set() and self.model.reached["job"].is_set())
        saved = "log", "--all", "--format=", "--name-only"
        until(lambda: {"queued.txt", "leaky.txt"} <= set(self.machine.git(*saved).split()))
        if self.release == "0.2.0":  # It records a job's session a moment after the job has begun.
            in_job = {"item_id": self.ids["in-job"], "preset": "claude"}
            until(lambda: any(in_job.items() <= record.items() for record in exported(self.machine)))
        return runner


@pytest.fixture
def evening(release, new_store, tmp_path, tmp_path_factory):
    model = Model()
    with Machine(tmp_path) as machine, GitHub(tmp_path / "github") as hub:
        machine.install(releases.source(release, tmp_path_factory.getbasetemp()))
        machine.program("claude", AGENT % model.server.url)
        machine.commit({"check.sh": CHECK % model.server.url, "price": "1\n", "test_price.sh": "grep -q 1 price\n"})
        hub.serve(machine, shutil.which("gh"))
        hub.ci = lambda commit: [Check("tests")]
        address = new_store()
        if address.startswith("postgres"):
            machine.env["JETPACK_DB"] = address
        made = Evening(release, machine, model, hub)
        made.begin()
        yield made
        model.close()


def exported(machine):
    records = map(json.loads, machine.call("jetpack", "export").stdout.splitlines())
    return [record for record in records if record["type"] not in ("jetpack", "stale", "end")]


def lost(before, after):
    """The records that are not there any more, leaving aside fields that are spelt anew or that a live run changes."""
    changing = {"origin", "terms", "phase", "settings", "last_reading", "pending_change", "lease_until", "seen_at"}
    kept = ({name: value for name, value in record.items() if name not in changing} for record in before)
    return [record for record in kept if not any(record.items() <= other.items() for other in after)]


def files(repository, commit):
    """The sessions that each file has the work of."""
    names = [name for name in repository.files(commit) if name.endswith(".txt")]
    return {name.removesuffix(".txt"): " ".join(repository.git("show", f"{commit}:{name}").split()) for name in names}


def upgrade(machine, *, is_killed):
    before = exported(machine)
    if is_killed:
        machine.call(sys.executable, "-c", DIE_IN_MIGRATION, code=-signal.SIGKILL)
        assert exported(machine) == before
    machine.install(ROOT)
    machine.jetpack("doctor")
    assert lost(before, exported(machine)) == []


@pytest.mark.parametrize("release", releases.COMMITS)
@pytest.mark.parametrize(
    ("new_store", "ending"),
    [("file", "killed"), ("postgres", "killed"), ("file", "stopped"), ("file", "alive"), ("postgres", "alive")],
    indirect=["new_store"],
)
def test_an_interrupted_evening_is_finished_and_delivered(evening, release, ending):
    machine, model, hub, ids = evening.machine, evening.model, evening.hub, evening.ids
    evening.work()
    runner = evening.start_last_run()
    if ending == "killed":
        machine.kill(runner)
    elif ending == "stopped":
        runner.send_signal(signal.SIGTERM)
        runner.communicate(timeout=PATIENCE_SECONDS)
    pushed = [pull.head for pull in hub.pulls]
    users_commit = machine.git("rev-parse", "HEAD")
    tip = machine.git("rev-parse", "jetpack/work")

    upgrade(machine, is_killed=ending == "killed")
    if ending == "alive":  # It must end by itself, and land nothing.
        print(runner.communicate(timeout=PATIENCE_SECONDS)[0])
        assert (runner.returncode, machine.git("rev-parse", "jetpack/work")) == (1, tip)
    model.may_go_on.set()
    assert "A run is under way" not in machine.call("jetpack", "report").stdout
    assert [file["path"] for file in machine.jetpack("diff", ids["on-top"])["files"]] == ["more.txt", "on-top.txt"]

    if ending != "killed":
        hub.repository.push("main", "echo theirs >theirs.md")
    machine.jetpack("retry", ids["asked"], "-r", "Green")
    machine.jetpack("retry", ids["failed"])
    evening.reject("regretted", "--revert")
    if release == "0.2.0":
        machine.jetpack("approve", ids["waiting"])
    for file in ("shop.md", "news.md"):
        machine.call("jetpack", "run", *evening.options, "--plan", file, "--pr")

    shop = {"base": "1", "on-top": "1", "untouched": "1", "asked": "1 2", "failed": "1 2", "regretted": "2"}
    if release == "0.2.0":
        shop |= {"waiting": "1", "approved": "1", "turned-down": "1 2", "rejected": "1 2"}
        shop |= {"reverted": "2", "to-revert": "2"}
    news = {"first": "1", "in-check": "1", "queued": "1", "leaky": "1 2", "in-job": "1 2"}
    half = {"half": "1"}
    if (release, ending) == ("0.1.0", "killed"):  # Its job's files are in a folder that a flag names.
        [kept] = machine.repo.glob(".jetpack/kept/*/tree")
        assert (kept / "half.txt").exists()
        news["in-job"] = "2"
        half = {}
    repository = hub.repository
    assert [files(repository, pull.head) for pull in hub.pulls] == [shop | {"more": "1"}, news | half]
    del model.sessions["no-more"]
    assert model.sessions == {title: int(sessions[-1]) for title, sessions in (shop | news).items()}
    for pull, file, titles in zip(hub.pulls, ("shop.md", "news.md"), (shop, news), strict=True):
        assert (pull.state, pull.is_draft) == ("OPEN", False)
        assert set(re.findall(r"\[x\] Write (\S+)\.txt", repository.git("show", f"{pull.head}:{file}"))) == set(titles)
        assert set(re.findall(r"The result of (\S+)", pull.body)) >= set(titles) - {"in-check", "queued"}
        subjects = repository.git("log", "--no-merges", "--format=%s", f"main..{pull.head}")
        assert sorted(re.findall(r"(?m)Write (\S+)\.txt$", subjects)) == sorted(titles)
        assert "Merge" not in subjects
    assert all(repository.git("merge-base", head, hub.pulls[0].head) == head for head in pushed)
    assert len(machine.git("log", "--format=%h", "jetpack/work", "--", "turned-down.txt").split()) <= 1

    assert machine.jetpack("show", ids["queued"])["evidence"]["verdict"] == "tests_changed"
    assert dummies.token() not in repository.git("log", "--all", "--patch")

    machine.jetpack("clean")
    machine.jetpack("doctor")
    assert (machine.git("rev-parse", "HEAD"), machine.git("status", "--short")) == (users_commit, "")
    assert len(machine.git("worktree", "list").splitlines()) == (1 if half else 2)
