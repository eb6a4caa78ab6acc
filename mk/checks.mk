# The demo, tests, benchmarks and linters.
.PHONY: demo demo-torch test test-torch test-real-driver test-page test-terminal test-install gpu-check audit-kernels bench-analysis test-sanitizers soak mutants fuzz bench bench-policies bench-overhead lint format

EXAMPLES = $(addprefix $(BUILD)/examples/,trainer kernels.so kernels.ptx)

demo: product $(EXAMPLES) ## Show a job running out of memory, then finishing under the shim
	@examples/demo.sh $(BUILD)

TORCH_PYTHON = $(CACHE)/torch/bin/python

demo-torch: product ## Install PyTorch, and show the same with a pretrained GPT-2 and Hugging Face's Trainer
	@scripts/setup.sh torch
	@examples/demo-torch.sh $(BUILD) $(TORCH_PYTHON)

# Test programs link the shim ahead of simgpu, which binds symbols as LD_PRELOAD would.
SUPPORT = $(call objects,tests/support) $(BUILD)/tests/support/kernels.so $(DRIVER) $(PLAIN_DRIVER)
FIND_SHIM = -Wl,--no-as-needed,-rpath,'$$ORIGIN/..',--enable-new-dtags
FIND_LIBRARIES = $(FIND_SHIM) -Wl,-rpath,'$$ORIGIN/../simgpu'
ON_SIMGPU = $(FIND_LIBRARIES) $(LINK_DRIVER) -ldl
UNDER_SHIM = $(FIND_LIBRARIES) -L$(BUILD) -lmemshim $(LINK_DRIVER) -ldl

# The property test, the scenarios and the sweep use the *checked* build of the library. That build
# has assertions, verifies its state whenever the lock is released, and aborts if the dynamic loader
# is called under the lock.
CHECKED_OBJECTS = $(patsubst $(BUILD)/obj/%,$(BUILD)/obj/checked/%,$(call objects,shim core policies tests/checked))
LINK_CHECKED = $(LINK_LIBRARY) -Wl,--wrap=dlopen,--wrap=dladdr,--wrap=dl_iterate_phdr,--wrap=pthread_create
CHECKED_SHIM = $(BUILD)/tests/checked/libmemshim.so
UNDER_CHECKED_SHIM = -Wl,-rpath,'$$ORIGIN/checked' $(FIND_LIBRARIES) -L$(@D)/checked -lmemshim $(LINK_DRIVER) -ldl

$(BUILD)/obj/checked/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $< (checked)"
	@$(COMPILE) -DMEMSHIM_CHECKED $(call flags_of,$<) -c -o $@ $<

$(CHECKED_SHIM): $(CHECKED_OBJECTS)
	@mkdir -p $(@D)
	@$(LINK_CHECKED)

# A mutant is the checked library with one source file replaced. tests/mutants/run.py writes the
# replacement to mutant.c, and passes the original's path in MUTATED.
$(BUILD)/mutants/%/libmemshim.so: $(BUILD)/mutants/%/mutant.c $(filter-out %/checked/$(MUTATED:.c=.o),$(CHECKED_OBJECTS))
	@$(COMPILE) -w -DMEMSHIM_CHECKED $(call flags_of,$(MUTATED)) -c -o $(@D)/mutant.o $<
	@$(LINK_CHECKED) $(@D)/mutant.o

$(BUILD)/tests/property: $(call objects,tests/property) $(SUPPORT) $(CHECKED_SHIM)
	@$(LINK) $(UNDER_CHECKED_SHIM)

# Builds a deliberately broken library, so that a test can show that the fault is detected on
# simgpu. The arguments are a name, a source file, and a sed script that must change that file. Each
# such library gets its own copy of the memshim command, which preloads the library.
define BROKEN_SHIM
$(BUILD)/tests/$1/libmemshim.so: $2 $(filter-out %/$(2:.c=.o),$(call objects,shim core policies)) $(BUILD)/memshim
	@mkdir -p $$(@D)
	@sed '$3' $$< >$$(@D)/broken.c && ! cmp -s $$< $$(@D)/broken.c
	@$$(COMPILE) -w $$(call flags_of,$$<) -c -o $$(@D)/broken.o $$(@D)/broken.c
	@$$(LINK_LIBRARY) $$(@D)/broken.o
	@cp $(BUILD)/memshim $$(@D) && ln -sfn ../../simgpu $$(@D)/simgpu
