PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
FLOORS := .venv-floors

.PHONY: install demo test lint bench gpu floors

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/ordseg train --config configs/demo.yaml --out runs/demo

test: lint
	$(BIN)/pytest --numprocesses 2

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/hadolint Dockerfile

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ROWS)

# torchvision is named too, since the newest would rule out the oldest torch.
floors: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct --editable ".[onnx]" "torchvision>=0.25"
	$(BIN)/uv pip install --quiet --python $(FLOORS) hypothesis ipykernel nbclient pytest pytest-xdist scikit-learn
	$(FLOORS)/bin/pytest --numprocesses 2

gpu: $(INSTALLED)
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks --device cuda $(ROWS)
