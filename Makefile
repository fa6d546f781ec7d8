PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
TOO_OLD := spanlane needs Python 3.11 or newer, and $(PYTHON) is older or missing. Name another: make PYTHON=python3.11

.PHONY: pictures snippets dashboards snapshots run example test quick soak interop fuzz lint lint-python lint-js bench dev pins

run: .venv/.run
	@exec $(BIN)/spanlane serve $(ARGS)

example: dev
	@exec $(BIN)/python -m examples.chat $(ARGS)

# The tests of one file share their servers, so each file goes to one process.
test: dev
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile $(ARGS)

quick: dev
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile tests/unit $(ARGS)

# Faults that take minutes. The namespaces give it a loopback and small disks of its own.
soak: dev
	unshare --map-root-user --net --mount \
		sh -ec 'ip link set lo up; exec "$$@"' sh $(BIN)/python -m pytest --timeout 0 tests/soak $(ARGS)

# Other people's programs run in a network namespace that has only loopback.
interop: dev node_modules/.package-lock.json tests/interop/grafanalibs/node_modules/.package-lock.json \
		.cache/interop/collector .cache/interop/grafanadriver
	PATH="$$PATH:$(CURDIR)/.cache/interop/compose/bin" unshare --map-root-user --net \
		sh -ec 'ip link set lo up; exec "$$@"' sh $(BIN)/python -m pytest tests/interop $(ARGS)

tests/interop/%/node_modules/.package-lock.json: tests/interop/%/package.json tests/interop/%/package-lock.json
	npm ci --prefix $(<D) --ignore-scripts --no-audit --no-fund

# Unoptimized, because compiling takes longer than the tests.
.cache/interop/%: tests/interop/%/main.go tests/interop/%/go.mod tests/interop/%/go.sum
	go build -C $(<D) -buildvcs=false -gcflags='all=-N -l' -ldflags='-s -w' -o "$(CURDIR)/$@" .

fuzz: .cache/fuzz/venv/.ready
	PYTHONPATH=tests/support unshare --map-root-user --net \
		sh -ec 'ip link set lo up; exec "$$@"' sh .cache/fuzz/venv/bin/python tests/fuzz $(ARGS)

# Apart from .venv, where schemathesis would load itself into every run of pytest.
.cache/fuzz/venv/.ready: .venv/.dev
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --constraint constraints.txt \
		--build-constraint constraints.txt --group fuzz --editable .
	@touch $@

lint: lint-python lint-js

lint-python: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo --cache-dir .cache/import-linter
	$(BIN)/mypy --strict

# The files in lint/exempt.json are not checked. The API's types come from a fresh server each time.
lint-js: dev node_modules/.package-lock.json
	node_modules/.bin/eslint --max-warnings 0 .
	@mkdir -p .cache/types
	$(BIN)/python tests/support/openapi_document.py > .cache/types/openapi.json
	node_modules/.bin/openapi-typescript .cache/types/openapi.json --output .cache/types/api.ts \
		--root-types --root-types-no-schema-prefix
	node lint/typecheck.mjs

node_modules/.package-lock.json: package.json package-lock.json
	@command -v npm >/dev/null || { echo 'Checking JavaScript needs Node and npm. Python alone: make lint-python' >&2; exit 1; }
	npm ci --ignore-scripts --no-audit --no-fund

bench: dev
	$(BIN)/python -m bench $(ARGS)

dashboards: dev
	$(BIN)/python -m dashboards processor/spanlane/grafana

# What spanlane makes of each recording. ARGS names some of them.
snapshots: dev
	$(BIN)/python tests/support/snapshot.py $(ARGS)

# The screenshots in docs/pictures.
pictures: dev
	$(BIN)/python tests/support/pictures.py

# Copies the snippets of docs/start/connect.md into the inspector.
snippets: dev
	$(BIN)/python tests/support/snippets.py

dev: .venv/.dev

# Keeps each pin that still fits pyproject.toml. ARGS=--upgrade moves them all.
pins:
	$(BIN)/uv pip compile pyproject.toml --group dev --group fuzz --universal --python-version 3.11 \
		--quiet --no-header --no-annotate --output-file constraints.txt $(ARGS)

.venv/.python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { echo '$(TOO_OLD)' >&2; exit 1; }
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@touch $@

.venv/.run: .venv/.python pyproject.toml constraints.txt
	@echo 'Installing spanlane in .venv. The first time takes a minute or two.'
	@$(INSTALL) pip
	@$(INSTALL) --build-constraint constraints.txt --editable .
	@touch $@

.venv/.dev: .venv/.run sdk_shim/pyproject.toml
	@echo 'Installing the development tools in .venv.'
	@$(INSTALL) --group dev
	@$(INSTALL) --build-constraint constraints.txt --editable sdk_shim
	@touch $@
