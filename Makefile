PYTHON ?= python3
TORCH_CPU := torch==2.13.0+cpu
HAS_GPU := $(shell nvidia-smi -L 2>/dev/null)
# faiss-gpu has wheels for x86-64 only.
FAISS ?= $(if $(and $(HAS_GPU),$(filter x86_64,$(shell uname -m))),gpu,cpu)
RUN := .venv/bin/python -m knnmt_exp
SWEEPS := $(patsubst conf/sweep/%.yaml,sweep-%,$(wildcard conf/sweep/*.yaml))

.PHONY: demo install test test-comet test-wheel lint comet bench report $(SWEEPS)

# On Linux pip's default torch brings gigabytes of CUDA, so a machine with no GPU asks for less.
define new_environment
	$(PYTHON) -m venv $(1)
	$(if $(and $(filter Linux,$(shell uname)),$(if $(HAS_GPU),,cpu)),\
	$(1)/bin/pip install -q $(TORCH_CPU) 2>/dev/null || \
	$(1)/bin/pip install -q $(TORCH_CPU) --extra-index-url https://download.pytorch.org/whl/cpu)
endef

demo: install
	$(RUN) $(ARGS)

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(call new_environment,.venv)
	.venv/bin/pip install -q -e ".[$(FAISS),demo,serve,dev]"
	touch $@

comet: .venv-comet/.installed

# COMET's pins clash with ours, and its torchmetrics needs the pkg_resources of an older setuptools.
.venv-comet/.installed:
	$(call new_environment,.venv-comet)
	.venv-comet/bin/pip install -q unbabel-comet==2.2.7 "setuptools<82"
	touch $@

test: install
	.venv/bin/pytest -m "not comet" -n 2 --dist loadfile $(ARGS)

test-comet: install comet
	.venv/bin/pytest -m comet $(ARGS)

# A short demo and a translation, from a new environment outside the checkout.
# FROM=git+file://localhost$PWD checks an installation from git instead.
ELSEWHERE := $(shell mktemp -du)
test-wheel: install
	.venv/bin/hatchling build -t wheel -d $(ELSEWHERE)
	$(call new_environment,$(ELSEWHERE)/venv)
	cd $(ELSEWHERE) && trap 'rm -rf $(ELSEWHERE)' EXIT && \
	venv/bin/pip install -q "knnmt_exp[$(FAISS),demo] @ $(or $(FROM),file://$$(ls $$PWD/*.whl))" && \
	venv/bin/python -m knnmt_exp data.max_train=100 data.max_eval=10 finetune.epochs=1 && \
	echo "Save the file." | venv/bin/python -m knnmt_exp stage=translate data.max_train=100 | grep Datei

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

$(SWEEPS): sweep-%: install
	$(RUN) sweep=$* $(ARGS)

report: install
	$(RUN) stage=report $(ARGS)

BENCH ?= decoding combiners fidelity building scale store stages
bench: install
	.venv/bin/pip install -q -e ".[bench]"
	.venv/bin/python -m benchmarks $(BENCH) $(ARGS)
