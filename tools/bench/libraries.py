"""Runs each of library_jobs.py on a large simulated card and on a 24 GiB one. All is modelled."""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

TITLES = {
    "trainer": "Hugging Face Trainer, 1.5B parameters",
    "accumulation": "The same, accumulating 4 batches",
    "padding": "The same, with batches of changing length",
    "experts": "A mixture of experts, 3.6B",
    "compiled": "A 1.3B Llama under `torch.compile`",
    "lora": "LoRA on a 13B Llama, with checkpointing",
    "diffusion": "A diffusers UNet, 0.86B",
}


def run(memshim: Path, job: str, mode: str, card: str) -> Any:
    command = [str(memshim), "run", "--simulate=rtx4090", f"--mode={mode}", "--host-limit=64GiB"]
    command += ["--report=off", "--", sys.executable]
    command += [str(Path(__file__).with_name("library_jobs.py")), job]
    environment = {**os.environ, "SIMGPU_DATA": "0", "SIMGPU_MEMORY": card}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def measure(memshim: Path, job: str) -> str:
    large, small = run(memshim, job, "off", "160GiB"), run(memshim, job, "manage", "24GiB")
    return (
        f"| {TITLES[job]} | {large['peak_tensor_bytes'] / 2**30:.1f} | {large['step_ms']:.0f} "
        f"| {small['step_ms']:.0f} | {large['step_ms'] / small['step_ms']:.0%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memshim", type=Path, help="the memshim command")
    parser.add_argument("--jobs", nargs="+", choices=TITLES, default=list(TITLES))
    arguments = parser.parse_args()
    print("| Job | Peak, GiB | Step on a large card, ms | On 24 GiB, ms | Share of full speed |")
    print("|---|---|---|---|---|")
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        for line in pool.map(lambda job: measure(arguments.memshim, job), arguments.jobs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
