PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
OUT ?= out

# The shell gets the places through its environment, so any character may stand in them.
export STEADYREEL_IN := $(value IN)
export STEADYREEL_OUT := $(value OUT)

.PHONY: install run test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# make run IN=uploads OUT=results; without IN, it films three shaky scenes of its own.
run: install
ifndef IN
	$(BIN)/python examples/demo.py film "$$STEADYREEL_OUT/demo"
endif
	$(BIN)/steadyreel stabilize "$${STEADYREEL_IN:-$$STEADYREEL_OUT/demo}" "$$STEADYREEL_OUT"
	@$(BIN)/steadyreel query "$$STEADYREEL_OUT" "SELECT path, status, round(shake_before, 2) AS shake_before, \
		round(shake_after, 2) AS shake_after, round(cropping, 2) AS view_kept \
		FROM videos ORDER BY finished_at DESC LIMIT 20"
ifndef IN
	@printf 'Before and after, side by side: '
	@$(BIN)/steadyreel compare "$$STEADYREEL_OUT/demo/walking.mp4" "$$STEADYREEL_OUT/videos/walking.mp4.mp4" \
		"$$STEADYREEL_OUT/side-by-side.mp4" --overwrite
endif
	@printf 'The report: '
	@$(BIN)/steadyreel report "$$STEADYREEL_OUT"

# Two processes share the cores, so torch's idle threads must not spin.
test: install
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q --numprocesses 2 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
