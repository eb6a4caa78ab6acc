# The demo, tests, benchmarks and linters.
.PHONY: demo test test-torch test-sanitizers soak bench bench-overhead lint format

EXAMPLES = $(BUILD)/examples/trainer $(BUILD)/examples/kernels.so

demo: all $(EXAMPLES) ## Show a job running out of memory, then finishing under the shim
	@examples/demo.sh $(BUILD)

# Test programs link the shim ahead of simgpu, which binds symbols as LD_PRELOAD would.
SUPPORT = $(BUILD)/obj/tests/support/gpu.o $(BUILD)/tests/support/kernels.so $(DRIVER)
FIND_LIBRARIES = -Wl,--no-as-needed,-rpath,'$$ORIGIN/..:$$ORIGIN/../simgpu',--enable-new-dtags
ON_SIMGPU = $(FIND_LIBRARIES) $(LINK_DRIVER) -ldl
UNDER_SHIM = $(FIND_LIBRARIES) -L$(BUILD) -lmemshim $(LINK_DRIVER) -ldl

$(BUILD)/tests/property: $(call objects,tests/property) $(SUPPORT) $(BUILD)/libmemshim.so
	@$(LINK) $(UNDER_SHIM)
