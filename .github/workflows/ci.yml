name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # The environments for PyTorch, JAX and CUDA, with the builds, need more disk than a runner
      # promises. These preinstalled toolchains are not used.
      - name: Free disk space
        run: |
          sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift \
              /opt/hostedtoolcache/CodeQL
          df -h .

      # The sanitizers of gcc 12 and clang 14 crash at start with more address randomisation than this.
      - name: Let the sanitizers run
        run: sudo sysctl vm.mmap_rnd_bits=28

      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none

      # .ci/run installs Debian 12's packages with apt-get, so it runs as root in that system. The
      # container is privileged because the wheel's test mounts file systems in a user namespace.
      - name: Run .ci/run
        run: |
          docker run --rm --init --privileged --shm-size 2g --env CI \
              --volume "$RUNNER_TEMP/bin/micromamba:/usr/local/bin/micromamba:ro" \
              --volume "$PWD:/memshim" debian:12 /memshim/.ci/run
