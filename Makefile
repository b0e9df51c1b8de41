# Needs only Python 3.11+ and make: uv goes into .tools/, and the locked libraries into .venv/.
PYTHON ?= python3
UV := .tools/uv/bin/uv
BIN := .venv/bin

.PHONY: demo test lint install

demo: $(UV)
	$(UV) sync --quiet --frozen --inexact --no-dev
	$(BIN)/fairdue demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(UV)
	$(UV) sync --quiet --locked --inexact

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check "uv>=0.13"
