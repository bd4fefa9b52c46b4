PYTHON ?= python3
BIN := .venv/bin
INSTALLER := $(BIN)/python -m pip install
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup --no-loadscope-reorder
DEMO ?= outputs/demo-$(shell date +%Y-%m-%d-%H-%M-%S)
DEMO := $(DEMO)

.PHONY: install demo test test-slow lint pytest bench

install: .venv/installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALLER) --constraint constraints.txt --editable '.[dev,dask,joblib,optuna,slurm]'
	touch $@

demo: install
	$(BIN)/gvdnn train stage=all output=$(DEMO)/train
	$(BIN)/gvdnn simulate sample=exp events=100000 simulation.exp.nu_atm_share=0.002 simulation.exp.nu_cosm_share=0.0002 output=$(DEMO)/events
	$(BIN)/gvdnn predict model=$(DEMO)/train/model input=$(DEMO)/events output=$(DEMO)/scores
	$(BIN)/gvdnn evaluate model=$(DEMO)/train/model output=$(DEMO)/report

bench: install
	$(BIN)/python benchmarks/speed.py

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint pytest

pytest: install
	$(PYTEST) -m 'not slow'

test-slow: install
	$(PYTEST) -m slow
