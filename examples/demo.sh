#!/bin/sh
# Runs examples/trainer.c three times: on a large card, on a card with half the memory that the job
# needs (which must fail), and on that small card under memshim (which must match the first run).
# usage: demo.sh BUILD_FOLDER
set -eu

build=$1
trainer="$build/examples/trainer"
card=64MiB
job="128 6" # the number of layers (1 MiB each), and the number of training steps
export MEMSHIM_REPORT="$build/demo-report.json"

# shellcheck disable=SC2086
if gpu=$("$trainer" 2>/dev/null); then
    echo "Using a real GPU: $gpu. The small card is imitated by a device limit with offload off."
    job="$build/examples/kernels.ptx $job"
    large() { "$trainer" $job; }
    small() { "$build/memshim" run --device-limit $card --host-limit 0 --log quiet -- "$trainer" $job; }
    shimmed() { "$build/memshim" run --device-limit $card -- "$trainer" $job; }
else
    echo "No GPU found. Using simgpu, a simulated GPU that runs these kernels on the CPU."
    job="$build/examples/kernels.so $job"
    simulated() { "$build/memshim" run --simulate rtx4090 "$@" -- "$trainer" $job; }
    large() { simulated --mode off --log quiet; }
    small() { (SIMGPU_MEMORY=$card simulated --mode off --log quiet); }
    shimmed() { (SIMGPU_MEMORY=$card simulated); }
fi

printf '\n1. A 128 MiB job on a large card\n'
large >"$build/demo-large.txt"
cat "$build/demo-large.txt"

printf '\n2. On a %s card\n' $card
if small 2>"$build/demo-small.txt" || ! grep 'out of memory' "$build/demo-small.txt"; then
    cat "$build/demo-small.txt"
    echo "demo: this run should have run out of memory" >&2
    exit 1
fi

printf '\n3. On the same card, under memshim\n'
status=0
shimmed >"$build/demo-shimmed.txt" 2>"$build/demo-summary.txt" || status=$?
cat "$build/demo-shimmed.txt"
if [ $status = 0 ] && cmp -s "$build/demo-large.txt" "$build/demo-shimmed.txt"; then
    printf '\nEvery loss matches the run on the large card, bit for bit.\n\n'
else
    echo "demo: the losses differ from the large card's" >&2
    status=1
fi
cat "$build/demo-summary.txt"
exit $status
