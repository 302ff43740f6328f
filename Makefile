PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install demo text-demo cct-demo test test-faults test-gpu gpu-bundle lint docs benchmarks mlflow

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "loco-ray needs Python 3.11 or later: set PYTHON.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,qlora]'
	touch $@

demo: install
	$(BIN)/loco-ray run configs/demo.yaml

text-demo: install
	$(BIN)/loco-ray demo --texts

cct-demo: install
	$(BIN)/loco-ray run configs/cct/demo.yaml

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

test-faults: install
	$(BIN)/pytest -m slow

test-gpu: install
	$(BIN)/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "torch sees no GPU.")'
	$(BIN)/pytest -m gpu
	$(MAKE) benchmarks

gpu-bundle: install
	$(BIN)/python -m benchmarks.gpu.bundle

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/generate_config.py

benchmarks: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks

mlflow: install
	$(BIN)/mlflow ui --backend-store-uri sqlite:///mlflow.db
