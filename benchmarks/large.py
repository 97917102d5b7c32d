"""Commands at a usual size and at ten times it: on 50 and 500 landed tasks, 2,000 and 20,000 open ones, and so on.

Commands are timed in CPU seconds, with their children. Name `landed`, `open` or `github` to run only that part.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.board import board, fetch
from benchmarks.common import JETPACK, environment, flat_plan, plan, report
from coordinator.git import commits
from coordinator.service.operations import Service
from datalayer.model.changes import Change, Kind, Size, State, Verdict, text_digest
from tests.support.github import GitHub
from tests.support.hosted_issues import Issues

ROUNDS = 3
BRANCH = "jetpack/work"
SHAPES = {"with dependencies": plan, "in one group": flat_plan}
TASK = {"with dependencies": "1.1.25.1", "in one group": "1.500"}


class Project:
    def __init__(self, folder):
        self.folder = folder / "repo"
        self.folder.mkdir(parents=True)
        self.db = str(self.folder / ".jetpack" / "jetpack.db")
        self.variables = environment() | {"HOME": str(folder), "JETPACK_SANDBOX": "off"}
        self.run("git", "init", "-qb", "main")
        self.run("git", "config", "user.name", "A")
        self.run("git", "config", "user.email", "a@example.com")
        self.commit("shared.txt", "1\n2\n3\n4\n")

    def run(self, *command, given=None, **variables):
        options = {"cwd": self.folder, "env": self.variables | variables, "capture_output": True, "text": True}
        done = subprocess.run(command, input=given, check=False, **options)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        return done.stdout

    def commit(self, name, text):
        (self.folder / name).write_text(text)
        self.run("git", "add", name)
        self.run("git", "commit", "-qm", f"Write {name}")

    def seconds(self, *words):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.run(JETPACK, *words)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def git_processes(self, *words):
        programs = self.folder.parent / "programs"
        programs.mkdir(exist_ok=True)
        (programs / "calls").write_text("")
        (programs / "git").write_text(f'#!/bin/sh\necho >> "{programs}/calls"\nexec {shutil.which("git")} "$@"\n')
        (programs / "git").chmod(0o755)
        self.run(JETPACK, *words, PATH=f"{programs}:{os.environ['PATH']}")
        return len((programs / "calls").read_text())


def with_landed_tasks(folder, size, groups=1):
    """As a run would leave it, but from one git process. Each task adds a file, and a line to one that all share.
    The groups take turns."""
    project = Project(folder)
    sections = (f"## Area {number}\n{flat_plan(size // groups)}" for number in range(groups))
    project.commit("plan.md", f"# Large\n{''.join(sections)}")
    project.run(JETPACK, "load", "plan.md")
    with Service.open(project.db) as service:
        tasks = sorted(service.data.tasks.list(leaves_only=True), key=lambda task: int(task.id.rpartition(".")[2]))
        shared = (project.folder / "shared.txt").read_text()
        stream = f"reset refs/heads/{BRANCH}\nfrom refs/heads/main\n"
        for task in tasks:
            shared += f"{task.id}\n"
            text = commits.message(task.title, "Done", [commits.TASK + task.id, f"{commits.ATTEMPT}{task.id}-1"])
            stream += f"commit refs/heads/{BRANCH}\ncommitter A <a@b> 0 +0000\ndata {len(text)}\n{text}"
            stream += f"M 644 inline src/{task.id}\ndata 2\nx\nM 644 inline shared.txt\ndata {len(shared)}\n{shared}\n"
        project.run("git", "fast-import", "--quiet", given=stream)
        landed = project.run("git", "rev-list", "--reverse", f"main..{BRANCH}").split()

        def record():
            for task, commit in zip(tasks, landed, strict=True):
                claim = service.claim(task.id, "worker")
                service.record_attempt(claim, phase="land", branch=BRANCH, cost_usd=0.5, last_words="All went well")
                change = Change(0, task.id, 1, f"{task.id}-1", Kind.WORK, State.PROPOSED, BRANCH, "", commit)
                change = change._replace(answers=text_digest(task), verdict=Verdict.PROVED, size=Size(2, 2, 0))
                service.record_landing(service.add_change(claim, change), commit)
                service.complete_with_commit(claim, "Done", commit)

        service.atomically(record)
    return project


def compare(name, sides, measure, at_most):
    rounds = [[measure(side) for side in sides] for _ in range(ROUNDS)]
    small, large = (median(times) for times in zip(*rounds, strict=True))
    report(name, large / small, at_most=at_most, detail=f"{small * 1000:.1f} and {large * 1000:.1f} ms")


def compare_command(sizes, projects, command, at_most):
    compare(f"{command}, {sizes}", projects, lambda project: project.seconds(*command.split()), at_most)


def compare_route(sizes, projects, path, at_most):
    with ExitStack() as stack:
        links = [stack.enter_context(board(it.db, it.folder))[0] for it in projects]
        compare(f"{path}, {sizes}", links, lambda link: median(fetch(link, path)[0] for _ in range(5)), at_most)


def landed_tasks(folder):
    sizes = "500 over 50 landed tasks"
    projects = [with_landed_tasks(folder / f"landed {size}", size) for size in (50, 500)]
    for command in ("diff 1", "show 1", "show 1.1.1.20", "report", "stop"):
        compare_command(sizes, projects, command, 2)
    compare_route(sizes, projects, "/board/tasks/bd-0001/change", 2)
    projects[1].commit("other.txt", "The user's own\n")
    report("git processes to deliver 500 tasks", projects[1].git_processes("deliver"), at_most=50)


def open_tasks(folder):
    for shape, make in SHAPES.items():
        sizes = f"20,000 over 2,000 tasks {shape}"
        projects = [Project(folder / f"{shape} {size}") for size in (2000, 20_000)]
        for project, size in zip(projects, (2000, 20_000), strict=True):
            project.run(JETPACK, "load", "-", given=make(size))
            with Service.open(project.db) as service:
                service.ask(service.next("ada"), "How?")
                service.next("ada")
        for command in ("status", "report", f"why {TASK[shape]}", "stop"):
            compare_command(sizes, projects, command, 1.5)
        compare_route(sizes, projects, "/api/status", 1.5)


def on_github(stack, folder, size):
    """A delivered plan with `size` tasks, review threads and labelled issues, on a mock that this process serves."""
    project = with_landed_tasks(folder, size)
    hub = stack.enter_context(GitHub(folder / "github"))
    project.variables |= hub.env
    project.run("git", "remote", "add", "origin", f"{hub.repository.url}.git")
    project.run("git", "push", "-qu", "origin", "main")
    project.run(JETPACK, "deliver", "--pr")
    issues = Issues(hub)
    for number in range(size):
        issues.add(number + 2, f"Mend the part numbered {number}", labels=["agent"])
        hub.pulls[0].add_thread("shared.txt", ("maintainer", f"Change line {number + 1}"), line=number + 1)
    return project


def github(folder):
    """After the first round, these find nothing new."""
    if not shutil.which("gh"):
        print("gh is not installed, so follow and load --issues were not timed")
        return
    with ExitStack() as stack:
        projects = [on_github(stack, folder / f"github {size}", size) for size in (10, 100)]
        for command in ("follow 1", "load --issues label:agent"):
            compare_command("100 over 10 threads and issues", projects, command, 10)


PARTS = {"landed": landed_tasks, "open": open_tasks, "github": github}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
