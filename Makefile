PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS ?= .venv-bench
OLDEST ?= .venv-oldest

.PHONY: neon bench-cuda test-cuda docs bench-avx2 parity fuzz test-oldest bench demo test lint

demo: $(VENV)/.installed
	$(BIN)/framefeed demo $(if $(DATA),"$(DATA)")

test: lint
	$(BIN)/pytest -q
	$(if $(filter Linux,$(shell uname)),$(MAKE) test-cuda)

# A machine with a GPU may be offline, so these two install nothing if a Python has their modules.
GPU_MODULES := av fsspec numba PIL rich torch triton yaml
has = $(shell $(1) -c 'import importlib.util as u, sys; print(all(map(u.find_spec, sys.argv[1:])) or "")' $(GPU_MODULES) $(2) 2> /dev/null)
python_with = $(firstword $(foreach python,$(1)/bin/python $(PYTHON),$(if $(call has,$(python),$(2)),$(python))))

test-cuda: READY = $(call python_with,$(VENV),hypothesis pytest)
test-cuda:
	$(if $(READY),,$(MAKE) $(VENV)/.installed-test)
	PYTHONPATH=src $(or $(READY),$(BIN)/python) -m pytest -q tests/cuda

bench-cuda: READY = $(call python_with,$(PEERS))
bench-cuda:
	$(if $(READY),,$(MAKE) $(PEERS)/.installed)
	PYTHONPATH=src $(or $(READY),$(PEERS)/bin/python) -m benchmarks.gpu $(if $(ROUNDS),--rounds $(ROUNDS))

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
	# matxscript runs with NumPy 2, but does not say so. Without it, only its own row is lost.
	-$(PEERS)/bin/pip install --quiet --no-deps matxscript==1.8.1 astpretty prettytable typed-ast wcwidth
	touch $@

# Each lower bound becomes an exact version. Those of torch and Triton stay, as the tests pin torch.
$(OLDEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -nE '/torch|triton|hatchling/d; s/.*"([a-z-]+)(\[.*\])?>=([0-9.]+)".*/\1==\3/p' $< > $(OLDEST)/pins
	$(OLDEST)/bin/pip install --quiet --requirement $(OLDEST)/pins --editable ".[test]"
	touch $@

neon: $(VENV)/.installed
	$(BIN)/python -m tests.core.neon
