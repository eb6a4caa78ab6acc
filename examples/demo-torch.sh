#!/bin/sh
# Fine-tunes GPT-2 three times: on a large card, on a card with half the memory that the job needs
# (which must fail), and on that small card under memshim (which must match the first run).
# usage: demo-torch.sh BUILD_FOLDER PYTHON
set -eu

build=$1
python=$2
memshim="$build/memshim"
card=768MiB
job="$python $(dirname "$0")/finetune.py $(dirname "$0")/../LICENSE"
export MEMSHIM_REPORT="$build/demo-torch-report.json"
export USE_HUB_KERNELS=0 TRANSFORMERS_VERBOSITY=error HF_HUB_DISABLE_PROGRESS_BARS=1

# shellcheck disable=SC2086
if gpu=$("$python" -c 'import torch; print(torch.cuda.get_device_name())' 2>/dev/null); then
    echo "Using a real GPU: $gpu. The small card is imitated by a device limit with offload off."
    large() { $job; }
    small() { "$memshim" run --device-limit $card --host-limit 0 --log quiet -- $job; }
    shimmed() { "$memshim" run --device-limit $card -- $job; }
else
    echo "No GPU found. Using simgpu: PyTorch launches its real kernels, and their values are computed"
    echo "on the CPU from the paged memory that they touch. Times are modelled."
    simulated() { "$memshim" run --simulate rtx4090 --compute "$@" -- $job; }
    large() { simulated --mode off --log quiet; }
    small() { (SIMGPU_MEMORY=$card simulated --mode off --log quiet); }
    shimmed() { (SIMGPU_MEMORY=$card simulated); }
fi

# Shows a run's output as it comes, keeps it in a file, and returns the run's own status.
shown() {
    { "$1" && echo 0 >"$2.status" || echo 1 >"$2.status"; } | tee "$2"
    return "$(cat "$2.status")"
}

printf '\n1. Fine-tuning distilgpt2 on the Apache licence, on a large card\n'
shown large "$build/demo-torch-large.txt"

printf '\n2. On a %s card\n' $card
if small >"$build/demo-torch-small.txt" 2>&1 ||
    ! grep -o 'torch.OutOfMemoryError: CUDA out of memory' "$build/demo-torch-small.txt"; then
    cat "$build/demo-torch-small.txt"
    echo "demo: this run should have run out of memory" >&2
    exit 1
fi

printf '\n3. On the same card, under memshim\n'
shown shimmed "$build/demo-torch-shimmed.txt"
for run in large shimmed; do
    grep -v '^peak' "$build/demo-torch-$run.txt" >"$build/demo-torch-$run.results"
done
if ! cmp -s "$build/demo-torch-large.results" "$build/demo-torch-shimmed.results"; then
    echo "demo: the losses or the text differ from the large card's" >&2
    exit 1
fi
printf '\nEvery loss and the generated text match the run on the large card, bit for bit.\n'

printf '\n4. The report\n'
"$memshim" report "$MEMSHIM_REPORT"
