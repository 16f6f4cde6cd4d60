# The C library.

.PHONY: install-c bench-c

# Its install script knows only Linux's names and tools.
ifeq ($(shell uname -s),Linux)
install: install-c
bench: bench-c
endif

# With the tools, so that cargo builds what they share once.
install-c:
	$(CARGO_RELEASE) $(addprefix --package ,$(TOOLS) kiln-c)
	bindings/c/install.sh '$(BIN)' '$(DESTDIR)$(PREFIX)' $(VERSION)

bench-c: release
	bindings/c/bench/run.sh '$(BIN)' '$(TARGET_DIR)/bench-c' $(if $(CORPUS),'$(CORPUS)')