endef

# Pages move without waiting for the work that uses them, which breaks safety rule 2
# (docs/architecture.md).
$(eval $(call BROKEN_SHIM,broken,core/pager/memory/pages.c,s/timeline_is_done(timeline. page->busy)/page/))
# Every page keeps a host copy and is treated as unchanged at eviction, so writes are lost,
# including the optimizer's.
$(eval $(call BROKEN_SHIM,drops_writes,core/pager/migrate/stages.c,s/!digests_differ/true | digests_differ/;s/pages_decide_on_copy(pages. move->page)/!move->page->device_locks/))
# A freed tensor is discarded at once, without the grace period of safety rule 7.
$(eval $(call BROKEN_SHIM,discards_at_once,core/pager/tensors.c,/lifetimes_defer_free(.* false)/d))

$(BUILD)/tests/counting/libmemshim.so: $(CHECKED_OBJECTS) $(BUILD)/obj/tests/sweep/heap.o
	@mkdir -p $(@D)
	@$(LINK_CHECKED) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=free

$(BUILD)/tests/sweep: $(BUILD)/obj/tests/sweep/main.o $(SUPPORT) $(BUILD)/tests/counting/libmemshim.so
	@$(LINK) -Wl,-rpath,'$$ORIGIN/counting' $(FIND_LIBRARIES) -L$(@D)/counting -lmemshim $(LINK_DRIVER) -ldl

UNIT_OBJECTS = $(call objects,tests/unit core policies) $(addprefix $(BUILD)/obj/shim/,process/host.o frameworks/kernels/tables.o frameworks/kernels/structs.o)

$(BUILD)/tests/unit: $(UNIT_OBJECTS)
	@mkdir -p $(@D)
	@$(LINK) $(DEMANGLER) -lcriterion -ljansson

# The unit tests with one source file replaced by a mutant, as for the library above.
$(BUILD)/mutants/%/unit: $(BUILD)/mutants/%/mutant.c $(filter-out %/obj/$(MUTATED:.c=.o),$(UNIT_OBJECTS))
	@$(COMPILE) -w $(call flags_of,$(MUTATED)) -c -o $(@D)/unit.o $<
	@$(LINK) $(@D)/unit.o $(DEMANGLER) -lcriterion -ljansson

$(BUILD)/tests/simgpu: $(call objects,tests/simgpu) $(SUPPORT) $(SIMGPU)
	@$(LINK) $(ON_SIMGPU) -lcriterion

# Libraries that the scenarios link or load.
STAND_INS = $(addprefix $(BUILD)/tests/,libc10_cuda.so plugin.so finding_plugin.so blas12/client.so blas13/client.so) $(SIMGPU)
LINK_TORCH = -L$(@D) -lc10_cuda -Wl,-rpath,'$$ORIGIN'

$(BUILD)/tests/libc10_cuda.so: $(BUILD)/obj/tests/process/programs/c10_cuda.o
	@mkdir -p $(@D)
	@$(LINK_SHARED) -Wl,-z,now,-z,relro

$(BUILD)/tests/plugin.so: $(BUILD)/obj/tests/process/programs/plugin.o $(PLAIN_DRIVER)
	@mkdir -p $(@D)
	@$(LINK_SHARED) $(LINK_DRIVER)

$(BUILD)/tests/finding_plugin.so: tests/process/programs/plugin.c $(PLAIN_DRIVER)
	@mkdir -p $(@D)
	@$(COMPILE) $(call flags_of,$<) -DFINDS_DRIVER -shared -o $@ $< -Wl,--no-as-needed $(LINK_DRIVER) -ldl

$(BUILD)/tests/blas%/client.so: tests/process/programs/blas_version.c $(PLAIN_DRIVER)
	@mkdir -p $(@D)
	@$(COMPILE) $(call flags_of,$<) -DVERSION=$* -shared -o $(@D)/libcublas.so.$* $< -Wl,-soname,libcublas.so.$* $(LINK_DRIVER)
	@$(COMPILE) $(call flags_of,$<) -shared -o $@ $< $(@D)/libcublas.so.$* -Wl,-rpath,'$$ORIGIN'

