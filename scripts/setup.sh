#!/bin/sh
# Installs the missing dependencies of a make target, and prints what it installs. The makefiles
# call this script. If it lacks permission to install system packages, it prints the command for the
# user to run. Downloads are kept in $CACHE.
#
#   setup.sh build OUT.mk   libraries and CUDA's headers; writes CUDA's paths to OUT.mk
#   setup.sh torch          a Python environment with PyTorch
#   setup.sh frameworks     a second environment that adds packages which other tests must not find
#   setup.sh glibc          the oldest glibc that the wheel supports
#   setup.sh driver         NVIDIA's libcuda, if micromamba is available to fetch it
#   setup.sh page           Chromium, and the `checks` environment to drive it
#   setup.sh terminal       tmux, and the `checks` environment
#   setup.sh manual         zsh, bash-completion, groff and mandoc, and the `checks` environment
#   setup.sh checks         git, pkg-config and the `checks` environment (pytest and Playwright),
#                           which also builds and installs the wheel
#   setup.sh mutants        Python, for the mutation tests
#   setup.sh fuzz           clang and libFuzzer
#   setup.sh lint           the linters
#   setup.sh workflow       actionlint, and the shellcheck that it calls
#   setup.sh pip NAME PACKAGES [PYTHON]   a Python environment, with that version of Python if given
#   setup.sh conda NAME PACKAGES          programs from conda-forge
set -eu

CUDA_PACKAGES="nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85"
CUDA_PACKAGES="$CUDA_PACKAGES nvidia-cublas==13.0.2.14 nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88"
TORCH_PACKAGES="torch==2.16.0 numpy pytest pytest-xdist transformers accelerate peft diffusers jsonschema hatchling"
FRAMEWORK_PACKAGES="deepspeed lightning bitsandbytes"
GLIBC_PACKAGE="sysroot_linux-$(uname -m | sed 's/x86_64/64/')=2.28"
DRIVER_PACKAGE="cuda-compat=13.2"
CHECK_PACKAGES="pytest playwright"
LINT_PACKAGES="ruff==0.17.8 mypy==2.5.0"
WORKFLOW_PACKAGE="actionlint=1.7.12"

missing=""

say() {
    echo "setup: $*" >&2
}

has_header() {
    echo "#include <$1>" | ${CC:-cc} -E -x c - >/dev/null 2>&1
}

need_header() {
    has_header "$1" || missing="$missing $2"
}

need_program() {
    command -v "$1" >/dev/null || missing="$missing $2"
}

install_missing() {
    [ -n "$missing" ] || return 0
    command="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends$missing"
    if ! command -v apt-get >/dev/null; then
        say "install your system's equivalents of these Debian packages:$missing"
        exit 1
    elif [ "$(id -u)" = 0 ]; then
        say "installing$missing"
        sh -c "$command" >&2
    elif sudo -n true 2>/dev/null; then
        say "installing$missing with sudo"
        sudo sh -c "$command" >&2
    else
        say "some packages are missing. Run this command, then run make again:"
        echo "    sudo apt-get update && sudo apt-get install$missing" >&2
        exit 1
    fi
    missing=""
}

# Installs the conda-forge packages $2 in the environment $CACHE/$1, unless they are there already.
conda_environment() {
    [ "$(cat "$CACHE/$1/packages" 2>/dev/null)" != "$2" ] || return 0
    if ! command -v micromamba >/dev/null; then
        say "micromamba is needed to fetch $2. Install it, then run make again"
        exit 1
    fi
    say "installing $2 into $CACHE/$1"
    # shellcheck disable=SC2086
    micromamba create --yes --quiet --prefix "$CACHE/$1" --override-channels --channel conda-forge $2 >&2
    echo "$2" >"$CACHE/$1/packages"
}

# Installs the pip packages $2 in the virtual environment $CACHE/$1, unless they are there already.
# If $3 is given, the new environment can also import the packages of the environment $CACHE/$3.
python=python3
python_environment() {
    folder="$CACHE/$1"
    [ "$(cat "$folder/packages" 2>/dev/null)" != "$2" ] || return 0
    "$python" -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv ca-certificates"
    install_missing
    say "installing $2 into $folder"
    "$python" -m venv "$folder"
    [ -z "${3-}" ] || echo "$CACHE/$3"/lib/python3*/site-packages >"$(echo "$folder"/lib/python3*/site-packages)/$3.pth"
    # shellcheck disable=SC2086
    "$folder/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check $2 >&2
    echo "$2" >"$folder/packages"
}

