PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test check bench

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed-dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

check: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# PSPLIB=folder adds the benchmark of schedule quality. See docs/performance.md.
bench: .venv/installed-bench
	$(if $(PSPLIB),$(BIN)/python -m benchmarks.psplib $(PSPLIB))
	for name in startup scale loading odd_lines postgres fleet; do $(BIN)/python -m benchmarks.$$name || exit; done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("jetpack needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	@touch $@