$(BUILD)/tests/scenarios: $(call objects,tests/scenarios tests/interleavings) $(SUPPORT) $(STAND_INS) $(CHECKED_SHIM) $(BUILD)/tests/constructor.so $(BUILD)/examples/kernels.so
	@$(LINK) $(UNDER_CHECKED_SHIM) $(LINK_TORCH) -lcriterion

$(BUILD)/tests/ranks: $(call objects,tests/ranks) $(SUPPORT) $(STAND_INS) $(CHECKED_SHIM)
	@$(LINK) $(UNDER_CHECKED_SHIM) -L$(BUILD)/simgpu -lncclsim $(LINK_TORCH) -lcriterion

$(BUILD)/tests/process: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/process/*.c)) $(SUPPORT)
	@$(LINK) $(ON_SIMGPU) -lcriterion -ljansson -lm

$(BUILD)/tests/steered: $(BUILD)/obj/tests/process/programs/steered.o $(SUPPORT) $(BUILD)/libmemshim.so
	@$(LINK) $(UNDER_SHIM)

# Programs that the process tests run under the memshim command.
$(BUILD)/tests/job $(BUILD)/tests/future: $(BUILD)/tests/%: $(BUILD)/obj/tests/process/programs/%.o $(SUPPORT)
	@$(LINK) $(LINK_DRIVER) -ldl

$(BUILD)/tests/job: $(BUILD)/obj/tests/process/programs/cublas.o

PRELOADS = usurper.so forwarder.so chained.so stuck.so profiler.so ptx_saver.so

$(addprefix $(BUILD)/tests/,$(PRELOADS) constructor.so): $(BUILD)/tests/%.so: $(BUILD)/obj/tests/process/programs/%.o
	@mkdir -p $(@D)
	@$(LINK_SHARED) -ldl

$(BUILD)/tests/libnccl.so.2: $(BUILD)/obj/tests/process/programs/nccl.o
$(BUILD)/tests/libcublas.so.13: $(BUILD)/obj/tests/process/programs/cublas.o
$(BUILD)/tests/libnccl.so.2 $(BUILD)/tests/libcublas.so.13:
	@mkdir -p $(@D)
	@$(LINK_SHARED)

$(BUILD)/tests/static_runtime: tests/process/programs/static_runtime.cu
	@mkdir -p $(@D)
	@echo "NVCC $<"
	@$(NVCC) -L$(CUDA_ROOT)/lib -o $@ $<

# The same tests, built for a real GPU. Their run path does not include simgpu. Criterion's
# libraries are copied beside them, so that the build folder works on a machine without Criterion.
PORTABLE = $(FIND_SHIM) -L$(BUILD) -lmemshim $(LINK_DRIVER) -ldl

$(BUILD)/tests/portable_property: $(call objects,tests/property) $(SUPPORT) $(BUILD)/libmemshim.so
	@$(LINK) $(PORTABLE)

$(BUILD)/tests/portable_scenarios: $(call objects,tests/scenarios tests/portable) $(SUPPORT) $(STAND_INS) $(BUILD)/libmemshim.so
	@$(LINK) $(PORTABLE) $(LINK_TORCH) -lcriterion
	@mkdir -p $(@D)/libraries
	@ldd $@ | awk '$$3 ~ /^\// && $$1 !~ /^lib(c|m|dl|rt|pthread|resolv|anl|memshim|cuda|c10_cuda|[at]san|ubsan)\./ {print $$3}' | xargs cp -t $(@D)/libraries

all: $(EXAMPLES) $(addprefix $(BUILD)/tests/,portable_property portable_scenarios support/kernels.ptx)

SUITES = unit simgpu scenarios ranks process
ifneq ($(findstring thread,$(SANITIZE)),)
$(addprefix $(BUILD)/tests/,$(SUITES) portable_scenarios): $(call objects,tests/tsan)
endif
TEST_PROGRAMS = $(addprefix $(BUILD)/tests/,$(SUITES) property sweep job steered future $(PRELOADS) libnccl.so.2 libcublas.so.13 static_runtime broken/libmemshim.so)
SANITIZER_RUNTIME = $(if $(SANITIZE),$(shell $(CC) -print-file-name=lib$(if $(findstring thread,$(SANITIZE)),t,a)san.so))

# By default, ThreadSanitizer makes each process that has a second thread sleep for a second at
# exit.
export TSAN_OPTIONS = halt_on_error=1 atexit_sleep_ms=20

# Under a sanitizer, interpreting the digest kernel's PTX for every page would take most of the run,
# so simgpu is told to compute digests natively. The probe still interprets the kernel.
ifneq ($(SANITIZE),)
export SIMGPU_DIGESTS = 1
endif

# The tests of several ranks mostly sleep or wait for each other, so six of them run at once, even
# on a machine with fewer CPUs.
JOBS_OF_SUITE = $$([ $$suite = ranks ] && echo --jobs=6)

# LeakSanitizer reports a leak as a test's process exits, after Criterion has counted the test as
# passed. So each suite's output is searched for such a report.
test: all $(EXAMPLES) $(TEST_PROGRAMS) $(BUILD)/examples/kernels.fatbin ## Run the C tests
	@for suite in $(SUITES); do echo "$$suite:"; \
	    TEST_SOURCE="$(CURDIR)" TEST_CUDA_INCLUDE=$(CUDA_INCLUDE) TEST_SANITIZER=$(SANITIZER_RUNTIME) \
	    TEST_TIME_LIMIT_S=300 $(BUILD)/tests/$$suite $(JOBS_OF_SUITE) 2>$(BUILD)/tests/$$suite.log; \
	    status=$$?; cat $(BUILD)/tests/$$suite.log >&2; \
	    [ $$status = 0 ] && ! grep -q 'ERROR: LeakSanitizer' $(BUILD)/tests/$$suite.log || exit 1; done
	@echo "property:" && $(BUILD)/tests/property 1 $(if $(SANITIZE),15,70)
	@echo "property, with faults:" && $(BUILD)/tests/property 1001 $(if $(SANITIZE),15,70) faults
	@echo "sweep:" && $(if $(findstring thread,$(SANITIZE)),echo "skipped: its program has one thread",$(BUILD)/tests/sweep)

test-sanitizers: ## Run them under AddressSanitizer, UndefinedBehaviorSanitizer and ThreadSanitizer
	@$(MAKE) test BUILD=$(BUILD)/address SANITIZE=address,undefined
	@$(MAKE) test BUILD=$(BUILD)/thread SANITIZE=thread

# A CUDA extension with machine code for several architectures. It does not link against the CUDA
# runtime, and uses the runtime that the process has already loaded.
$(BUILD)/tests/escaping.so: tests/process/programs/escaping.cu
	@mkdir -p $(@D)
	@echo "NVCC $<"
	@$(NVCC) -shared -cudart none -Xcompiler -fPIC $(foreach card,75 86 90 120,-gencode arch=compute_$(card),code=sm_$(card)) -o $@ $<

LAUNCHED = $(abspath $(BUILD))/launched-kernels.txt

test-torch: product $(addprefix $(BUILD)/tests/,escaping.so drops_writes/libmemshim.so discards_at_once/libmemshim.so) ## Install PyTorch, and run it on simgpu
	@scripts/setup.sh frameworks
	@rm -f $(LAUNCHED)
	@TEST_BUILD=$(abspath $(BUILD)) SIMGPU_KERNELS=$(LAUNCHED) $(TORCH_PYTHON) -m pytest -q -n auto --maxprocesses 4 tests/torch

$(BUILD)/audit: $(call objects,tools/audit) $(VET_OBJECTS)
	@$(LINK) $(DEMANGLER) -lzstd -llz4

CARDS ?= 89 90

audit-kernels: $(BUILD)/audit ## Check the listed kernels in PyTorch's machine code; with ONLY=launched, those of test-torch
	@scripts/setup.sh torch
	@printf '%s\n' $(CARDS) | xargs -P0 -I{} $< {} $(CACHE)/torch/lib/python3*/site-packages/torch/lib/libtorch_cuda.so $(if $(ONLY),$(LAUNCHED))

