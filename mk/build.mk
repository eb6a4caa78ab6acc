# The compiler's flags, and the rules that build the library, the memshim command, simgpu (the
# simulated driver), the doctor and the examples.

# scripts/setup.sh installs what the build lacks, and writes the location of the CUDA toolkit to
# setup.mk. Make does that before anything else, unless no goal needs the toolkit.
ifneq ($(filter-out clean help uninstall wheel gpu-check,$(or $(MAKECMDGOALS),all)),)
include $(BUILD)/setup.mk
endif
$(BUILD)/setup.mk: scripts/setup.sh
	@mkdir -p $(@D)
	@scripts/setup.sh build $@

CFLAGS ?= -O2 -g
SANITIZER_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)

# If SYSROOT is set, as it is for the wheel, the build targets the older glibc in that folder. All
# other libraries and headers still come from the build machine.
ifdef SYSROOT
OLD_GLIBC = --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/usr/lib64 -L$(SYSROOT)/lib64 \
    -idirafter /usr/include -idirafter /usr/include/$(shell $(CC) -print-multiarch)
endif
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra $(if $(WERROR)$(CI),-Werror)
COMPILE = $(CC) $(OLD_GLIBC) $(LANGUAGE) $(CFLAGS) $(SANITIZER_FLAGS) $(if $(CHECKED),-DMEMSHIM_CHECKED) -fPIC -fvisibility=hidden -MMD -MP
LINK = $(CC) $(OLD_GLIBC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) -pthread
LINK_SHARED = $(LINK) -shared -Wl,-Bsymbolic

# With __CUDA_API_VERSION_INTERNAL, cuda.h declares every version of each driver function under its
# real symbol, and does not rename cuMemAlloc to cuMemAlloc_v2, for example.
CUDA_FLAGS = $(addprefix -isystem ,$(CUDA_INCLUDE))
EVERY_SYMBOL = $(CUDA_FLAGS) -D__CUDA_API_VERSION_INTERNAL
SIMGPU_API = -Itools/simgpu/include

# The include flags of each folder. flags_of returns those of a file's nearest listed folder. core/
# and policies/ cannot include CUDA's headers.
flags.core = -I.
flags.policies = -I.
flags.shim = -I. $(EVERY_SYMBOL) -DCUBLASAPI=
flags.examples = $(CUDA_FLAGS) $(SIMGPU_API)
flags.tests = -I. $(EVERY_SYMBOL) $(SIMGPU_API) -DCUBLASAPI=
flags.tools/audit = -I.
flags.tools/prover = -I.
flags.tools/bench = $(flags.tests)
flags.tools/doctor = $(flags.tests)
flags.tools/memshim = -I. $(SIMGPU_API)
flags.tools/simgpu/driver = -Itools/simgpu/driver $(EVERY_SYMBOL) $(SIMGPU_API)
flags.tools/simgpu/runtime = $(EVERY_SYMBOL) $(SIMGPU_API) -DCUBLASAPI=
flags.tools/simgpu/nccl = $(EVERY_SYMBOL) $(SIMGPU_API)
flags.tools/simgpu/nvml = $(SIMGPU_API)
flags_of = $(if $1,$(or $(flags.$1),$(call flags_of,$(patsubst %/,%,$(filter-out ./,$(dir $1))))))

sources = $(sort $(wildcard $(foreach folder,$1,$(folder)/*.c $(folder)/*/*.c $(folder)/*/*/*.c)))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$1))