is_cuda_13() {
    [ -f "$1/cublasLt.h" ] && [ -f "$1/fatbinary_section.h" ] &&
        grep -qs '^#define CUDA_VERSION 13' "$1/cuda.h"
}

# Prints a CUDA 13 folder with include/ and bin/nvcc. Installs one with pip if the system has none.
find_cuda() {
    nvcc=$(command -v nvcc || true)
    for home in ${CUDA_HOME-"${nvcc%/bin/nvcc}" /usr/local/cuda}; do
        if is_cuda_13 "$home/include"; then
            echo "$home"
            return
        fi
    done
    python_environment cuda "$CUDA_PACKAGES"
    echo "$CACHE"/cuda/lib/python3*/site-packages/nvidia/cu13
}

case "$1" in
build)
    need_header stdio.h libc6-dev
    need_header criterion/criterion.h libcriterion-dev
    need_header uthash.h uthash-dev
    need_header bsd/sys/tree.h libbsd-dev
    need_header libunwind.h libunwind-dev
    need_header jansson.h libjansson-dev
    need_header zstd.h libzstd-dev
    need_header lz4.h liblz4-dev
    need_header xxhash.h libxxhash-dev
    need_program g++ g++
    install_missing
    cuda=$(find_cuda)
    printf 'CUDA_INCLUDE ?= %s/include\nCUDA_ROOT ?= %s\n' "$cuda" "$cuda" >"$2"
    ;;
torch)
    python_environment torch "$TORCH_PACKAGES"
    ;;
frameworks)
    python_environment torch "$TORCH_PACKAGES"
    python_environment frameworks "$FRAMEWORK_PACKAGES" torch
    ;;
glibc)
    ! ls "$CACHE"/glibc/*/sysroot/lib64/libc.so.6 >/dev/null 2>&1 || exit 0
    if ! command -v micromamba >/dev/null; then
        say "micromamba is needed to fetch $GLIBC_PACKAGE; \`pip wheel .\` builds for this machine's glibc instead"
        exit 1
    fi
    say "installing $GLIBC_PACKAGE into $CACHE/glibc"
    micromamba create --yes --quiet --prefix "$CACHE/glibc" --override-channels --channel conda-forge "$GLIBC_PACKAGE" >&2
    ;;
driver)
    [ ! -e "$CACHE/driver/cuda-compat/libcuda.so.1" ] && command -v micromamba >/dev/null || exit 0
    say "installing $DRIVER_PACKAGE into $CACHE/driver"
    micromamba create --yes --quiet --prefix "$CACHE/driver" --override-channels --channel conda-forge "$DRIVER_PACKAGE" >&2
    ;;
page)
    need_program chromium chromium
    install_missing
    python_environment checks "$CHECK_PACKAGES"
    ;;
terminal)
    need_program tmux tmux
    install_missing
    python_environment checks "$CHECK_PACKAGES"
    ;;
manual)
    need_program zsh zsh
    need_program groff groff-base
    need_program mandoc mandoc
    [ -f /usr/share/bash-completion/bash_completion ] || missing="$missing bash-completion"
    install_missing
    python_environment checks "$CHECK_PACKAGES"
    ;;
checks)
    need_program git git
    need_program pkg-config pkgconf
    install_missing
    python_environment checks "$CHECK_PACKAGES"
    ;;
mutants)
    need_program python3 python3
    install_missing
    ;;
fuzz)
    need_program clang-14 clang-14
    ls /usr/lib/llvm-14/lib/clang/*/lib/linux/*fuzzer* >/dev/null 2>&1 || missing="$missing libclang-rt-14-dev"
    install_missing
    ;;
lint)
    need_program clang-format-14 clang-format-14
    need_program clang-tidy-14 clang-tidy-14
    install_missing
    python_environment lint "$LINT_PACKAGES"
    ;;
workflow)
    need_program shellcheck shellcheck
    install_missing
    conda_environment actionlint "$WORKFLOW_PACKAGE"
    ;;
pip)
    if [ -n "${4-}" ]; then
        conda_environment "python$4" "python=$4"
        python="$CACHE/python$4/bin/python"
    fi
    python_environment "$2" "$3"
    ;;
conda)
    conda_environment "$2" "$3"
    ;;
*)
    say "unknown part '$1'; expected build, torch, frameworks, glibc, driver, page, terminal, manual, checks, mutants, fuzz, lint, workflow, pip or conda"
    exit 2
    ;;
esac
