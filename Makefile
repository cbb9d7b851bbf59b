PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
BIN := $(VENV)/bin
MODEL := benchmarks/workloads/models/mlp.torch.mlir

.PHONY: demo test lint bench docs

demo: $(VENV)/.test
	$(BIN)/xdsl-ext opt $(MODEL) -p auto-schedule --loops
	$(BIN)/xdsl-ext check $(MODEL) -p auto-schedule
	$(BIN)/python docs/examples/demo.py

test: $(VENV)/.test
	$(BIN)/lit --succinct --verbose --no-progress-bar tests/filecheck
	$(BIN)/pytest --quiet --numprocesses auto

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/basedpyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.automatic
	$(BIN)/python -m benchmarks.automatic 2
	$(BIN)/python -m benchmarks.native
	$(BIN)/python -m benchmarks.kernels
	$(BIN)/python -m benchmarks.execution
	$(BIN)/python -m benchmarks.nests
	$(BIN)/python -m benchmarks.affine_fusion
	$(BIN)/python -m benchmarks.compile_time
	$(BIN)/python -m benchmarks.growth

docs: $(VENV)/.test
	$(BIN)/python docs/generate.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