# In a job that fits, a launch consists of many small calls between the files in LAUNCH_PATH, so
# they are compiled with link-time optimization. Only gcc does this, because other compilers need a
# linker plugin that may be missing. The code that handles device addresses is left out. If inlined,
# that code would leave more stale addresses on the stack, where they end up in the padding of the
# parameters of PyTorch's next kernel. The two other flags keep gcc from reading several small fields
# with one wide load, which stalls the CPU when those fields have only just been stored.
LINK_TIME := $(if $(SANITIZE),,$(if $(findstring Free Software,$(shell $(CC) --version)),-flto=auto -fno-tree-slp-vectorize -fno-store-merging))
LAUNCH_PATH = $(addprefix shim/,process/lock process/process cuda/submit/submission cuda/context/streams cuda/context/contexts profiler/profiler profiler/record profiler/step_marks profiler/phase_marks) \
    $(addprefix core/,steps profile/allocations/profile pager/state/state pager/memory/frames pager/captures pager/sync/timeline pager/sync/tracker pager/measure/history)
$(LAUNCH_PATH:%=$(BUILD)/obj/%.o): OPTIMIZE = $(LINK_TIME)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(OPTIMIZE) $(call flags_of,$<) -c -o $@ $<

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

DRIVER = $(BUILD)/simgpu/libcuda.so.1
SIMGPU = $(DRIVER) $(addprefix $(BUILD)/simgpu/,libsimgpu_runtime.so libncclsim.so libnvidia-ml.so.1) \
    $(patsubst tools/%,$(BUILD)/%,$(wildcard tools/simgpu/python/*.py tools/simgpu/python/*/*.py))

