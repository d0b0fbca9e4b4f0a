# Every target sets up the environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := build/demo
FUZZ_SECONDS ?= 600

.PHONY: demo test frameworks lint certificates verified formal benchmark thorough mutate fuzz clean

FORGETFUL := --forward plain --letters "a b" --regex "~(.*aaa.*)"

# The README's commands. A refutation, with exit code 1, is the right answer for the Mamba. PyTorch
# is a large download, so what needs it runs only where it is installed already.
demo: $(VENV)/.runtime
	@mkdir -p $(DEMO)
	$(BIN)/rncproof certify examples/gru.safetensors --forward plain --letters "a b" --regex ".*aba" -o $(DEMO)/gru.cert.json
	$(BIN)/rncproof certify examples/forgetful.safetensors $(FORGETFUL) --max-length 10 -o $(DEMO)/short.cert.json
ifneq ($(wildcard $(VENV)/.frameworks),)
	$(BIN)/rncproof certify examples/mamba.safetensors --module examples/mamba.py:Net --letters "a b" --regex ".*b.*" -o $(DEMO)/mamba.cert.json; test $$? = 1
	$(BIN)/rncproof repair examples/forgetful.safetensors $(FORGETFUL) -o $(DEMO)/mended.safetensors --certificate $(DEMO)/mended.cert.json
	$(BIN)/rncproof check $(DEMO)/mended.cert.json --model $(DEMO)/mended.safetensors $(FORGETFUL)
else
	@echo "The Mamba and the repair need PyTorch: run 'make frameworks', and then this again."
endif
	$(BIN)/rncproof certify examples/tmaze.json --env examples/tmaze.env.json -o $(DEMO)/tmaze.cert.json
	$(BIN)/rncproof certify certificates/paper/since.json --formula "p S q" -o $(DEMO)/since.cert.json
	$(BIN)/rncproof report $(DEMO)/since.cert.json

test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

frameworks: $(VENV)/.frameworks

lint: $(VENV)/.frameworks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

certificates: $(VENV)/.runtime
	$(BIN)/python certificates/index.py check

# These two need Coq, as formal/README.md says. The first builds build/rncproof-verified.
verified:
	$(MAKE) -C formal verified

formal:
	$(MAKE) -C formal --jobs 2 all

benchmark: $(VENV)/.dev
	$(BIN)/python benchmarks/decide.py

# The next three are too slow for CI. docs/trust.md describes them.
thorough: $(VENV)/.frameworks
	RNCPROOF_THOROUGH=1 $(BIN)/python -m pytest tests/soundness tests/checker/test_curves.py tests/api/test_verified.py
	$(BIN)/python benchmarks/float32_error.py
	$(BIN)/python benchmarks/limits.py

mutate: $(VENV)/.mutmut
	$(BIN)/python tools/mutate.py

fuzz: $(VENV)/.atheris
	$(BIN)/python tools/fuzz.py certificate -max_total_time=$(FUZZ_SECONDS)
	$(BIN)/python tools/fuzz.py model -max_total_time=$(FUZZ_SECONDS)

clean:
	rm -rf build dist .hypothesis .*_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@$(BIN)/python -m compileall -q rncproof
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@$(BIN)/python -m compileall -q rncproof
	@touch $@ $(VENV)/.runtime

$(VENV)/.frameworks: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[frameworks]'
	@touch $@

# One release, since tools/survivors.txt names the mutants that it makes.
$(VENV)/.mutmut: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'mutmut~=3.10.0'
	@touch $@

$(VENV)/.atheris: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'atheris>=3.0'
	@touch $@
