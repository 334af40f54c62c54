PYTHON ?= python3
BIN := .venv/bin
PACKAGES := compute daemon drivers protocol
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Many tests wait on devices and sockets, so there are more processes than cores.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses=4 --dist=worksteal
INSTALL := $(PIP) --editable

# Real scans and firmware transcripts are not part of the project. Their tests skip without them.
ifneq ($(wildcard ../shared/data),)
export BELIEFSCAN_DATA ?= $(realpath ../shared/data)
endif

.PHONY: demo test test-slow lint kernels bench soak

demo: .venv/installed
	$(BIN)/beliefscan demo

# Kernels compile once, beside the static checks, instead of once in each test process.
test: .venv/installed-dev
	$(MAKE) --no-print-directory --jobs=2 lint kernels
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-dev kernels
	$(PYTEST) -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing/beliefscan
	ln -sf $(PACKAGES:%=../../../%) build/typing/beliefscan
	$(BIN)/mypy $(PACKAGES:%=--package beliefscan.%)
	$(BIN)/lint-imports --no-cache

kernels: .venv/installed
	$(BIN)/python -c "from beliefscan.compute import warm_up; warm_up()"

bench: .venv/installed-bench .venv/peers
	PYTHONPATH=.venv/peers$${PYTHONPATH:+:$$PYTHONPATH} $(BIN)/python -m benchmarks $(WORKLOADS)

soak: .venv/installed
	$(BIN)/python -m benchmarks.soak

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# PPF is only in OpenCV's contrib build, which would overwrite the `cv2` of the vision extra.
.venv/peers: constraints.txt | $(BIN)/pip
	$(PIP) --no-deps --upgrade --target $@ opencv-contrib-python-headless
	touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch .venv/installed $@