test-real-driver: product ## Compare lookups in NVIDIA's own libcuda, with and without the shim
	@scripts/setup.sh torch
	@scripts/setup.sh driver
	@TEST_BUILD=$(abspath $(BUILD)) TEST_DRIVER="$(CACHE)/driver/cuda-compat" TEST_CUDA_INCLUDE=$(CUDA_INCLUDE) \
	    $(TORCH_PYTHON) -m pytest -q -rs tests/real_driver

test-page: product ## Install Chromium, and open the report's page in it
	@scripts/setup.sh page
	@TEST_BUILD=$(abspath $(BUILD)) $(CACHE)/checks/bin/python -m pytest -q tests/page

test-terminal: product $(BUILD)/tests/job ## Install tmux, and run memshim top in it
	@scripts/setup.sh terminal
	@TEST_BUILD=$(abspath $(BUILD)) $(CACHE)/checks/bin/python -m pytest -q -rs tests/terminal

test-install: all ## Install by make, from a wheel and from git, and run each outside the checkout
	@scripts/setup.sh checks
	@TEST_BUILD=$(abspath $(BUILD)) $(CACHE)/checks/bin/python -m pytest -q tests/install

# gpu-check builds and downloads nothing, so that it can run on a machine with neither a compiler
# nor a network.
gpu-check: ## Try a built tree on a real GPU, or with SIMULATE=h100 on simgpu
	@PYTHONPATH=tools/bench python3 -B tools/gpu_check/check.py $(BUILD) $(if $(SIMULATE),--simulate "$(SIMULATE)") \
	    $(if $(ONLY),--only $(ONLY)) \
	    --output "$(or $(OUTPUT),$(BUILD)/gpu-check.json)" --python $(if $(PYTHON),"$(PYTHON)",$(if $(SIMULATE),"$(TORCH_PYTHON)") python3 python "$(TORCH_PYTHON)")

