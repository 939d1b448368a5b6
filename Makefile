PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/has-torch
	$(BIN)/doaiq study --preset quick

test: .venv/has-dev
	$(BIN)/python -m pytest -n auto

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-torch: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[torch]"
	touch $@

.venv/has-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[torch,dask,vignettes,dev]"
	touch $@
