# The npm package and the playground.

KILN_WASM := $(TARGET_DIR)/kiln.wasm
# These need only node, which need not be that of the test tools.
WITH_NODE := if test -f .tools/env; then . .tools/env; fi &&

.PHONY: wasm npm playground corpus-wasm

wasm: | $(if $(filter test bless corpus corpus-wasm,$(MAKECMDGOALS)),.tools/env)
	$(WITH_NODE) bindings/js/build-wasm.sh '$(TARGET_DIR)'

npm: wasm ## Make the npm package's tarball in out/
	$(WITH_NODE) bindings/js/assemble.sh npm '$(KILN_WASM)' $(VERSION) '$(OUT)'

playground: wasm ## Make the playground's static files in out/playground
	bindings/js/assemble.sh playground '$(KILN_WASM)' $(VERSION) '$(OUT)'

corpus-wasm: release wasm
	$(WITH_JUDGES) PATH="$$(cd '$(BIN)' && pwd):$$PATH" node testsuite/web/same-bytes.js '$(KILN_WASM)' '$(CORPUS)'

test bless: wasm
corpus: $(shell test -d '$(CORPUS)' && echo corpus-wasm)
