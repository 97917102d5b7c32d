"""Breaks the code on purpose, one rule at a time, in a copy, to see that the test of that rule fails.

python -m benchmarks.mutations [WORD...]
"""

import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from py_compile import PycInvalidationMode

from benchmarks.mutations import MUTATIONS, PACKAGES, ROOT, locate

PYTEST = [sys.executable, "-m", "pytest", "-xq", "--tb=no", "--timeout=100", "-k", "not postgres and not libsql"]


def first_failure(copy, tests):
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    run = subprocess.run([*PYTEST, *tests], cwd=copy, env=environment, capture_output=True, text=True)
    if failed := re.search(r"^(?:FAILED|ERROR) \S+::(\w+)", run.stdout, re.M):
        return failed[1]
    if run.returncode:
        sys.exit(f"The tests could not run:\n{run.stdout}{run.stderr}")
    return None


def make_copy(copy):
    copy.chmod(0o755)  # One test runs the code as another user.
    shutil.copy(ROOT / "pyproject.toml", copy)
    for name in (*PACKAGES, "tests", "benchmarks"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    # Bytecode is checked by hash, since a mutation may change neither a file's size nor its time in seconds.
    compileall.compile_dir(copy, quiet=1, invalidation_mode=PycInvalidationMode.CHECKED_HASH)


def main(*words):
    started = time.monotonic()
    try:
        chosen = {it: locate(it) for it in MUTATIONS if all(word in it.name for word in words)}
    except LookupError as error:
        sys.exit(f"The code has changed: {error}. For every mutation to update, run: pytest tests/test_mutations.py")
    with tempfile.TemporaryDirectory(prefix="jetpack-mutations-") as folder:
        copy = Path(folder)
        make_copy(copy)
        if failure := first_failure(copy, sorted({test for _, test in chosen.values()})):
            sys.exit(f"The unchanged code fails: {failure}")
        missed = 0
        for mutation, (file, test) in chosen.items():
            original = (copy / file).read_text()
            (copy / file).write_text(original.replace(mutation.old, mutation.new))
            failure = first_failure(copy, [test])
            (copy / file).write_text(original)
            missed += not failure
            remark = "" if failure else f"  ({mutation.test} passes)"
            print(f"{'ok  ' if failure else 'MISS'} {mutation.name}{remark}", flush=True)
    print(f"{len(chosen) - missed} of {len(chosen)} noticed, in {time.monotonic() - started:.0f} s")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
