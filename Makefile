PYTHON ?= python3
BIN := .venv/bin

.PHONY: bytecode ecosystem-extra demo docs test test-all test-ecosystem test-gpu-builds lint bench

demo: .venv/installed
	$(BIN)/python benchmarks/quickstart.py

test: bytecode
	$(BIN)/pytest -n auto python/tests -m unmarked

# The parts of the docs that the compiler writes.
docs: .venv/installed
	$(BIN)/python -m docc.tools.supported > docs/supported.md
	$(BIN)/pytest python/tests/python/program/test_documentation.py -k examples_run --update-pages

test-all: ecosystem-extra bytecode
	$(BIN)/pytest -n auto python/tests -m unmarked --all --require-extras

test-ecosystem: ecosystem-extra
	$(BIN)/pytest -n auto python/tests/python/ecosystem -m slow --all --require-extras

# Needs hipcc, and no GPU.
test-gpu-builds: .venv/installed
	command -v nvcc >/dev/null || $(BIN)/python -m pip install --quiet --editable '.[dev,cuda]'
	$(BIN)/pytest -n auto python/tests/python/targets/test_gpu_builds.py --all --require-toolkits

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile docc again.
bytecode: .venv/installed
	$(BIN)/python -m compileall -q docc codegen targets

# Each time, since `bench` installs an older setuptools for Pythran.
ecosystem-extra: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[dev,ecosystem]'

bench: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[dev,peers]'
	$(BIN)/python -m benchmarks

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