DOCTOR = $(addprefix $(BUILD)/doctor/,probe kernels.so kernels.ptx)
PYTHON_MODULE = $(patsubst tools/%,$(BUILD)/%,$(wildcard tools/python/memshim/*.py) tools/python/memshim/py.typed)

# The linker's arguments for a list of libraries. With STATIC=1, as for the wheel, the libraries are
# linked statically, so that the result depends only on glibc.
libraries = $(if $(STATIC),$(foreach name,$1,$(shell $(CC) -print-file-name=lib$(name).a)),$(addprefix -l,$1))

product: $(BUILD)/libmemshim.so $(BUILD)/memshim $(BUILD)/prover $(SIMGPU) $(DOCTOR) $(PYTHON_MODULE)

# The C++ ABI's demangler is plain C, and is linked in so that the library needs no C++ runtime.
DEMANGLER = -l:libsupc++.a -Wl,--exclude-libs,libsupc++.a

# The library is also an executable, which runs as the child process that probes the driver. Its
# symbols are bound at load time (-z now), so that lazy binding never calls the loader under
# memshim's lock.
LINK_LIBRARY = $(LINK_SHARED) $(shell $(CC) $(OLD_GLIBC) -print-file-name=Scrt1.o) -Wl,-z,now,-e,_start,--version-script=shim/exports.map $(DEMANGLER) -ldl

$(BUILD)/libmemshim.so: $(call objects,shim core policies) shim/exports.map
	@$(LINK_LIBRARY) -Wl,-z,nodelete,-soname,libmemshim.so

$(BUILD)/memshim: $(call objects,tools/memshim core/kernels core/options core/profile/accounting) $(addprefix $(BUILD)/obj/,shim/process/host.o core/text.o core/profile/allocations/series.o core/profile/report/json.o core/profile/report/stages.o)
	@$(LINK) $(call libraries,jansson zstd lz4) $(DEMANGLER) -ldl

VET_OBJECTS = $(filter-out %/command.o,$(call objects,tools/memshim/vet core/kernels)) $(BUILD)/obj/core/text.o

$(BUILD)/prover: $(call objects,tools/prover) $(VET_OBJECTS)
	@$(LINK) $(call libraries,zstd lz4) $(DEMANGLER)

$(BUILD)/obj/tools/memshim/report/html.o: $(wildcard tools/memshim/report/page/*)

$(DRIVER): $(call objects,tools/simgpu/driver) tools/simgpu/driver/exports.map
	@mkdir -p $(@D)
	@$(LINK_SHARED) -Wl,-soname,libcuda.so.1,-z,nodelete,--version-script=$(filter %.map,$^) $(call libraries,zstd lz4) -lm -ldl
	@ln -sf libcuda.so.1 $(@D)/libcuda.so

$(BUILD)/simgpu/libsimgpu_runtime.so: $(call objects,tools/simgpu/runtime)
	@mkdir -p $(@D)
	@$(LINK_SHARED) -ldl

# The simulated NCCL's name must begin with libnccl, because memshim recognizes NCCL's own
# allocations by the name of the calling library.
$(BUILD)/simgpu/libncclsim.so: $(call objects,tools/simgpu/nccl)
	@mkdir -p $(@D)
	@$(LINK_SHARED) -Wl,-soname,libncclsim.so -ldl

$(BUILD)/simgpu/libnvidia-ml.so.1: $(call objects,tools/simgpu/nvml) $(DRIVER)
	@$(LINK_SHARED) $(DRIVER) -Wl,-soname,libnvidia-ml.so.1,-rpath,'$$ORIGIN'

$(BUILD)/simgpu/python/%.py: tools/simgpu/python/%.py
	@install -D -m 644 $< $@

$(BUILD)/python/%: tools/python/%
	@install -D -m 644 $< $@

# Programs must run with whichever libcuda.so.1 the loader finds, real or simulated. So they link
# against a copy of simgpu's driver that has no symbol versions. They bind lazily, because an older
# driver lacks some symbols.
PLAIN_DRIVER = $(BUILD)/obj/libcuda.so
LINK_DRIVER = -L$(BUILD)/obj -lcuda -Wl,-z,lazy

$(PLAIN_DRIVER): $(call objects,tools/simgpu/driver)
	@$(LINK_SHARED) -Wl,-soname,libcuda.so.1 $(call libraries,zstd lz4) -lm -ldl

$(BUILD)/doctor/probe: $(call objects,tools/doctor) $(addprefix $(BUILD)/obj/shim/,cuda/kernels/copy_kernel.o cuda/kernels/digest_kernel.o lookup/driver.o lookup/links.o process/host.o process/hidden_child.o $(patsubst %,cuda/probe/%.o,frame_kind probe trials child kept access digests)) $(BUILD)/obj/core/checks.o $(PLAIN_DRIVER)
	@mkdir -p $(@D)
	@$(LINK) $(LINK_DRIVER) -ldl

$(BUILD)/doctor/kernels.%: $(BUILD)/tools/doctor/kernels.%
	@mkdir -p $(@D) && cp $< $@

NVCC = $(CUDA_ROOT)/bin/nvcc

$(BUILD)/examples/trainer: $(BUILD)/obj/examples/trainer.o $(PLAIN_DRIVER)
	@mkdir -p $(@D)
	@$(LINK) $(LINK_DRIVER)

# Each .cu file is compiled twice: as C for simgpu, and with nvcc for a real GPU.
$(BUILD)/obj/%.o: %.cu
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(call flags_of,$<) -c -o $@ -x c $<

$(BUILD)/%/kernels.so: $(BUILD)/obj/%/kernels.o
	@mkdir -p $(@D)
	@$(LINK_SHARED) -lm

$(BUILD)/%.fatbin: %.cu tools/simgpu/include/simgpu_kernel.h
	@mkdir -p $(@D)
	@echo "NVCC $<"
	@$(NVCC) -fatbin -arch=all-major -I. $(SIMGPU_API) -o $@ $<

# The driver compiles PTX for whichever card it has. These kernels use no recent features, so the
# PTX is relabelled with a version and a target that every supported driver and card accepts. ptxas
# then checks that the relabelled PTX is valid.
$(BUILD)/%.ptx: %.cu $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	@echo "NVCC $<"
	@$(NVCC) -ptx -arch=compute_75 -I. $(SIMGPU_API) -o $@.new $<
	@sed -i 's/^\.version .*/.version 7.0/; s/^\.target .*/.target sm_60/' $@.new
	@$(CUDA_ROOT)/bin/ptxas -arch=sm_75 -o /dev/null $@.new && mv $@.new $@

.SECONDARY:
