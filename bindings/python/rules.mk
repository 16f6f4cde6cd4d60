# The Python package.

# The package as a folder for PYTHONPATH, with the module from the binaries in $(1). It takes no maturin, and no second build.
STAGE_PYTHON = rm -rf '$(1)/python' && mkdir -p '$(1)/python' && cp -R bindings/python/kiln '$(1)/python/' \
	&& cp '$(1)/libkiln_native.so' '$(1)/python/kiln/_native.abi3.so' \
	&& export PYTHONPATH="$$(cd '$(1)/python' && pwd)$${PYTHONPATH:+:$$PYTHONPATH}" PATH="$$(cd '$(1)' && pwd):$$PATH"
PYTEST := python3 -B -m pytest --quiet -rs -p no:cacheprovider bindings/python/tests

.PHONY: wheel test-python test-python-gpu

wheel: .tools/env ## Make the Python wheel in out/
	. .tools/env && maturin build --release --manifest-path bindings/python/Cargo.toml --out '$(OUT)'

test-python: debug .tools/env
	$(WITH_JUDGES) $(call STAGE_PYTHON,$(DEBUG)) && $(PYTEST)

test-python-gpu:
	$(call STAGE_PYTHON,$(BIN)) && KILN_DEVICES=cuda $(PYTEST)

test: $(if $(TESTS),,test-python)
test-gpu: $(if $(TESTS),,test-python-gpu)
