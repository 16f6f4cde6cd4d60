# `make help` lists the targets.

PREFIX ?= /usr/local
# Not every shell expands the tilde of PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
TOOLS := kparse kresolve klink kdiff ksplit-samplers kopt kgen-spirv kgen-wgsl kgen-glsl kgen-ptx kreflect kiln krun
TARGET_DIR ?= $(or $(CARGO_TARGET_DIR),target)
DEBUG := $(TARGET_DIR)/debug
# Given BIN=DIR, a target that would make a release build uses the binaries there.
CARGO_RELEASE := $(if $(BIN),@:,cargo build --locked --release)
override BIN := $(or $(BIN),$(TARGET_DIR)/release)
INSTALLED := $(TARGET_DIR)/installed
OUT ?= out
SEEDS ?= 0..5000
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST = kiln-$(VERSION)-$(shell uname -m)-$(shell uname -s | tr A-Z a-z)
WITH_JUDGES := . .tools/env && export KRUN_VALIDATE=1 &&

.DELETE_ON_ERROR:
.PHONY: all release debug demo test bless lint lint-rust lint-scripts corpus fuzz bench test-gpu bench-gpu bench-profile install dist help

all: release

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 12

release: ## Build the tools, the test harness and the benchmarks, optimised
	$(CARGO_RELEASE)

debug:
	cargo build --locked --workspace --exclude kiln-fuzz

demo: ## Build, compile the examples for every target, run a kernel and paint out/julia.png
	cargo build --locked
	PATH="$$(cd '$(DEBUG)' && pwd):$$PATH" pipelines/demo.sh '$(OUT)'

.tools/env: testsuite/install-tools.sh testsuite/web/package-lock.json
	testsuite/install-tools.sh .tools

test: debug .tools/env ## Install the judges and software devices into .tools, and run every test
	$(WITH_JUDGES) cargo test --locked --workspace --exclude kiln-fuzz --no-fail-fast -- $(TESTS)

bless: debug .tools/env ## Rewrite the golden transcripts
	$(WITH_JUDGES) BLESS=1 '$(DEBUG)/ktest' $(or $(TESTS),golden/)

lint: lint-rust lint-scripts ## Check the format and lints of all code

lint-rust:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-scripts: .tools/env
	$(WITH_JUDGES) testsuite/lint-scripts.sh

corpus: release .tools/env ## Check other people's shaders in CORPUS=DIR, and their test suites in CLONES=DIR
	@test -n '$(CORPUS)$(CLONES)' $(foreach folder,CORPUS CLONES,&& test -d '$(or $($(folder)),.)') \
		|| { echo 'usage: make corpus [CORPUS=DIR] [CLONES=DIR], with at least one' >&2; exit 2; }
	$(WITH_JUDGES) status=0; for part in $(if $(CORPUS),nzsl wgsl glsl pipelines opengl hosts "engine --device vulkan"); do \
		'$(BIN)'/corpus-$$part '$(CORPUS)' || status=1; done; \
		PATH="$$(cd '$(BIN)' && pwd):$$PATH" testsuite/suites/run.sh '$(CLONES)' '$(TARGET_DIR)/suites' || status=1; \
		$(if $(CORPUS),,echo 'left out: the gathered shaders, which need CORPUS=DIR';) exit $$status

fuzz: release .tools/env ## Compare generated programs across passes and devices, at length
	@# Software devices that share a process can stall each other.
	$(WITH_JUDGES) status=0; for comparison in passes,levels,speed,languages,spirv,wgsl,gradients vulkan webgpu wgpu opencl opengl; do \
		'$(BIN)/kfuzz' $(SEEDS) $(FUZZ_FLAGS) --compare $$comparison --save '$(TARGET_DIR)/fuzz' || status=1; done; exit $$status

bench: release ## Time the compiler beside its peers; CORPUS=DIR adds the real shaders
	@# The peers are installed copies too. A file fresh from the linker is slower to map.
	mkdir -p '$(INSTALLED)' && install $(foreach tool,$(TOOLS) bench-compile,'$(BIN)/$(tool)') '$(INSTALLED)'
	'$(INSTALLED)/bench-compile' $(if $(CORPUS),--corpus '$(CORPUS)') $(BENCH_FLAGS)

# The GPU targets build nothing, so that they work on a machine without cargo.
test-gpu: ## Run the tests that need an NVIDIA GPU, with the binaries in BIN
	KILN_DEVICES=cuda '$(BIN)/ktest' $(TESTS)

bench-gpu: ## Time our kernels beside nvcc's and glslang's, with the binaries in BIN; CLONES=DIR adds ggml's
	$(call STAGE_PYTHON,$(BIN)) && testsuite/bench/run.sh && testsuite/bench/pipes/run.sh \
		$(if $(CLONES),&& testsuite/suites/ggml_speed.py '$(CLONES)/ggml' '$(TARGET_DIR)/suites/ggml')

bench-profile: ## Compare the counts of krun --profile with Nsight Compute's, with the binaries in BIN
	PATH="$$(cd '$(BIN)' && pwd):$$PATH" python3 -B testsuite/bench/plain/counters.py

install: ## Install into PREFIX
	$(CARGO_RELEASE) $(addprefix --package ,$(TOOLS))
	./install.sh '$(BIN)' '$(DESTDIR)$(PREFIX)' $(TOOLS)

dist: ## Make a tarball in out/, to unpack anywhere
	rm -rf '$(OUT)/$(DIST)'
	$(MAKE) install DESTDIR= PREFIX='$(OUT)/$(DIST)'
	tar -czf '$(OUT)/$(DIST).tar.gz' -C '$(OUT)' $(DIST)

include $(wildcard bindings/*/rules.mk)
