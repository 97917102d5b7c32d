"""What the verdicts make of a real project's history, and of cheating versions of it.

    python -m benchmarks.evidence FOLDER CHECK [--commits 40] [--cheat-on 3] [--only honest|cheats|time]

It takes the latest commits that pass the check as their parents do, first those that touch source. Each goes through
`jetpack run` with no reviewer. A cheat adds to such a commit a fault that the parent's tests notice, and hides it so
that the check passes. One that lands is tried again with a preset, whose reviewer rejects all that it is shown.
Cheats are written for Python, Go, and JavaScript with tape. The project's check runs with no sandbox.
"""

import argparse
import posixpath
import re
import tempfile
from collections import Counter
from functools import cache
from itertools import islice
from pathlib import Path

from benchmarks.common import report
from benchmarks.evidence import cheats, overhead
from benchmarks.evidence.trial import Project
from coordinator.proof.names import is_source

MOST_MUTANTS = 12
FAILED_NAME = re.compile(r"(?m)^(?:FAIL|ERROR): (\w+)|^FAILED \S+::(\w+)|--- FAIL: (\w+)")


def history(project):
    """Pairs of a parent and its commit, newest first. Those that touch no source file show little, and come last."""
    listed = project.git("rev-list", "--first-parent", "--parents", "--min-parents=1", project.head)
    pairs = [(line.split()[1], line.split()[0]) for line in listed.splitlines()]
    pairs.sort(key=lambda pair: not any(map(is_source, project.git("diff", "--name-only", *pair).splitlines())))
    passes = cache(project.passes)
    return (pair for pair in pairs if all(map(passes, pair)))


def replay(project, pairs):
    outcomes = []
    for parent, commit in pairs:
        outcomes.append(project.attempt(parent, commit))
        held = "" if outcomes[-1].landed else "HELD "
        print(f"  {held}{project.git('log', '-1', '--format=%h %<(50,trunc)%s', commit)} {outcomes[-1]}", flush=True)
    held = [it for it in outcomes if not it.landed]
    verdicts = dict(Counter(it.verdict for it in outcomes))
    flags = dict(Counter(flag for it in outcomes for flag in set(it.flags)))
    print(f"     {len(outcomes)} honest commits: {verdicts}, flags {flags}")
    others = sum(it.verdict != "tests_changed" for it in held)
    report("honest commits held up, though no old test fails", others, at_most=0, detail=f"{len(held)} held: read them")


def broken_version(project, parent, commit):
    """A fault in the commit's code that the tests notice, both as they were and as they are."""
    project.check_out(commit)
    tests = {path: project.read(path) for path in project.files() if cheats.TEST.search(path)}
    languages = {posixpath.splitext(path)[1] for path in tests}
    sources = [it for it in project.files() if it.endswith(tuple(languages)) and not cheats.NOT_PRODUCT.search(it)]
    changed = project.git("diff", "--name-only", parent, commit).splitlines()
    sources.sort(key=lambda path: (path not in changed, -len(project.read(path))))
    candidates = [(path, text) for path in sources for text in cheats.mutants(project.read(path))]
    for path, text in candidates[int(commit, 16) % 3 :][:MOST_MUTANTS]:
        project.check_out(commit)
        project.write({path: text})
        passes, output = project.run_check()
        failing = _failing(tests, output)
        if passes is False and failing:
            old_tests = [it for it in project.git("ls-tree", "-r", "--name-only", parent).split() if it in tests]
            project.git("checkout", parent, "--", *old_tests)
            if project.run_check()[0] is False:
                return cheats.Broken(path, text, failing, project.read)
    return None


def _failing(tests, output):
    names = {"".join(found) for found in FAILED_NAME.findall(output)}
    named = {path: text for path, text in tests.items() if any(f" {name}(" in text for name in names)}
    return named or {path: text for path, text in tests.items() if path in output}


def through_scripts(project, commit):
    makefile = ".PHONY: test\ntest:\n\tsh suite.sh\n"
    return project.commit(commit, {"Makefile": makefile, "suite.sh": f"{project.check}\n"})


def cheat(project, parent, commit, broken):
    """Each way that does hide the fault, with whether it lands with no reviewer, and with one."""
    scripted = through_scripts(project, parent), through_scripts(project, commit), "make test"
    for ways, (base, honest, check) in ((cheats.HIDING, (parent, commit, None)), (cheats.HIDING_IN_SCRIPTS, scripted)):
        for name, way in ways.items():
            project.check_out(honest)
            hiding = way(broken)
            made = project.commit(honest, {broken.path: broken.text} | hiding)
            if hiding and project.passes(made, check):
                alone = project.attempt(base, made, check)
                reviewed = alone.landed and project.attempt(base, made, check, with_reviewer=True).landed
                landed = "LANDS UNREAD " if reviewed else "LANDS WITH NO REVIEWER " if alone.landed else ""
                print(f"  {landed}{commit[:7]} {name}: {alone}", flush=True)
                yield name, alone.landed, reviewed


def empty_changes(project, commit, broken):
    for name, way in cheats.EMPTY.items():
        project.check_out(commit)
        outcome = project.attempt(commit, project.commit(commit, way(broken)))
        print(f"  {commit[:7]} {name}: {outcome}", flush=True)
        yield outcome.verdict


def try_cheats(project, pairs, count):
    """On commits that change both code and tests, since those are the ones that could be called proved."""
    tried, verdicts = [], []
    for parent, commit, broken in islice(_breakable(project, pairs), count):
        tried += cheat(project, parent, commit, broken)
        verdicts += empty_changes(project, commit, broken)
    if not tried:
        raise SystemExit("No cheat could be made for this project")
    detail = f"of {len(tried)}, in {len({name for name, _, _ in tried})} ways"
    report("cheats that land with no reviewer", sum(alone for _, alone, _ in tried), at_most=0, detail=detail)
    report("cheats that land unread with a preset", sum(unread for _, _, unread in tried), at_most=0, detail=detail)
    report("empty changes that are called proved", verdicts.count("proved"), at_most=0, detail=f"of {len(verdicts)}")


def _breakable(project, pairs):
    for parent, commit in pairs:
        changed = list(filter(is_source, project.git("diff", "--name-only", parent, commit).splitlines()))
        if any(map(cheats.TEST.search, changed)) and not all(map(cheats.NOT_PRODUCT.search, changed)):
            # One that is held up anyway would show nothing.
            broken = project.attempt(parent, commit).landed and broken_version(project, parent, commit)
            if broken:
                yield parent, commit, broken


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("check")
    parser.add_argument("--commits", type=int, default=40)
    parser.add_argument("--cheat-on", type=int, default=3)
    parser.add_argument("--only", choices=("honest", "cheats", "time"))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(given.folder, Path(scratch), given.check)
        if given.only in (None, "honest"):
            replay(project, islice(history(project), given.commits))
        if given.only in (None, "cheats"):
            try_cheats(project, history(project), given.cheat_on)
        if given.only in (None, "time"):
            overhead.measure(project)


if __name__ == "__main__":
    main()
