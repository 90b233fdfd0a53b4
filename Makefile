PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS ?= .venv-bench
OLDEST ?= .venv-oldest

.PHONY: docs bench-avx2 parity fuzz test-oldest bench demo test lint

demo: $(VENV)/.installed
	$(BIN)/framefeed demo $(if $(DATA),"$(DATA)")

test: lint
	$(BIN)/pytest -q

test-oldest: $(OLDEST)/.installed
	$(OLDEST)/bin/pytest -q $(TESTS)

fuzz: $(VENV)/.installed-test
	$(BIN)/python -m tests.fuzz

docs: $(VENV)/.installed-test
	$(BIN)/python docs/make_api.py
	$(BIN)/python docs/make_gallery.py

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(PEERS)/.installed
	$(if $(MEDIA),,$(error Name the folder of media: make bench MEDIA=folder))
	$(PEERS)/bin/python -m benchmarks "$(MEDIA)" $(if $(ROWS),"$(ROWS)") $(if $(ROUNDS),--rounds $(ROUNDS)) $(OPTIONS)

# The rows that rest on the kernels, as on a processor without AVX-512.
bench-avx2: export NUMBA_CPU_NAME = haswell
bench-avx2: export NUMBA_CPU_FEATURES = +avx2,+fma,+f16c
bench-avx2: export ATEN_CPU_CAPABILITY = avx2
bench-avx2: ROWS = image-train memory flow
bench-avx2: OPTIONS = --output build/bench-avx2
bench-avx2: bench

parity: $(PEERS)/.installed
	$(PEERS)/bin/python -m pytest -q parity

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

# Each lower bound becomes an exact version. Those of torch and Triton stay, as the tests pin torch.
$(OLDEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -nE '/torch|triton|hatchling/d; s/.*"([a-z-]+)(\[.*\])?>=([0-9.]+)".*/\1==\3/p' $< > $(OLDEST)/pins
	$(OLDEST)/bin/pip install --quiet --requirement $(OLDEST)/pins --editable ".[test]"
	touch $@
