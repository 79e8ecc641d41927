PYTHON ?= python3
BIN := .venv/bin
OUT ?= out

# The shell gets the places through its environment, so any character may stand in them.
export STEADYREEL_IN := $(value IN)
export STEADYREEL_OUT := $(value OUT)

.PHONY: install run test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# make run IN=uploads OUT=results; without IN, it films a few shaky scenes of its own.
run: install
ifndef IN
	$(BIN)/steadyreel synthesize "$$STEADYREEL_OUT/demo" --procedural 6 --diagonal 734
endif
	$(BIN)/steadyreel stabilize "$${STEADYREEL_IN:-$$STEADYREEL_OUT/demo/unstable}" "$$STEADYREEL_OUT"
	$(BIN)/steadyreel query "$$STEADYREEL_OUT" "SELECT parse_filename(source) AS video, status, \
		round(shake_before, 2) AS shake_before, round(shake_after, 2) AS shake_after \
		FROM videos ORDER BY finished_at DESC LIMIT 20"

test: install
	$(BIN)/pytest -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
