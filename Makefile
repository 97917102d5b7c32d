PYTHON ?= python3
BIN = .venv/bin
BENCHMARKS = startup backlog_md throughput scale growth edits loading odd_lines postgres pipeline fleet sandbox server board compat large checkouts upgrade
GIT_TESTS = $(addprefix tests/coordinator/,git checkouts runner delivery)
# The tests start many processes, and each would compile what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-git test-agents check bench prove

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(BIN)/python -m pytest -q -n auto --dist worksteal

# GIT=path names a git to use in place of the system's.
test-git: .venv/installed-dev
	$(if $(GIT),,$(error Name a git: make test-git GIT=/path/to/git))
	JETPACK_TEST_GIT="$(GIT)" $(BIN)/python -m pytest -q -n auto --dist worksteal $(GIT_TESTS)

# The real agents against a scripted model. See docs/agents.md.
test-agents: .venv/installed-dev
	tests/agents/run $(BIN)/python $(ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# PSPLIB=folder adds the benchmark of schedule quality. See docs/performance.md.
bench: .venv/installed-bench
	$(if $(PSPLIB),$(BIN)/python -m benchmarks.psplib $(PSPLIB))
	$(BIN)/python -m benchmarks.merge_queue $(PSPLIB)
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

# The long checks of docs/testing.md.
prove: .venv/installed-dev .venv/installed-bench
	$(BIN)/python -m pytest -q -n auto -m long
	JETPACK_TEST_EXAMPLES=500 $(BIN)/python -m pytest -q tests/test_model.py
	for name in mutations soak night fuzz limits; do $(BIN)/python -m benchmarks.$$name || exit; done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("jetpack needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e '.[$*]'
	@touch $@
