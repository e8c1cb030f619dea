PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint bench

demo: .venv/installed
	$(BIN)/python benchmarks/quickstart.py

test: .venv/installed
	$(BIN)/pytest -n auto python/tests -m unmarked

test-all: .venv/installed
	$(BIN)/pytest -n auto python/tests -m unmarked --all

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
