# The C library.

.PHONY: install-c bench-c

# `C_LIBRARY=` leaves it out. Its install script knows only Linux's names and tools.
C_LIBRARY ?= $(filter Linux,$(shell uname -s))
ifneq ($(C_LIBRARY),)
install: install-c
bench: bench-c
endif

# With the tools, so that cargo builds what they share once.
install-c:
	$(CARGO_RELEASE) $(addprefix --package ,$(TOOLS) kiln-c)
	bindings/c/install.sh '$(BIN)' '$(DESTDIR)$(PREFIX)' $(VERSION)

bench-c: release
	bindings/c/bench/run.sh '$(BIN)' '$(TARGET_DIR)/bench-c' $(if $(CORPUS),'$(CORPUS)')
