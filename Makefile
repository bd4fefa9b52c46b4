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

# It fine-tunes the shipped model, which is far quicker than a training from random weights.
# The pseudo-data has far more neutrinos than nature gives, and a point source at RA 83 and declination -45.
demo: install
	$(BIN)/gvdnn train experiment=demo output=$(DEMO)/train
	$(BIN)/gvdnn evaluate model=$(DEMO)/train/model data.events.eas=60000 data.events.exp=40000 output=$(DEMO)/report
	$(BIN)/gvdnn simulate sample=exp events=100000 seed=2 simulation.exp.nu_atm_share=0.02 observation.start=2020-06-01 \
	    observation.source.ra=83 observation.source.dec=-45 observation.source.share=0.0015 output=$(DEMO)/events
	$(BIN)/gvdnn predict model=$(DEMO)/train/model input=$(DEMO)/events output=$(DEMO)/scores
	$(BIN)/gvdnn candidates input=$(DEMO)/scores sheets=1 output=$(DEMO)/sky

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
