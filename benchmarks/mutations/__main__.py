"""Breaks the code on purpose, one rule at a time, in a copy, to see that the test of that rule fails.

python -m benchmarks.mutations [WORD...]
"""

import compileall
import multiprocessing
import os
import re
import shutil
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from py_compile import PycInvalidationMode

import pytest

from benchmarks.mutations import MUTATIONS, PACKAGES, ROOT, locate

OPTIONS = ["-xq", "--tb=short", "--assert=plain", "--timeout=100", "-m", "", "-k", "not postgres and not libsql"]
PLUGINS = ["pytest_timeout", "xdist.plugin"]
# Importing these takes longer than most tests, so it is done once, and each run of pytest is a fork.
LIBRARIES = ["aiohttp.web", "hypothesis.strategies", "networkx", "psycopg", "rich.console", "typer", *PLUGINS]


def run_pytest(copy, tests):
    os.chdir(copy)
    os.environ.update(PYTHONPATH=str(copy), PYTHONDONTWRITEBYTECODE="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    sys.path[0], sys.dont_write_bytecode = str(copy), True
    output = os.open("pytest.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1), os.dup2(output, 2)
    status = pytest.main([*OPTIONS, *(f"-p{name}" for name in PLUGINS), *tests])
    sys.stdout.flush()
    os._exit(status)  # A broken rule may have left a thread that never ends.


def first_failure(copy, tests):
    process = multiprocessing.get_context("fork").Process(target=run_pytest, args=(copy, tests))
    process.start(), process.join()
    output = (copy / "pytest.log").read_text(errors="replace")
    if failed := re.search(r"^(?:FAILED|ERROR) \S+::(\w+)", output, re.M):
        return failed[1]
    if process.exitcode:
        sys.exit(f"The tests could not run:\n{output}")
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
    if not chosen:
        sys.exit("No mutation has those words in its name")
    for name in LIBRARIES:
        import_module(name)
    with tempfile.TemporaryDirectory(prefix="jetpack-mutations-") as folder:
        copy = Path(folder)
        make_copy(copy)
        if first_failure(copy, sorted({test for _, test in chosen.values()})):
            sys.exit(f"The unchanged code fails:\n{(copy / 'pytest.log').read_text(errors='replace')}")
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
