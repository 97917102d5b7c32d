"""How many commits of real repositories would be sent back for a secret.

    python -m benchmarks.false_alarms REPOSITORY...

Each commit is screened against its parent, as a change is against its base. Every alarm counts as false.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import report
from coordinator.git import added_secrets, trees
from coordinator.git.repository import GitError, Repository


def measure(path, scratch):
    # The clone has a work tree, which a `Repository` needs and a mirror lacks.
    subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", path, scratch], check=True)
    repository = Repository(Path(scratch), "unused")
    history = repository.git("rev-list", "--no-merges", "--min-parents=1", "--parents", "HEAD").splitlines()
    alarms = unread = 0
    for commit, parent in map(str.split, history):
        try:
            found = added_secrets.find(repository, parent, trees.diff(repository, parent, commit))
        except GitError:  # A partial copy lacks some files.
            unread += 1
            continue
        if found:
            alarms += 1
            print(f"     {commit[:10]} {found[0].place} has {found[0].what}", flush=True)
    read = len(history) - unread
    detail = f"{alarms} of {read:,} commits up to {history[0][:10]}, and {unread} that cannot be read"
    report(f"alarms in 200 commits of {path}", 200 * alarms / read, at_most=1, detail=detail)


if __name__ == "__main__":
    for path in sys.argv[1:] or sys.exit(__doc__):
        with tempfile.TemporaryDirectory() as scratch:
            measure(path, scratch)
