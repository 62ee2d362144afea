# `make demo` and `make test` need only Python 3.11+, git and make.
PYTHON ?= python3
CONDA ?= micromamba
PYTEST = .venv/bin/pytest -n auto --dist worksteal
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/node/node_modules/.bin:$(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-slow test-current-git lint tools generated benchmark

demo: .venv/installed
	@sh examples/demo.sh

# Tests that need a program that is not there are skipped, except in CI; see `make tools`.
test: .venv/installed
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: .venv/installed
	$(PYTEST) -m slow $(ARGS)

# Again, the quick and slow tests on which git's version has a bearing.
test-current-git: .venv/installed .tools/current-git/installed
	PATH="$(CURDIR)/.tools/current-git/bin:$$PATH" $(PYTEST) \
		tests/commands/test_done*.py $(addprefix tests/,repo formats landing gates/test_git_in_gates.py) $(ARGS)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

# Man pages, completions, schemas and the reference pages.
generated: .venv/installed
	.venv/bin/python -m manual

benchmark: .venv/installed .tools/peers/installed
	.venv/bin/python benchmarks/speed.py $(ARGS)

tools: .tools/conda/installed .tools/current-git/installed .tools/node/installed .tools/lfs-server/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q -e '.[dev]'
	touch $@

.tools/conda/installed:
	$(CONDA) create -q -y -p $(CURDIR)/.tools/conda -c conda-forge actionlint go \
		$(if $(filter Linux,$(shell uname)),bubblewrap) \
		$(if $(shell command -v cargo),,rust) $(if $(shell command -v npm),,nodejs)
	mkdir -p .tools/bin
	cd .tools/bin && for name in actionlint go gofmt bwrap node npm npx \
		cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt; do \
		test ! -e ../conda/bin/$$name || ln -sf ../conda/bin/$$name .; done
	touch $@

.tools/current-git/installed:
	$(CONDA) create -q -y -p $(CURDIR)/.tools/git -c conda-forge 'git>=2.54' git-lfs
	mkdir -p .tools/current-git/bin
	cd .tools/current-git/bin && ln -sf ../../git/bin/git* .
	touch $@

.tools/node/installed: tests/runners/package.json | .tools/conda/installed
	mkdir -p .tools/node
	cp $< .tools/node/
	npm install --silent --prefix .tools/node --no-package-lock
	touch $@

.tools/lfs-server/installed: tests/landing/lfs-server.txt
	$(PYTHON) -m venv .tools/lfs-server
	.tools/lfs-server/bin/pip install -q -r $<
	touch $@

.tools/peers/installed:
	$(PYTHON) -m venv .tools/peers
	.tools/peers/bin/pip install -q autocode-supervisor==0.8.2 mergetrain==3.7.1 pre-commit prek
	touch $@
