PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --durations=15
IN_PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist loadgroup

export ORT_DISABLE_TELEMETRY := 1
# Most of what is installed is never imported, so only what is imported is compiled, and then kept.
export PIP_COMPILE := 0
unexport PYTHONDONTWRITEBYTECODE
# Tests start many interpreters, and beside each other the libraries' extra threads only spin.
test%: export OMP_NUM_THREADS := 1
test%: export OPENBLAS_NUM_THREADS := 1

.PHONY: demo test test-unit test-functional test-slow test-slow-unit test-slow-functional test-long test-cloudkitty test-cloud test-libvirt test-systemd test-releases test-nova check-constraints soak fuzz cloud packages all-packages lint config policies clean

demo: $(VENV)/.demo
	$(BIN)/nova-green demo

# Nova's fixtures patch the interpreter, so the tests that use them get a process of their own.
test: $(VENV)/.dev
	$(MAKE) $(if $(findstring -j,$(MAKEFLAGS)),,--jobs 2) --output-sync test-unit test-functional

test-unit: $(VENV)/.dev
	$(PYTEST) tests/unit -m 'not (slow or long)' $(IN_PARALLEL)

test-slow: test-slow-unit test-slow-functional

test-slow-unit: $(VENV)/.dev
	$(PYTEST) tests/unit -m 'slow and not long' $(IN_PARALLEL)

test-slow-functional: $(VENV)/.dev
	$(PYTEST) tests/functional -m slow
	OS_NOVA_DISABLE_EVENTLET_PATCHING=0 $(PYTEST) tests/functional/test_holds.py -k 'a_boot_waits or a_stop_ends'

test-long: packages $(VENV)/.dev $(VENV)/.cloud
	$(PYTEST) tests/unit -m long $(IN_PARALLEL)
	$(PYTEST) tests/cloud -m long
	$(MAKE) test-libvirt MARKS=long

# CloudKitty would downgrade libraries that Nova uses, so it has an environment of its own.
test-cloudkitty: packages $(VENV)/.dev
	test -e $(VENV)/cloudkitty/bin/cloudkitty-processor || \
		{ $(PYTHON) -m venv $(VENV)/cloudkitty && $(VENV)/cloudkitty/bin/pip install --quiet 'cloudkitty>=25'; }
	CLOUDKITTY_PYTHON=$(abspath $(VENV))/cloudkitty/bin/python $(PYTEST) tests/unit/controller/test_cloudkitty.py

test-functional: $(VENV)/.dev
	$(PYTEST) tests/functional -m 'not slow'
	OS_NOVA_DISABLE_EVENTLET_PATCHING=0 $(PYTEST) tests/functional/test_boots.py tests/functional/test_tracebacks.py \
		-k 'curves or corrupt or dead or test_tracebacks'

# MARKS chooses a part, as in MARKS='not stock'.
test-cloud: packages $(VENV)/.cloud $(VENV)/.tempest
	$(PYTEST) tests/cloud -m 'not long$(if $(MARKS), and ($(MARKS)))'

# These two make namespaces, and so need root.
test-libvirt: packages $(VENV)/.guests
	$(SUDO) $(PYTEST) tests/libvirt -m '$(or $(MARKS),not long)'

test-systemd: packages $(VENV)/.cloud
	$(SUDO) $(PYTEST) tests/systemd

# CONSTRAINTS may name a directory with OpenStack's upper constraints, as 2024.1.txt and so on, to master.txt.
check-constraints: $(VENV)/.dev
	$(BIN)/python tools/constraints.py check $(if $(CONSTRAINTS),--files $(CONSTRAINTS)) $(addprefix --release ,$(RELEASES))

# The tests of what runs inside Nova, on each supported release, in an environment of its own.
test-releases: $(foreach release,29 30 31 32 33 34,test-release-$(release))

