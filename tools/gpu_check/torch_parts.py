"""The parts of `make gpu-check` that need PyTorch.

Each part runs a job from training.py without memshim, then runs it under memshim with a device
limit below the job's peak, and compares the results (see agreement.py).
"""

import functools
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import agreement
from rows import POLICIES
from runner import ROOT, Done, Runner

# A job's peak tensor memory divided by the device limit that the job gets.
RATIO = 1.5
# Pairs of the least available memory in bytes and the batch size to use with that much. The
# transformer takes about 2.6 GiB, and 0.12 GiB more for each sequence in the batch.
BATCHES = ((22 << 30, 128), (10 << 30, 48), (6 << 30, 24), (0, 8))
TITLES = {
    "transformer": "PyTorch training",
    "trainer": "Hugging Face Trainer",
    "attention": "PyTorch's default attention",
    "convolutions": "cuDNN convolutions",
    "compiled": "torch.compile",
    "nccl": "DistributedDataParallel over NCCL",
}
COMPILERS = (os.environ.get("CC", "gcc"), "clang")
SECONDS = {"compiled": 150}


@dataclass
class Training:
    runner: Runner
    candidates: Sequence[str]  # Python interpreters that may have PyTorch
    room_bytes: int  # the smaller of the free device memory and the host's RAM
    cards: int
    alone: dict[str, Done] = field(default_factory=dict)  # each job's run without memshim

    @functools.cached_property
    def python(self) -> str | None:
        program = "import importlib.util as u, sys; sys.exit(u.find_spec('torch') is None)"
        for python in self.candidates:
            if self.runner.run([python, "-c", program], 20).passed:
                return python
        return None

    @property
    def batch(self) -> int:
        return next(batch for least, batch in BATCHES if self.room_bytes >= least)

    def run(self, job: str, flags: list[str]) -> Done:
        """Runs one job of training.py, with these flags for `memshim run`.

        All runs share one torch.compile cache, so that they use the same autotuned kernels.
        """
        paths = [str(ROOT / "tools/bench"), os.environ.get("PYTHONPATH")]
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "TORCHINDUCTOR_CACHE_DIR": str(self.runner.folder / "compiled"),
            "HF_HUB_OFFLINE": "1",
            **({"SIMGPU_DATA": "0"} if self.runner.profile else {}),
        }
        script = ROOT / "tools/gpu_check/training.py"
        command = [str(self.python), str(script), job, str(self.batch)]
        if job == "nccl":
            ranks = min(self.cards, 2)
            torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"]
            command = [command[0], *torchrun, str(script), job, str(max(self.batch // ranks, 8))]
        return self.runner.under_shim(flags, command, SECONDS.get(job, 80), **variables)

    def result_alone(self, job: str, name: str) -> Any:
        """Returns the job's result without memshim, running the job if it has not run yet.

        If there is no usable result, adds a row that says why and returns None.
        """
        if self.python is None:
            self.runner.add(
                name, "skipped", "PyTorch was not found; set PYTHON= to a Python that has it"
            )
            return None
        if job == "compiled" and not any(map(shutil.which, COMPILERS)):
            self.runner.add(name, "skipped", "Triton needs a C compiler")
            return None
        if job not in self.alone:
            self.alone[job] = self.run(job, ["--mode=off"])
        done = self.alone[job]
        if not done.passed:
            outcome = "FAILED" if self.runner.profile and done.status else "not tried"
            self.runner.add(name, outcome, f"without memshim, {done.failure}", done)
        elif not self.runner.profile and not agreement.proves_something(done.result):
            self.runner.add(
                name,
                "FAILED",
                "without memshim, its losses repeat or its results are not finite",
                done,
            )
        else:
            return done.result
        return None

    def check(self, job: str, policy: str = "predict") -> None:
        runner, name = self.runner, f"{TITLES[job]} at {RATIO}x, {policy}"
        alone = self.result_alone(job, name)
        if alone is None:
            return
        limit = int(alone["peak_tensor_bytes"] / RATIO)
        # The transformer's rows compare speeds, so they run without the cost of verification.
        verifies = job != "transformer"
        flags = [f"--device-limit={limit}", *POLICIES[policy], *["--verify=on"] * verifies]
        done = self.run(job, flags)
        report = runner.report()
        if not done.passed:
            runner.add_failure(name, done)
            return
        parts = ("stats", "offload_cost", "overlap", "roles", "verification", "collectives")
        kept = runner.training
        kept = kept if job == "transformer" else kept.setdefault("jobs", {}).setdefault(job, {})
        kept |= {"batch": self.batch, "device_limit_bytes": limit, "without the shim": alone}
        kept[policy] = done.result | {part: report[part] for part in parts if report}
        speed = f"{alone['step_ms'] / done.result['step_ms']:.0%} of full speed"
        speed += ", with moves verified" * verifies
        if report is None or report["stats"]["peak_host_bytes"] == 0:
            reason = next((s for s in done.stderr.splitlines() if "only observing" in s), "")
            outcome, detail = "FAILED", f"nothing was offloaded. {reason}".strip()
        elif job == "nccl" and report["collectives"] is None:
            outcome, detail = "FAILED", "memshim intercepted none of NCCL's calls"
        elif verifies and (failure := runner.verification_failure()):
            outcome, detail = "FAILED", failure
        elif runner.profile:
            outcome, detail = "needs a GPU", f"{speed}, modelled; simgpu computes no losses"
        else:
            outcome, detail = agreement.judge(
                alone, done.result, lambda: self.run(job, ["--mode=off"]).result
            )
            detail = f"{speed}; {detail}"
        runner.add(name, outcome, "; ".join([detail, *alone["notes"]]), done)
