PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint soak checked scorecard replays benchmarks build catalogue platforms windows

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

# A copy, so that the checked extensions never stand in for the fast ones. Python frees little at exit.
checked: .venv/has-dev
	rm -rf build/copy && mkdir -p build/copy
	git ls-files -z | xargs -0 cp --parents -t build/copy
	cd build/copy && FLUESENSE_CHECKED=1 CFLAGS="-O1 -fsanitize=address" ../../$(BIN)/python setup.py -q build_ext -i
	cd build/copy && PYTHONPATH=$$PWD/edge:$$PWD/trainer ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		../../$(BIN)/pytest -n 2 --hypothesis-profile thorough $(addprefix tests/,core dosing methods released \
		service simulator/test_physics.py simulator/test_faults.py tables training gateway/test_registers.py)

scorecard: .venv/has-scorecard build
	$(BIN)/python -m benchmarks.scorecard $(ARGS)

replays: .venv/has-dev build
	$(BIN)/python -m tests.replays.renew $(ARGS)

benchmarks: .venv/has-peers build
	$(BIN)/python -m benchmarks

# These two need the programs that docs/install.md lists, and keep their downloads in build/cross.
platforms: .venv/has-dev build
	$(BIN)/pytest -v -s --tb=short tests/platforms/emulated.py

windows: .venv/has-dev
	$(BIN)/python -m firmware_config.offline.windows dist

catalogue: .venv/has-dev
	$(BIN)/python -m tools.catalogue

# Installing compiles the modules; an editable install leaves that to each start.
build: .venv/built
	$(BIN)/python -m compileall -q edge trainer

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra. Installing also compiles the extensions.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]" "Babel>=2.16" "Cython>=3.1" "setuptools>=77"
	touch $@ .venv/built

.venv/built: setup.py $(wildcard csrc/*/* edge/fluesense/locale/*/*/*.po)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