SOAK_SEEDS ?= 10000

soak: $(BUILD)/tests/property $(BUILD)/tests/ranks ## Run 10,000 seeded schedules with faults, and 500 jobs of several ranks
	@$< 100001 $(SOAK_SEEDS) faults
	@TEST_RANK_SEEDS="1001 $$(($(SOAK_SEEDS) / 20))" $(BUILD)/tests/ranks --filter 'seeded/*'

mutants: $(BUILD)/tests/unit $(BUILD)/tests/scenarios $(BUILD)/tests/ranks $(BUILD)/tests/property ## Remove each guard and mechanism in turn, and see a test fail
	@scripts/setup.sh mutants
	@python3 -B tests/mutants/run.py $(BUILD) $(ONLY)

# Parsing a kernel takes about twenty times as long as parsing an option, so kernels get fewer runs.
FUZZ_RUNS ?= 300000
FUZZ_KERNEL_RUNS = $$(($(FUZZ_RUNS) / 20))

FUZZER = clang-14 $(LANGUAGE) -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I.
FUZZ_FLAGS = -seed=1 -close_fd_mask=2 -verbosity=0 -artifact_prefix=$(BUILD)/

fuzz: ## Fuzz the readers of options, cubins, PTX, names and machine code
	@scripts/setup.sh fuzz
	@$(FUZZER) -o $(BUILD)/fuzz-options tests/fuzz/options.c core/options/*.c core/text.c
	@$(BUILD)/fuzz-options $(FUZZ_FLAGS) -runs=$(FUZZ_RUNS) -max_len=5000
	@$(FUZZER) -o $(BUILD)/fuzz-kernels tests/fuzz/kernels.c core/kernels/*.c core/text.c \
	    tools/memshim/vet/sass*.c tools/memshim/vet/cubins.c $(DEMANGLER) -lzstd -llz4
	@rm -rf $(BUILD)/seeds && cp -r tests/fuzz/seeds $(BUILD)/seeds
	@$(NVCC) -cubin -lineinfo -arch=sm_86 -I. $(SIMGPU_API) -o $(BUILD)/seed.cubin tools/doctor/kernels.cu
	@{ printf c; cat $(BUILD)/seed.cubin; } >$(BUILD)/seeds/cubin
	@$(BUILD)/fuzz-kernels $(FUZZ_FLAGS) -runs=$(FUZZ_KERNEL_RUNS) -timeout=10 $(BUILD)/seeds
	@echo "fuzz: $(FUZZ_RUNS) options and $(FUZZ_KERNEL_RUNS) kernels, no failure"

bench: product ## Time PyTorch jobs against PCIe's bound and other ways to offload (modelled); ROWS=text picks some
	@scripts/setup.sh torch
	@$(TORCH_PYTHON) -B tools/bench/table.py $(BUILD)/memshim $(if $(ROWS),--rows "$(ROWS)")

bench-policies: product ## Compare the policies on the same jobs (modelled)
	@scripts/setup.sh torch
	@$(TORCH_PYTHON) -B tools/bench/policies.py $(BUILD)/memshim $(if $(ROWS),--rows "$(ROWS)")

$(BUILD)/bench/analysis: $(BUILD)/obj/tools/bench/analysis.o $(call objects,core/kernels)
	@mkdir -p $(@D)
	@$(LINK) $(DEMANGLER)

bench-analysis: product $(BUILD)/bench/analysis ## Measure how long it takes to judge an Inductor kernel
	@scripts/setup.sh torch
	@SIMGPU_DATA=0 SIMGPU_MEMORY=160GiB TORCHINDUCTOR_CACHE_DIR=$(abspath $(BUILD))/bench/inductor \
	    $(BUILD)/memshim run --simulate rtx4090 --mode off -- $(TORCH_PYTHON) tools/bench/library_jobs.py compiled >/dev/null
	@find $(BUILD)/bench/inductor -name 'triton_*.cubin' | xargs $(BUILD)/bench/analysis

$(BUILD)/bench/libcuda.so.1: $(call objects,tools/bench/null_driver)
	@mkdir -p $(@D)
	@$(LINK_SHARED) -Wl,-soname,libcuda.so.1,--default-symver

$(BUILD)/bench/overhead: $(BUILD)/obj/tools/bench/overhead.o $(BUILD)/obj/tests/support/environment.o $(BUILD)/bench/libcuda.so.1 $(BUILD)/libmemshim.so
	@$(LINK) -Wl,--no-as-needed,-rpath,'$$ORIGIN:$$ORIGIN/..' -L$(BUILD) -lmemshim $(@D)/libcuda.so.1 -ldl

bench-overhead: $(BUILD)/bench/overhead ## Measure what the shim costs the CPU
	@MEMSHIM_CGROUP=ignore $< 2>$(<D)/messages || { cat $(<D)/messages; false; }

C_FILES = $(shell find core examples policies shim tests tools -name '*.[ch]' -o -name '*.cu')
TIDY_FILES = $(filter-out %.h %/static_runtime.cu %/escaping.cu,$(C_FILES))
LINTERS = $(CACHE)/lint/bin

.PHONY: linters lint-workflow $(addprefix tidy/,$(TIDY_FILES))
linters:
	@scripts/setup.sh lint

$(addprefix tidy/,$(TIDY_FILES)): tidy/%: linters
	@clang-tidy-14 --quiet $* -- -x c $(LANGUAGE) -DMEMSHIM_CHECKED -fno-caret-diagnostics $(call flags_of,$*)

# This target waits for the other linters to be installed, since only one apt-get can run at a time.
lint-workflow: linters
	@scripts/setup.sh workflow
	$(CACHE)/actionlint/bin/actionlint .github/workflows/*.yml

# mypy reads PyTorch's type annotations from the Python environment of the PyTorch tests.
lint: lint-workflow $(addprefix tidy/,$(TIDY_FILES)) ## Run clang-format, clang-tidy, ruff, mypy and actionlint
	@scripts/setup.sh torch
	@clang-format-14 --dry-run --Werror $(C_FILES)
	$(LINTERS)/ruff format --check .
	$(LINTERS)/ruff check .
	$(LINTERS)/mypy --python-executable $(TORCH_PYTHON) examples tools

format: linters ## Format all the code
	@clang-format-14 -i $(C_FILES)
	@$(LINTERS)/ruff format --quiet .
