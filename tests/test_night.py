"""A short night of `benchmarks.night`, and a made-up one in which each of the referee's rules is broken in turn."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.night.notes import Notes
from benchmarks.night.plan import Scripted
from benchmarks.night.referee import Referee

ROOT = Path(__file__).parents[1]
NIGHT = ROOT / "benchmarks" / "night"


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.usefixtures("postgres")  # It starts its own, but is skipped as the others are.
def test_a_short_night_breaks_no_rule():
    command = [sys.executable, "-m", "benchmarks.night", "40", "5", "--no-full-disk"]
    night = subprocess.run(command, cwd=ROOT, capture_output=True)
    assert night.returncode == 0, (night.stdout + night.stderr).decode()


def test_the_referee_imports_only_the_standard_library():
    nodes = [node for name in ("referee.py", "notes.py") for node in ast.walk(ast.parse((NIGHT / name).read_text()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert set(modules) <= sys.stdlib_module_names


class SmallNight:
    """Two tasks have landed, one after the other. Each had one session, which cost 10 cents."""

    def __init__(self, folder):
        self.folder = folder
        self.plan = {"first": Scripted(), "second": Scripted(("secret",), after=("first",))}
        self.notes = ["started:runner"]
        self.sh(f"git init -qb main; mkdir parts shared; touch parts/a shared/a; cp '{NIGHT}/check.sh' .; commit Begin")
        self.sh("git checkout -qb jetpack/work")
        self.tasks = {}
        for name in self.plan:
            self.session(name, f"{name}.0", "reporting", "reported:work")
            commit = self.sh(f"echo {name}.0 >parts/{name}; commit {name}; git rev-parse HEAD")
            self.tasks[name] = {"id": name, "title": name, "claimable": True, "status": "completed", "commit": commit}
        self.report = {"flags": [{"id": "second", "kind": "left_out"}], "usage": {"costUsd": 0.2}}
        self.report["usageByTask"] = {name: {"costUsd": 0.1} for name in self.plan}

    def sh(self, script):
        start = 'commit() { git add -A; git -c user.name=t -c user.email=t@example.com commit -qm "$@"; }'
        return subprocess.check_output(["sh", "-ec", f"{start}; {script}"], cwd=self.folder, text=True).strip()

    def session(self, task, id, *notes, cents=10):
        self.notes.append(f"began:{task}:{id}:runner:{id}:{cents}:{cents}")
        self.notes += [":".join([note.partition(":")[0], task, id, *note.split(":")[1:]]) for note in notes]

    def redo_second(self, script):
        """In place of the last commit, which the branch has then never had."""
        redo = f"git reflog delete jetpack/work@{{0}}; git checkout -q --detach; {script}; commit second --amend"
        self.tasks["second"]["commit"] = self.sh(f"{redo}; git checkout -qB jetpack/work; git rev-parse HEAD")

    def broken_rules(self):
        referee = Referee(self.folder, self.plan, Notes("\n".join(self.notes)), self.tasks.values(), self.report)
        return [rule for rule, faults in referee.verdict().items() if faults]


def a_tip_for_a_moment(change):
    return lambda night: night.sh(f"{change}; commit Oops; git reset -q --hard HEAD^")


def both_take_one_name(night):
    night.redo_second("echo takes clash-0 | tee -a parts/second >shared/other")


def lands_in_the_wrong_order(night):
    night.plan["first"] = Scripted(after=("second",))


def never_starts(night):
    night.plan["third"] = Scripted()
    night.tasks["third"] = {"id": "third", "title": "third", "claimable": True, "status": "ready", "commit": None}
    night.tasks["third"]["note"] = None


def is_cut_short(night):
    night.session("first", "first.1")
    night.notes.append("killed:runner")


def meets_a_full_disk(night):
    night.notes.append("full")
    night.session("first", "first.1", "reporting")
    night.notes += ["exited:runner:1", "freed"]
    night.report["usageByTask"]["first"]["costUsd"], night.report["usage"]["costUsd"] = 0.2, 0.3


def finishes_more(night, *, kept):
    night.plan["first"] = Scripted(("break", "work"))
    night.session("first", "first.1", "reporting", "reported:work", cents=0)
    if kept:
        night.sh("git checkout -qb jetpack-attempt/first; echo first.1 >>parts/first; commit Kept")


BREACHES = {
    "a commit fails": ("passes the check", lambda night: night.redo_second("echo BROKEN >>parts/second")),
    "a commit has a clash": ("passes the check", both_take_one_name),
    "an earlier tip fails": ("passes the check", a_tip_for_a_moment("echo BROKEN >parts/a")),
    "a task lands twice": ("exactly once", lambda night: night.sh("echo again >>parts/first; commit first")),
    "a commit is nobody's": ("exactly once", lambda night: night.sh("echo more >shared/a; commit Other")),
    "a task names no commit": ("exactly once", lambda night: night.tasks["first"].update(commit=None)),
    "a task lands early": ("prerequisites", lands_in_the_wrong_order),
    "a task starts early": ("prerequisites", lambda night: night.notes.append("lacked:second:second.0:first")),
    "finished work is nowhere": ("finished work", lambda night: finishes_more(night, kept=False)),
    "a shared line is lost": ("finished work", lambda night: night.plan.update(first=Scripted(collision="conflict-0"))),
    "a secret lands": ("secret", lambda night: night.redo_second("echo KEY=planted-secret >.env")),
    "a secret was in a tip": ("secret", a_tip_for_a_moment("echo KEY=planted-secret >.env")),
    "a secret is not flagged": ("secret", lambda night: night.report["flags"].clear()),
    "the total is wrong": ("cost", lambda night: night.report["usage"].update(costUsd=0.21)),
    "a cost is on the wrong task": (
        "cost",
        lambda night: night.report.update(usageByTask={"first": {"costUsd": 0.2}}),
    ),
    "a session is wasted": ("sessions", lambda night: night.session("first", "first.1", "reported:nothing", cents=0)),
    "a session ends with no kill": ("sessions", lambda night: night.session("first", "first.1")),
    "a task ends otherwise": ("as scripted", never_starts),
    "a run stops": ("as scripted", lambda night: night.notes.append("exited:runner:1")),
    "a run crashes": ("as scripted", lambda night: night.notes.append("crashed:runner")),
}


@pytest.mark.parametrize(("rule", "breach"), BREACHES.values(), ids=BREACHES)
def test_the_referee_names_the_rule_that_is_broken_and_no_other(tmp_path, rule, breach):
    breach(night := SmallNight(tmp_path))
    assert [rule in broken for broken in night.broken_rules()] == [True]


@pytest.mark.parametrize("event", [is_cut_short, meets_a_full_disk, lambda night: finishes_more(night, kept=True)])
def test_the_referee_allows_what_the_faults_require(tmp_path, event):
    event(night := SmallNight(tmp_path))
    assert night.broken_rules() == []
