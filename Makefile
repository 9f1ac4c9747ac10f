PYTHON ?= python3
BIN := .venv/bin
DELEGATED := scripts/in-delegated-cgroup
# Without bytecode every launcher is compiled at each start, which doubles what the tests cost.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run calibrate test test-cgroup2 test-windows lint generated setup

run: setup
	$(DELEGATED) $(BIN)/sandproof run reference

calibrate: setup
	$(DELEGATED) $(BIN)/sandproof calibrate

test: setup
	$(DELEGATED) $(BIN)/pytest -n 3 --dist loadfile

test-cgroup2: setup
	tests/cgroup2/run

test-windows: setup
	tests/windows/run

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --config-file tests/windows/mypy.toml

generated: .venv/installed
	$(BIN)/python -m sandproof.generated .

setup: .venv/installed
	@scripts/ensure-program bwrap bubblewrap

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/ensure-program ensurepip python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
