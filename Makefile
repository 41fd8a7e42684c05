PYTHON ?= python$(shell cat .python-version)
# With the environment first on PATH, notebooks start its kernel.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin

.PHONY: setup demo test lint export lab

setup: .venv/installed

.venv/installed: settings.ini setup.py constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

# The scan comes first, so that there is something to look at while the rest runs.
demo: setup
	-@directory="$${SONARNB_OUTPUTS:-outputs}"; rm -f "$$directory/example.xtf"; \
	$(BIN)/sonarnb example --out "$$directory/example.xtf" && \
	$(BIN)/sonarnb scan "$$directory/example.xtf" --report "$$directory/example.html" && echo "A first report: $$directory/example.html"
	@if $(BIN)/sonarnb download klsg sctd nwpu ships ucmerced mines terrain; then options=""; \
	else echo "No real data could be had, so the demo runs on the synthetic set."; options="--data synthetic"; fi; \
	$(BIN)/sonarnb demo $$options $(DEMO_OPTIONS)

export: setup
	$(BIN)/ruff format
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export
	$(BIN)/python -m sonarnb.tracking.report_cells

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/ruff check --select F $$(find sonarnb -name "*.py")
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Each core runs one test process with one thread, and nothing is written to outputs/.
test: lint
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && export SONARNB_OUTPUTS="$$scratch" OMP_NUM_THREADS=1 && set -x && \
	$(BIN)/nbdev_test --n_workers 2 </dev/null && \
	$(BIN)/pytest --numprocesses 2

lab: setup
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/nbs/index.ipynb $(LAB_OPTIONS)
