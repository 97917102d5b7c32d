"""Limits that cut, leave out or put aside, each at its value and one past it. Refusals are in benchmarks/limits.py.

Each function says whether all of something of that size is kept.
"""

import io
import os
from contextlib import chdir, nullcontext
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from coordinator.agents import mailbox
from coordinator.checkouts import huge_files, scratch
from coordinator.delivery import diffs
from coordinator.delivery.following import rules, texts
from coordinator.git import bounded, commits
from coordinator.github.model import Check, Comment, Overview, Result
from coordinator.plans.issues_wanted import Wanted
from coordinator.processes.log_cap import Cap
from coordinator.proof import junit
from coordinator.runner.evidence import audit_request
from coordinator.secrets.scanner import Scanner
from coordinator.secrets.stream import StreamMasker
from coordinator.service.operations import Service
from datalayer import Invalid, Refused
from datalayer.registries import sources
from datalayer.registries.feedback import Cause, Feedback
from datalayer.tasks import added

MB = 2**20


def file_of(size, name="file"):
    with open(name, "wb") as file:
        file.truncate(size)
    return name


def file_in_a_change(size):
    repository = SimpleNamespace(config=[], git=lambda *_, **__: "")
    clone = SimpleNamespace(path=Path.cwd(), repository=repository, index=SimpleNamespace(entries=dict))
    return not huge_files.among(clone, [file_of(size)])


def file_for_a_planner(size):
    file_of(size)
    return (scratch.copy_project(Path(f".copy-{size}")) / "file").exists()


def files_for_a_planner(number):
    os.makedirs("project", exist_ok=True)
    with chdir("project"):
        for name in range(number):
            file_of(0, str(name))
        return len(os.listdir(scratch.copy_project(Path(f".copy-{number}")))) == number


def log_of_a_command(size):
    with open(f"log-{size}", "a+b") as log:
        cap = Cap(log.fileno())
        cap.write(bytes(size))
        cap.cut_if_full()
        return os.path.getsize(log.name) == size


def half_a_line_of_output(size):
    return not StreamMasker(Scanner({})).feed(bytes(size))


def _patch_is_whole(*sizes):
    patch = b"".join(b"diff --git a\n" + b"+" * (size - 14) + b"\n" for size in sizes)
    repository = SimpleNamespace(reading=lambda *_, **__: nullcontext(io.BytesIO(patch)))
    return not bounded.patch(repository, most=diffs.MOST_BYTES, most_of_file=diffs.MOST_OF_FILE).is_cut


def diff_of_a_file(size):
    return _patch_is_whole(size)


def diff_of_a_change(size):
    return _patch_is_whole(*[990_000] * 10, size - 9_900_000)


def junit_report(size):
    Path("report").write_text("<a/>".ljust(size))
    return junit.read(Path("report")) is not None


def request_of_a_job(size):
    try:
        mailbox.send(Path("missing"), mailbox.Request(["a"], "a" * (size - len('[["a"], ""]'))))
    except Refused:  # It was sent, though nobody listens.
        return True
    except Invalid:
        return False


def digits_of_an_issue(number):
    try:
        return bool(Wanted.parse("9" * number))
    except Invalid:
        return False


def subject_of_a_commit(size):
    return "x" * size in commits.message("x" * size, "", [])


def gaps_of_an_audit(number):
    return len(audit_request.findings("GAP: a\n" * number)) == number


def failed_checks_of_a_commit(number):
    checks = [Check(str(name), Result.FAILED) for name in range(number)]
    return len(rules.decide(rules.Seen(Overview("open", "head"), checks), []).add) == number


def comment_in_a_task(size):
    work = rules.Work(Cause.REVIEW, "a", ("a",), review=Comment("a", "ada", "x" * size))
    return "x" * size in texts.draft(work, "url", "main", None).description


def reply_to_a_comment(size):
    return "x" * size in texts.reply(Feedback("1", Cause.THREAD, "a", ("a",), False), None, [], "x" * size)


def description_in_a_brief(size):
    with Service.open(":memory:") as jetpack:
        jetpack.data.tasks.create("Dig", description="x" * size)
        return "x" * size in jetpack.next("ada").brief


def text_of_a_plan_for_its_audit(size):
    with Service.open(":memory:") as jetpack:
        plan = jetpack.load(io.BytesIO(b"- Dig\n\n  " + b"x" * (size - 9))).plan
        return jetpack._store.read(lambda tx: sources.text_of(tx, plan.id)).content is not None


def why_a_run_ended(size):
    with Service.open(":memory:") as jetpack:
        jetpack.record_run("a", "here", 1, [])
        jetpack.end_run("a", "broken", "x" * size)
        return jetpack.stored_run("a").detail == "x" * size


def _all_may_run(number, *, in_a_chain=False, delay=None):
    with Service.open(":memory:") as jetpack:
        adder = jetpack.data.tasks.create("Dig")
        for _ in range(number):
            newest = jetpack._store.read(added.newest)
            task = jetpack.data.tasks.create("More", at=delay and adder.created_at + delay)
            if jetpack._store.write(lambda tx, id=adder.id, newest=newest: added.admit(tx, id, newest)):
                return False
            if in_a_chain:
                adder = task
        return True


def tasks_that_agents_add(number):
    return _all_may_run(number)


def generations_of_added_tasks(number):
    return _all_may_run(number, in_a_chain=True)


def minutes_until_an_added_task(number):
    return _all_may_run(1, delay=timedelta(minutes=number))


@pytest.mark.parametrize(
    ("is_kept", "limit"),
    [
        (file_in_a_change, 100_000_000),
        (file_for_a_planner, 1_000_000),
        pytest.param(files_for_a_planner, 5000, marks=pytest.mark.long),
        (log_of_a_command, 18 * MB),
        (half_a_line_of_output, 64 * 1024),
        (diff_of_a_file, 1_000_000),
        (diff_of_a_change, 10_000_000),
        pytest.param(junit_report, 50_000_000, marks=pytest.mark.long),
        (request_of_a_job, 16 * MB),
        (digits_of_an_issue, 9),
        (subject_of_a_commit, 200),
        (gaps_of_an_audit, 10),
        (failed_checks_of_a_commit, 10),
        (comment_in_a_task, 8000),
        (reply_to_a_comment, 3000),
        (description_in_a_brief, 50_000),
        (text_of_a_plan_for_its_audit, 300_000),
        (why_a_run_ended, 1000),
        (tasks_that_agents_add, 10),
        (generations_of_added_tasks, 3),
        (minutes_until_an_added_task, 60),
    ],
)
def test_a_limit_is_exact(is_kept, limit):
    assert (is_kept(limit), is_kept(limit + 1)) == (True, False)
