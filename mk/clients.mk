# Support for CUDA programs other than PyTorch: the libraries that simgpu needs to run them, and
# their tests.
.PHONY: test-clients test-jax

# JAX opens NVIDIA's libraries by soname and calls dlsym on the handles, which bypasses LD_PRELOAD.
# So each library here is empty, has one of those sonames, and depends on simgpu's runtime, in which
# dlsym then finds the functions. The folder is not on LD_LIBRARY_PATH, where these libraries would
# hide the real ones that PyTorch links against.
SONAMES = $(addprefix $(BUILD)/simgpu/sonames/,libcudart.so.13 libcublas.so.13 libcublasLt.so.13 libcudnn.so.9)
SIMGPU += $(SONAMES)
product: $(SONAMES)

$(SONAMES): $(BUILD)/simgpu/libsimgpu_runtime.so
	@mkdir -p $(@D)
	@$(LINK_SHARED) -L$(<D) -Wl,--no-as-needed,-soname,$(@F),-rpath,'$$ORIGIN/..' -lsimgpu_runtime

# The files that the C tests load to imitate these programs.
$(BUILD)/tests/simgpu: $(SONAMES) $(BUILD)/examples/kernels.fatbin
$(BUILD)/tests/scenarios $(BUILD)/tests/portable_scenarios: $(BUILD)/tests/xla_cuda_plugin.so

$(BUILD)/tests/xla_cuda_plugin.so: $(BUILD)/obj/tests/clients/xla_arena.o $(PLAIN_DRIVER)
	@mkdir -p $(@D)
	@$(LINK_SHARED) $(LINK_DRIVER)

COMPILERS = nvidia-nvvm==13.0.88 nvidia-cuda-runtime==13.0.96
JAX_PACKAGES = jax==0.10.2 jax-cuda13-plugin==0.10.2 nvidia-cuda-nvcc==13.0.88 \
    nvidia-cuda-nvdisasm==13.2.86 $(COMPILERS) pytest
CLIENT_PACKAGES = cuda-core==1.3.1 cuda-bindings==13.5.1 numba-cuda==0.30.4 numba==0.68.1 gguf==0.19.0 \
    nvidia-cuda-nvrtc==13.0.88 nvidia-nvjitlink==13.0.88 nvidia-cuda-cccl==13.0.85 $(COMPILERS) pytest
LLAMA_PACKAGE = llama.cpp=7700=cuda130_he6c2680_0

test-jax: product ## Install JAX, and train with it on simgpu
	@scripts/setup.sh pip jax "$(JAX_PACKAGES)"
	@TEST_BUILD=$(abspath $(BUILD)) $(CACHE)/jax/bin/python -m pytest -q tests/clients/test_jax.py

# Without CONDA_OVERRIDE_CUDA, conda refuses to install llama.cpp's CUDA build on a machine that has
# no GPU.
test-clients: test-jax ## Do the same, and then run cuda.core, numba-cuda and llama.cpp over the limit
	@scripts/setup.sh pip clients "$(CLIENT_PACKAGES)"
	@CONDA_OVERRIDE_CUDA=13.0 scripts/setup.sh conda llama "$(LLAMA_PACKAGE)"
	@TEST_BUILD=$(abspath $(BUILD)) TEST_LLAMA_BENCH=$(CACHE)/llama/bin/llama-bench \
	    $(CACHE)/clients/bin/python -m pytest -q tests/clients/test_others.py
