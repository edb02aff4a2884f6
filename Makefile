PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint config policies clean

demo: $(VENV)/.demo
	$(BIN)/nova-green demo

# Nova's fixtures patch the interpreter, so the tests that use them get a process of their own.
test: $(VENV)/.dev
	$(BIN)/pytest tests/unit
	$(BIN)/pytest tests/functional

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

config: $(VENV)/.dev
	$(BIN)/oslo-config-generator --config-file etc/config-generator.conf

policies: $(VENV)/.dev
	$(BIN)/nova-green train placement --out nova_green/policy/shipped/placement.onnx

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra that has been installed.
$(VENV)/.%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
