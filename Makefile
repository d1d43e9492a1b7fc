PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
APT := $(AS_ROOT) apt-get update -qq && $(AS_ROOT) apt-get install -y -qq --no-install-recommends
OLLAMA := $(CURDIR)/.tools/ollama/bin

.PHONY: paper setup lab test lint pytest calibration public-logs bench
.PHONY: test-ollama test-cluster test-browser test-latex test-install test-frameworks test-large
.PHONY: test-lowest

paper: setup
	$(BIN)/bsync build

setup: .venv/.has-core

lab: setup
	$(BIN)/jupyter lab notebooks

test: .venv/.has-local .venv/.has-test
	$(MAKE) --jobs=2 --no-print-directory lint pytest

lint: .venv/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Three workers keep two cores busy while one waits for a kernel or a retry. Each has one thread,
# since threads that spin while they wait take another's core.
pytest: export OMP_NUM_THREADS = 1
# Freed arrays stay with glibc, which would otherwise hand them back and fault them in again.
pytest: export MALLOC_MMAP_THRESHOLD_ = 33554432
pytest: export MALLOC_TRIM_THRESHOLD_ = 1073741824
pytest: .venv/.has-local .venv/.has-test
	$(BIN)/python -m compileall -q bsync
	$(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder

calibration: setup
	cd notebooks && ../$(BIN)/python -m calibration

# From a folder that holds the files: make public-logs FROM=folder. Otherwise they are downloaded.
public-logs: setup
	$(if $(FROM),,$(INSTALL) pooch)
	$(BIN)/python data/public_logs/estimate.py $(if $(FROM),"$(FROM)")

# One benchmark alone: make bench ONLY=served
bench: .venv/.has-local .venv/.has-test .tools/inspect/bin/inspect .tools/lm-eval/bin/lm-eval .tools/gguf/.has-all $(OLLAMA)/ollama
	PATH="$(OLLAMA):$$PATH" PYTHONPATH=tests $(BIN)/python -m benchmarks $(ONLY)

test-ollama: .venv/.has-local .venv/.has-test $(OLLAMA)/ollama
	PATH="$(OLLAMA):$$PATH" $(BIN)/pytest -q -m ollama tests/test_ollama.py

test-cluster: .venv/.has-local .venv/.has-cluster .venv/.has-test
	$(BIN)/pytest -q -m cluster tests/test_cluster.py

test-browser: .venv/.has-test
	command -v chromium || ($(APT) chromium)
	$(INSTALL) playwright
	$(BIN)/pytest -q -s -m browser tests/test_browser.py tests/test_transcripts_in_browser.py

test-latex: .venv/.has-test
	kpsewhich booktabs.sty || ($(APT) texlive-latex-base texlive-latex-recommended)
	$(BIN)/pytest -q -m latex tests/test_latex.py

test-install: .venv/.has-test
	$(BIN)/pytest -q -m install tests/test_install.py

test-large: .venv/.has-local .venv/.has-test
	$(BIN)/pytest -q -m large tests/test_recorded_logs.py tests/test_local_chats.py

test-frameworks: .venv/.has-test .tools/frameworks/.has-all
	FRAMEWORKS_PYTHON=.tools/frameworks/bin/python $(BIN)/pytest -q -m frameworks tests/test_analyse_transcripts.py

test-lowest: .venv/.has-test .tools/lowest/.has-all
	LOWEST_PYTHON="$(CURDIR)/.tools/lowest/bin/python" $(BIN)/pytest -q -m lowest tests/test_lowest.py

.venv/.has-core: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.has-%: .venv/.has-core
	$(INSTALL) --editable ".[$*]"
	touch $@

$(OLLAMA)/ollama:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/ollama" --channel conda-forge "ollama=*=cpu*"

# Peers in the benchmarks, kept apart so that they cannot move our pins.
.tools/inspect/bin/inspect:
	$(PYTHON) -m venv .tools/inspect
	.tools/inspect/bin/python -m pip install --quiet inspect_ai openai

.tools/lm-eval/bin/lm-eval:
	$(PYTHON) -m venv .tools/lm-eval
	.tools/lm-eval/bin/python -m pip install --quiet torch==2.13.0
	.tools/lm-eval/bin/python -m pip install --quiet "lm_eval[hf]"

.tools/gguf/.has-all:
	$(PYTHON) -m venv .tools/gguf
	.tools/gguf/bin/python -m pip install --quiet gguf
	touch $@

# The real AutoGen and LangGraph, which write transcripts for the tests. Kept apart likewise.
.tools/frameworks/.has-all:
	$(PYTHON) -m venv .tools/frameworks
	.tools/frameworks/bin/python -m pip install --quiet autogen-agentchat autogen-ext langgraph
	touch $@

# Each dependency at the lowest version that pyproject.toml allows, which pip cannot choose.
.tools/lowest/.has-all: pyproject.toml .tools/uv/bin/uv
	.tools/uv/bin/uv venv --quiet --clear --python $(PYTHON) .tools/lowest
	.tools/uv/bin/uv pip install --quiet --python .tools/lowest --resolution lowest-direct --requirements pyproject.toml
	.tools/uv/bin/uv pip install --quiet --python .tools/lowest --no-deps --editable .
	touch $@

.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet uv
