PYTHON ?= python3
BIN := .venv/bin
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

# Set-up imports the harness once to leave its bytecode; compiling every package takes a minute.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help setup repro nightly dashboard test test-slow test-browser test-catalog test-fixes lint bench catalog-page

help:
	@echo 'make repro BUG=id [ARGS="key=value ..."]   reproduce a bug and judge its fixes'
	@echo 'make nightly [ARGS="..."]                  run the catalog and compare with earlier nights'
	@echo 'make dashboard                             write dashboard/index.html from results/'
	@echo 'make setup                                 install the repro command into .venv/bin'
	@echo 'make test | lint | bench                   see CONTRIBUTING.md'

setup: .venv/installed

repro: .venv/installed
	@$(BIN)/repro run $(BUG) $(ARGS)

nightly: .venv/installed
	@$(BIN)/repro nightly $(ARGS)

dashboard: .venv/installed
	@$(BIN)/repro report $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto $(ARGS)

test-slow: .venv/installed-dev
	$(BIN)/pytest -n auto -m 'slow and not fixes' $(ARGS)

test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser $(ARGS)

test-catalog: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m 'catalog and not fixes' $(ARGS)

test-fixes: .venv/installed-dev
	$(BIN)/pytest -m fixes $(ARGS)

# Repro scripts are checked one folder at a time: they share module names, and their
# upstream packages are not installed here.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy harness benchmarks docs --exclude 'harness/execution/(child|importable)/'
	MYPYPATH=harness/execution/child:harness/execution/importable $(BIN)/mypy --explicit-package-bases harness/execution/child harness/execution/importable
	@for folder in $(sort $(dir $(wildcard repros/*/*.py))); do echo "mypy $$folder"; MYPYPATH=repros:harness/execution/importable \
		$(BIN)/mypy --config-file repros/mypy.ini $$folder || exit 1; done

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

catalog-page: .venv/installed
	$(BIN)/python docs/write_catalog.py > docs/catalog.md

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "mlrepro needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	@echo "Setting up the harness in .venv (once)" >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check "uv>=0.13,<0.14" >&2

.venv/installed: pyproject.toml | $(BIN)/uv
	@$(UV_INSTALL) --editable .
	@$(BIN)/python -c 'import harness.cli.output'
	@touch $@

.venv/installed-dev: .venv/installed
	@$(UV_INSTALL) --editable '.[dev]'
	@touch $@
