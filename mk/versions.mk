# Tests on older releases of PyTorch. Each takes 5 to 7 GB of disk, so CI does not run them.
.PHONY: install-versions test-versions audit-versions

# Each release's pip packages, and the version of Python on which the release is tested. PyPI's
# builds of 2.4, 2.6, 2.8 and 2.11 are for CUDA 12.1, 12.4, 12.8 and 13.0 respectively.
RELEASES = 2.4 2.6 2.8 2.11
release.2.4 = "torch==2.4.1 numpy" 3.10
release.2.6 = "torch==2.6.0 numpy" 3.11
release.2.8 = "torch==2.8.0 numpy" 3.12
release.2.11 = "torch==2.11.0 numpy" 3.13

LAUNCHED_BY_RELEASE = $(abspath $(BUILD))/launched-by-release

install-versions:
	@scripts/setup.sh torch
	@$(foreach release,$(RELEASES),scripts/setup.sh pip torch-$(release) $(release.$(release)) &&) true

test-versions: product install-versions ## Install PyTorch 2.4, 2.6, 2.8 and 2.11, or those in RELEASES, and run each on simgpu
	@mkdir -p $(LAUNCHED_BY_RELEASE) && rm -f $(RELEASES:%=$(LAUNCHED_BY_RELEASE)/%.txt)
	@TEST_BUILD=$(abspath $(BUILD)) TEST_RELEASES="$(RELEASES)" TEST_LAUNCHED=$(LAUNCHED_BY_RELEASE) \
	    $(TORCH_PYTHON) -B -m pytest -q -rP tests/versions

# Auditing a whole library is slow. ONLY=launched audits only the kernels that test-versions ran,
# and ONLY=sample audits one instantiation of each kernel and functor.
kernels.launched = cat $(LAUNCHED_BY_RELEASE)/$$release.txt
kernels.sample = $< --names $$card $$library | awk -F '\t' '$$1 == "listed" && !seen[$$2]++ {print $$3}'

audit-versions: $(BUILD)/audit install-versions ## Check the listed kernels in their machine code; ONLY=launched or sample picks some
	$(if $(ONLY),$(if $(kernels.$(ONLY)),,$(error ONLY must be launched or sample)))
	@status=0; for release in $(RELEASES); do echo "PyTorch $$release:"; \
	    library=$$(ls $(CACHE)/torch-$$release/lib/python3*/site-packages/torch/lib/libtorch_cuda.so); \
	    for card in $(CARDS); do $(if $(ONLY),$(kernels.$(ONLY)) |) $< $$card $$library $(if $(ONLY),/dev/stdin) || status=1; done; \
	done; exit $$status
