"""Coverage-guided fuzzing of all that reads outside input.

    python -m benchmarks.fuzz [SECONDS] [TARGET...]

The shortest input behind each kind of failure is kept in the folder that is printed, with its traceback.
"""

import io
import multiprocessing
import os
import random
import sys
import tempfile
import traceback
from contextlib import redirect_stderr, suppress
from pathlib import Path

import atheris

# What reads the input is instrumented. The store is not, which makes a run several times faster.
import datalayer.layer  # noqa: F401

with redirect_stderr(io.StringIO()), atheris.instrument_imports(include=["coordinator", "datalayer", "planloader"]):
    import coordinator.compat.claude_queue.state_folder
    import coordinator.plans.export
    import coordinator.plans.issues  # noqa: F401
    from benchmarks.fuzz.targets import TARGETS


def fuzz(target, seconds, folder):
    """libFuzzer ends the process itself, so each target gets one of its own."""
    os.dup2(os.open(folder / f"{target}.log", os.O_WRONLY | os.O_CREAT), 2)
    check, edit, seeds = TARGETS[target]
    (corpus := folder / f"{target}-corpus").mkdir()
    for number, seed in enumerate(seeds()):
        (corpus / str(number)).write_text(seed)
    (scratch := folder / f"{target}-scratch").mkdir()
    os.chdir(scratch)
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(scratch))

    def mutate(data, size, seed):
        rng = random.Random(seed)
        if rng.random() < 0.85:
            with suppress(ValueError, IndexError):
                return edit(data.decode(), rng).encode()[:size]
        return atheris.Mutate(data, size)

    def try_one(data):
        try:
            check(data)
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            kept = folder / f"failure-{target}-{type(error).__name__}-{where.name}-{where.lineno}"
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)
                (folder / f"why-{kept.name}").write_text(traceback.format_exc(), errors="replace")

    limits = [
        f"-max_total_time={seconds}",
        "-max_len=16000",
        "-timeout=60",
        "-report_slow_units=60",
        "-rss_limit_mb=1000",
    ]
    output = [f"-artifact_prefix={folder}/failure-{target}-", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *output], try_one, custom_mutator=mutate)
    atheris.Fuzz()


def main(seconds="60", *targets):
    folder = Path(tempfile.mkdtemp(prefix="jetpack-fuzz-"))
    for target in targets or TARGETS:
        process = multiprocessing.get_context("fork").Process(target=fuzz, args=(target, int(seconds), folder))
        process.start(), process.join()
        log = (folder / f"{target}.log").read_text(errors="replace")
        runs = log.partition("number_of_executed_units:")[2].split()[:1] or sys.exit(log)
        print(
            f"{target}: {int(runs[0]):,} inputs, {len(list(folder.glob(f'failure-{target}-*')))} failures", flush=True
        )
    failures = sorted(folder.glob("failure-*"))
    print(*failures or [f"The corpus is in {folder}"], sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
