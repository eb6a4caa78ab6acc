# `make help` lists the targets, whose rules are in mk/. These variables may be set:
#
# - BUILD: the folder for everything that is built.
# - CHECKED=1: compile the assertions in.
# - SANITIZE: a list for -fsanitize, such as address,undefined.
# - STATIC=1: link every library except glibc statically.
# - WERROR=1: treat warnings as errors.
# - CUDA_INCLUDE: the folder that holds cuda.h.
BUILD ?= build
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/memshim
MAKEFLAGS += $(if $(filter 0,$(MAKELEVEL)),--jobs=$(shell nproc)) --no-print-directory
export CACHE

.PHONY: all product help clean
all: product ## Build the product, and the programs that gpu-check runs
product: ## Build the library, the memshim command and simgpu

include mk/build.mk mk/manual.mk mk/install.mk mk/checks.mk mk/versions.mk mk/clients.mk

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile mk/*.mk | expand -t 16

clean: ## Remove what was built
	rm -rf $(BUILD) dist
