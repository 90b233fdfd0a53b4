PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS ?= .venv-bench

.PHONY: bench demo test lint

demo: $(VENV)/.installed
	$(BIN)/framefeed demo $(if $(DATA),"$(DATA)")

test: lint
	$(BIN)/pytest -q

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(PEERS)/.installed
	$(if $(MEDIA),,$(error Name the folder of media: make bench MEDIA=folder))
	$(PEERS)/bin/python -m benchmarks "$(MEDIA)" $(if $(ROWS),"$(ROWS)") $(if $(ROUNDS),--rounds $(ROUNDS))

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

$(PEERS)/.installed: pyproject.toml benchmarks/requirements.txt
	test -x $(PEERS)/bin/python || $(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement benchmarks/requirements.txt --editable .
	touch $@
