# Each target installs what it needs into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint dmc robots

demo: $(VENV)/.core
	$(BIN)/structent demo

test: $(VENV)/.test
	$(BIN)/pytest

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npm ci --silent
	npm run --silent lint

dmc robots: %: $(VENV)/.%

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[test]"
	touch $@

# dm_control requires labmaze, which has no wheel and which its suite does not import.
$(VENV)/.dmc $(VENV)/.robots $(VENV)/.lint: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[$(subst .,,$(@F))]"
	$(INSTALL) --no-deps "dm_control>=1.0.54"
	touch $@
