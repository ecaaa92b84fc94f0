PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
TORCH := $(shell grep -o 'torch==[0-9.]*' pyproject.toml)
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
LOWEST ?= build/lowest
TESTS ?= tests

.PHONY: demo test lowest

demo: $(VENV)/demo
	$(BIN)/inkdigit train fast --out build/fast.onnx --overwrite
	$(BIN)/inkdigit read examples/photo.jpg --model build/fast.onnx

test: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 $(TESTS)

# The tests, with each library at the lower bound that pyproject.toml gives it. PyTorch stays at its pin.
lowest:
	$(MAKE) VENV=$(LOWEST) $(LOWEST)/torch
	grep -o '"[A-Za-z][^" ]*>=[0-9.]*' pyproject.toml | sed 's/"//; s/\[.*\]//; s/>=/==/; /^torch/d' > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/bounds.txt --editable ".[dev]"
	$(LOWEST)/bin/pytest -q -n 2 $(TESTS)

$(VENV)/demo: pyproject.toml $(VENV)/torch
	$(PIP) --editable ".[train]" $(TORCH)
	touch $@

$(VENV)/installed: pyproject.toml $(VENV)/torch
	$(PIP) --editable ".[dev]"
	touch $@

# On Linux, the usual build of PyTorch brings about 3 GB of CUDA libraries. Without an NVIDIA card, take the CPU build
# from the usual index, which a mirror may have, or from PyTorch's own. Failing both, the usual build works too.
$(VENV)/torch: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi -L 2>/dev/null | grep -q GPU; then \
		$(PIP) --no-deps $(TORCH)+cpu 2>/dev/null \
		|| $(PIP) --no-deps --retries 1 --index-url $(TORCH_CPU_INDEX) $(TORCH)+cpu 2>/dev/null \
		|| echo "The CPU build of PyTorch is out of reach, so the usual one will be installed (about 3 GB)."; \
	fi
	touch $@
