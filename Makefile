# Every target installs what it needs into .venv, unless the conda environment made from
# environment.yml is active.
ifneq ($(notdir $(CONDA_PREFIX)),ensembleuq)
BIN := .venv/bin/
INSTALLED := .venv/installed-dev
BENCH_INSTALLED := .venv/installed-bench
endif
PYTHON := $(BIN)python
# Each worker loads PyTorch, so more than four cost memory and save little.
PYTEST := $(PYTHON) -m pytest --numprocesses logical --maxprocesses 4

# The scorecard comes last because it reads the other notebooks' outputs.
NOTEBOOKS := $(filter-out %/scorecard.ipynb,$(sort $(wildcard notebooks/*.ipynb))) \
	notebooks/scorecard.ipynb
REFRESH := $(PYTHON) -m ensembleuq.studies.execute
# The README shows chapter 6's last figure.
README_FIGURE := import base64, re, sys; text = open('notebooks/6_bca.ipynb', 'rb').read(); \
	sys.stdout.buffer.write(base64.b64decode(re.findall(rb'(iVBOR[A-Za-z0-9+/=]+)', text)[-1]))

.PHONY: help book test lint unit nbval portability browser refresh bench record clean
# The checks share the cores, and `browser` needs `book` to have finished.
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

book: $(INSTALLED) ## Execute every notebook afresh and build _build/html
	rm -rf _build
	$(BIN)jupyter-book build . --all -W --keep-going

test: lint unit nbval ## Run lint, unit and nbval

lint: $(INSTALLED) ## Check style and types
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

unit: $(INSTALLED) ## Run the tests and the docstrings' examples
	$(PYTEST) --dist worksteal

nbval: $(INSTALLED) ## Check that the notebooks still give their committed outputs
	$(PYTEST) --dist loadscope --nbval --nbval-current-env \
		--nbval-sanitize-with tests/book/nbval.cfg $(NOTEBOOKS)

portability: ## Run nbval with an old x86 processor's kernels, on one thread
	ATEN_CPU_CAPABILITY=default MKL_CBWR=COMPATIBLE OPENBLAS_CORETYPE=Nehalem \
		OMP_NUM_THREADS=1 $(MAKE) nbval

browser: $(INSTALLED) ## Check the built book in the Chromium on PATH
	BUILT_BOOK=_build/html $(PYTHON) -m pytest tests/book/test_browser.py

refresh: $(INSTALLED) ## Execute the notebooks and rewrite their committed outputs
	$(REFRESH) $(NOTEBOOKS)
	$(PYTHON) -c "$(README_FIGURE)" > book/_static/intervals.png

bench: $(BENCH_INSTALLED) .venv-catboost ## Compare with peers; DATA=directory adds the tables kept there
	$(PYTHON) -m benchmarks $(if $(DATA),--data "$(DATA)")

record: $(INSTALLED) ## Record STUDY=name, such as daisy, from a download or COPY=path
	$(PYTHON) -m ensembleuq.studies.record "$(STUDY)" $(if $(COPY),"$(COPY)")
	$(MAKE) refresh

# CatBoost, a benchmark peer, has no build for Python 3.15, so it runs in a process of its own.
CATBOOST_PYTHON ?= python3.14
.venv-catboost:
	{ $(CATBOOST_PYTHON) -m venv $@ && $@/bin/python -m pip install --quiet catboost==1.2.10; } \
		|| { rm -rf $@; exit 1; }

clean: ## Remove the built book
	rm -rf _build

# BASE_PYTHON makes .venv, unless that exists already with pip and a recent Python.
BASE_PYTHON ?= python3
is_recent = $(shell $(1) -c 'import sys; sys.version_info >= (3, 15) and print(1)' 2>/dev/null)
VENV_WORKS = $(and $(wildcard .venv/bin/pip),$(call is_recent,.venv/bin/python))
TOO_OLD = Python 3.15 or later is needed, and $(BASE_PYTHON) is \
	$(or $(shell $(BASE_PYTHON) --version 2>&1 | grep '^Python'),missing); name another, as in \
	make book BASE_PYTHON=python3.15

.venv/installed-%: pyproject.toml constraints.txt
	$(if $(VENV_WORKS)$(call is_recent,$(BASE_PYTHON)),,$(error $(TOO_OLD)))
	$(if $(VENV_WORKS),,$(BASE_PYTHON) -m venv --clear .venv || { rm -rf .venv; exit 1; })
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[$*]"
	touch $@
