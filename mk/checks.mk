# The demo, tests, benchmarks and linters.
.PHONY: demo test test-torch test-sanitizers soak bench bench-overhead lint format

EXAMPLES = $(BUILD)/examples/trainer $(BUILD)/examples/kernels.so

demo: all $(EXAMPLES) ## Show a job running out of memory, then finishing under the shim
	@examples/demo.sh $(BUILD)
