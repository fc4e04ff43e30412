# Each target first installs what it needs into .venv. ARGS is passed on to the command.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
LOWEST := .venv/lowest
IN_PARALLEL := --numprocesses=3 --dist=loadfile --no-loadscope-reorder
SLOW := browser or faults or sandbox or simulations or workflows

.PHONY: run test test-slow lowest soak fuzz real-model lint bench contract

run: .venv/.installed
	@exec $(BIN)/trialbook serve --demo $(ARGS)

# Compiled first, since the tests start hundreds of processes, which may be told to cache nothing.
test: .venv/.installed-dev
	@$(BIN)/python -m compileall -q app sdk migrations
	$(BIN)/pytest $(or $(ARGS),$(IN_PARALLEL) -m "not ($(SLOW))")
	@$(if $(ARGS),,echo "These were the quick tests. make test-slow runs the rest, some in a browser or a sandbox.")

test-slow: .venv/.installed-dev
	@$(BIN)/python -m compileall -q app sdk migrations
	$(BIN)/pytest $(IN_PARALLEL) -m "$(SLOW)"

# Runs all the tests on the lowest release of each dependency that pyproject.toml allows.
lowest: $(LOWEST)/.installed
	@$(LOWEST)/bin/python -m compileall -q app sdk migrations
	$(LOWEST)/bin/pytest $(or $(ARGS),$(IN_PARALLEL))

soak: .venv/.installed-dev
	SOAK_RESULTS=1000000 SOAK_KILLS=200 $(BIN)/pytest -s tests/e2e/test_faults.py

fuzz: .venv/.installed-dev
	FUZZ_READER_EXAMPLES=10000 $(BIN)/pytest -s tests/domain/test_reader_fuzzing.py
	FUZZ_PHASES=examples,fuzzing,stateful FUZZ_CHAIN_SECONDS=300 $(BIN)/pytest -s tests/e2e/test_contract_fuzzing.py

real-model: .venv/.installed-dev
	@test -n "$$REAL_MODEL_URL" || { echo "Set REAL_MODEL_URL, as docs/judges.md shows." >&2; exit 1; }
	$(BIN)/pytest -s tests/workers/test_real_tasks.py $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# By way of a second file, so that a failure leaves the committed contract as it was.
contract: .venv/.installed
	@mkdir -p openapi
	DESCRIBE_FIELDS=1 $(BIN)/python -m app.api.contract > .venv/openapi.json
	@mv .venv/openapi.json openapi/openapi.json

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Trialbook into .venv" >&2
	@$(INSTALL) -e .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Trialbook and its development tools into .venv" >&2
	@$(INSTALL) -e '.[dev]'
	@touch .venv/.installed $@

# The releases are chosen before the development tools are added, so that no tool can raise one.
$(LOWEST)/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing Trialbook with its lowest dependencies into $(LOWEST)" >&2
	@$(INSTALL) uv
	@rm -rf $(LOWEST)
	@$(BIN)/uv venv --quiet --seed --python $(BIN)/python $(LOWEST)
	@$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct \
	  --output-file $(LOWEST)/versions.txt pyproject.toml
	@$(BIN)/uv pip install --quiet --python $(LOWEST) --compile-bytecode \
	  --constraints $(LOWEST)/versions.txt --editable '.[dev]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	  echo "Trialbook needs Python 3.11 or later. Found: $$($(PYTHON) --version 2>&1)" >&2; \
	  echo "Install a newer one and name it, as in: make run PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -m venv .venv