test-release-%:
	$(PYTHON) -m venv $(VENV)-$*
	$(VENV)-$*/bin/python -m pip install --quiet packaging
	$(VENV)-$*/bin/python tools/constraints.py pins $* >$(VENV)-$*/constraints.txt
	$(VENV)-$*/bin/python -m pip install --quiet --constraint $(VENV)-$*/constraints.txt \
		--editable '.[demo,sim]' build hypothesis onnx pytest pytest-timeout
	touch $(VENV)-$*/.dev
	$(VENV)-$*/bin/pytest tests/unit/scheduler tests/unit/compute tests/unit/test_private_parts.py
	$(MAKE) test-functional test-slow-functional VENV=$(VENV)-$*

# Nova's own tests of scheduling, with our filter and weigher enabled.
test-nova: $(VENV)/.dev
	$(BIN)/python -m pytest -p tests.nova_suite --pyargs nova.tests.functional.test_scheduler nova.tests.functional.test_aggregates

SOAK_MINUTES ?= 60

soak: packages $(VENV)/.cloud
	$(SUDO) $(BIN)/python -m tests.soak --minutes $(SOAK_MINUTES)

FUZZ_S ?= 600

fuzz: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tests.fuzz -max_total_time=$(FUZZ_S) -timeout=20

cloud: packages $(VENV)/.cloud
	$(BIN)/python -m tests.cloud.harness $(MODE) $(if $(WORKLOAD),--workload)

# The test cloud's servers, what libvirt-python needs to build, a browser for the report, and promtool.
PACKAGES := chromium chromium-driver gcc ipmitool libvirt-dev mariadb-server openipmi openssl pkg-config prometheus python3-dev rabbitmq-server shellcheck
# Not libvirt-daemon-system, which would give the machine a network of its own, nor openssh-server, which would listen.
LIBVIRT_PACKAGES := cpio dmidecode dropbear-bin ethtool genisoimage iproute2 libsasl2-modules libvirt-clients \
	libvirt-daemon libvirt-daemon-driver-qemu openssh-client openssh-sftp-server openvswitch-switch qemu-system-x86 \
	qemu-utils sasl2-bin
test-libvirt all-packages: PACKAGES += $(LIBVIRT_PACKAGES)
test-systemd all-packages: PACKAGES += procps sudo systemd-container
MISSING = $(shell for name in $(PACKAGES); do \
	dpkg-query --show --showformat '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || echo $$name; done)
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
APT = $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes

packages all-packages:
	$(if $(MISSING),$(APT) update && $(APT) install --no-install-recommends $(MISSING),@:)

# Whether an import is ours depends on which other files exist, and ruff's cache does not notice when that changes.
lint: $(VENV)/.dev
	$(BIN)/ruff check --no-cache .
	$(BIN)/ruff format --check .
	nice -n 4 $(BIN)/mypy
	$(BIN)/lint-imports

config: $(VENV)/.dev
	$(BIN)/oslo-config-generator --config-file etc/config-generator.conf
	$(BIN)/oslopolicy-sample-generator --namespace nova_green --output-file etc/policy.yaml.sample
	$(BIN)/python -m nova_green.api.openapi >docs/reference/openapi.yaml
	$(BIN)/python tools/reference.py

# The shipped placement policy was trained with CPU_USE naming Bitbrains' series.
policies: $(VENV)/.dev
	$(BIN)/nova-green train placement $(if $(CPU_USE),--cpu-use $(CPU_USE)) --out nova_green/policy/shipped/placement.onnx
	$(BIN)/nova-green train site --rounds 6000 --out nova_green/policy/shipped/site.onnx
	$(BIN)/nova-green train queue --seed 2 --out nova_green/policy/shipped/queue.onnx
	$(BIN)/nova-green train routing --out nova_green/policy/shipped/routing.onnx

clean:
	rm -rf $(VENV) $(VENV)-[23]? $(VENV)-ci build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.tempest: tempest_plugin/pyproject.toml | $(VENV)/.cloud
	$(BIN)/python -m pip install --quiet --editable ./tempest_plugin
	touch $@

# A stamp for each extra that has been installed.
$(VENV)/.%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
