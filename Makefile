PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= ../shared/data
STUBS ?= .
PINS := deploy/constraints.txt tests/constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet $(addprefix --constraint ,$(PINS)) --editable

.PHONY: demo test test-oldest lint stubs fuzz soak bench bench-accuracy

demo: $(VENV)/.base
	$(BIN)/sidelight-demo --out out

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --dist loadfile

# The tests again, with each dependency at its lower bound.
test-oldest:
	mkdir -p .cache
	sed -n 's/^\( *\|dask = .\)"\([a-z0-9-]*\)[^">]*>=\([0-9.]*\).*/\2==\3/p' pyproject.toml > .cache/oldest.txt
	$(MAKE) test VENV=.cache/oldest PINS=.cache/oldest.txt

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# An old generator, in an environment of its own, so that the stubs load on old and new protobuf alike.
stubs: .cache/protoc/.done
	.cache/protoc/bin/python -m grpc_tools.protoc -Ishared/wire=proto/sidelight/v1 \
		--python_out=$(STUBS) --pyi_out=$(STUBS) --grpc_python_out=$(STUBS) shared/wire/collator.proto

fuzz: $(VENV)/.dev
	$(BIN)/pytest -n auto -m fuzz --hypothesis-profile long

soak: $(VENV)/.dev
	$(BIN)/python -m tests.benchmarks.soak

bench: $(VENV)/.bench
	for name in training orders ingest matching serving evaluation commands interfaces; do \
		$(BIN)/python -m tests.benchmarks.$$name || exit; done
	$(BIN)/python -m tests.benchmarks.serving --untimed --size apps

bench-accuracy: $(VENV)/.bench
	for name in accuracy traits sites next_purchases variety search ratings experiments; do \
		$(BIN)/python -m tests.benchmarks.$$name --data $(DATA) || exit; done

.cache/protoc/.done:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --only-binary :all: grpcio-tools==1.75.1
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml $(PINS) | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml $(PINS) | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
