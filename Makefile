PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint bench gpu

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

gpu: $(INSTALLED)
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks --device cuda $(ROWS)
