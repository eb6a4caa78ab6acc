# Installs memshim under PREFIX, and builds the wheel, which contains the same files.
.PHONY: install uninstall wheel

PREFIX ?= /usr/local
ROOT = $(DESTDIR)$(PREFIX)
VERSION = $(shell sed -n 's/^.define MEMSHIM_VERSION "\(.*\)"/\1/p' core/base.h)

# The memshim command finds these files relative to its own path, so the layout under PREFIX cannot
# be changed.
OWN_FILES = $(patsubst $(BUILD)/%,%,$(BUILD)/prover $(SIMGPU) $(DOCTOR) $(PYTHON_MODULE))
INSTALLED = bin/memshim lib/libmemshim.so include/memshim.h lib/pkgconfig/memshim.pc \
    share/memshim/report.schema.json $(MANUAL) $(addprefix lib/memshim/,$(OWN_FILES) simgpu/libcuda.so)

# Runs ldconfig after an install by root. A tree that is staged in DESTDIR is meant for another
# system, so ldconfig is not run then.
REFRESH_LOADER = [ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig

install: product ## Install under PREFIX, staged in DESTDIR if that is set
	@install -D $(BUILD)/memshim "$(ROOT)/bin/memshim"
	@install -D $(BUILD)/libmemshim.so "$(ROOT)/lib/libmemshim.so"
	@install -D -m 644 shim/memshim.h "$(ROOT)/include/memshim.h"
	@install -D -m 644 docs/report.schema.json "$(ROOT)/share/memshim/report.schema.json"
	@sed 's/@VERSION@/$(VERSION)/' tools/packaging/memshim.pc.in >$(BUILD)/memshim.pc
	@install -D -m 644 $(BUILD)/memshim.pc "$(ROOT)/lib/pkgconfig/memshim.pc"
	@for file in $(MANUAL); do install -D -m 644 $(BUILD)/$$file "$(ROOT)/$$file" || exit 1; done
	@for file in $(OWN_FILES); do \
	    install -D -m $$(test -x $(BUILD)/$$file && echo 755 || echo 644) $(BUILD)/$$file "$(ROOT)/lib/memshim/$$file" || exit 1; done
	@ln -sf libcuda.so.1 "$(ROOT)/lib/memshim/simgpu/libcuda.so"
	@$(REFRESH_LOADER)
	@echo "Installed in $(ROOT)."
	@[ -n "$(DESTDIR)" ] || [ -z "$$(LD_PRELOAD=libmemshim.so env true 2>&1)" ] || \
	    echo "The loader does not search $(PREFIX)/lib. Add it to LD_LIBRARY_PATH, or use \`memshim run\`."

uninstall: ## Remove what install put there
	@for file in $(INSTALLED); do rm -f "$(ROOT)/$$file" || exit 1; done
	@for folder in "$(ROOT)/lib/memshim" "$(ROOT)/share/memshim"; do [ ! -d "$$folder" ] || \
	    find "$$folder" -depth \( -path '*/__pycache__/*.pyc' -o -type d -empty \) -delete; done
	@$(REFRESH_LOADER)

wheel: ## Build a wheel in dist/, for glibc 2.28 or newer
	@scripts/setup.sh checks
	@scripts/setup.sh glibc
	@SYSROOT=$$(echo $(CACHE)/glibc/*/sysroot) $(CACHE)/checks/bin/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	@ls dist/*.whl
