# Every target sets up what it needs, from pinned versions, in .venv.
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11,$(shell $(name) -c \
	'import sys; sys.version_info >= (3, 11) and print(sys.executable)' 2>/dev/null)))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: serve test check format openapi docs dev constraints soak calibrate benchmark benchmark-service benchmark-upload

serve: .venv/.runtime  ## Options go in ARGS: make serve ARGS="--port 9000"
	@exec $(BIN)/bayesd serve $(ARGS)

test: dev
	$(BIN)/python -c 'import bayesd, bayesd.requests; bayesd.warm_up(); bayesd.requests.precompile()'
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

check: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(BIN)/bayesd openapi | diff -u openapi/openapi.json - || { echo "The schema is stale: run make openapi."; exit 1; }

format: dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

openapi: .venv/.runtime
	$(BIN)/bayesd openapi > openapi/openapi.json

docs: .venv/.runtime  ## The generated tables of docs/distributions.md
	$(BIN)/python -m docs.generate

soak: dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

calibrate: dev
	$(BIN)/python -m benchmarks.calibration $(ARGS)

benchmark: dev
	$(BIN)/python -m benchmarks.tour $(ARGS)

benchmark-service: dev
	$(BIN)/python -m benchmarks.service $(ARGS)

benchmark-upload: dev
	$(BIN)/python -m benchmarks.upload $(ARGS)

dev: .venv/.dev

# Pins whatever pyproject.toml resolves to today. Use the oldest supported Python, so that the pins suit them all.
constraints:
	rm -rf build/pins && $(PYTHON) -m venv build/pins && build/pins/bin/pip install --quiet --editable '.[dev]'
	build/pins/bin/pip freeze --exclude-editable > constraints.txt && rm -rf build/pins

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "bayesd needs Python 3.11 or later. Name one with: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ .venv/.runtime
