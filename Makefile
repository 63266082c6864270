PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint soak build

demo: .venv/has-trainer build
	$(BIN)/fluesense demo

test: lint
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/has-dev build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/has-dev build
	$(BIN)/pytest -m soak -s

build: .venv/built

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra. Installing also compiles the extensions.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]" "Cython>=3.1" "setuptools>=77"
	touch $@ .venv/built

.venv/built: setup.py $(wildcard csrc/*/*)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
