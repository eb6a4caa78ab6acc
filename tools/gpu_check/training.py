"""The PyTorch jobs that torch_parts.py runs. Usage: training.py JOB BATCH

Each job trains a small model from a fixed seed. The caller chooses BATCH to suit the GPU. The last
line of output is JSON with each loss, the weights' checksum and norms, and the median time of a
training step.
"""

import contextlib
import importlib.util
import itertools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from timing import TIMED_STEPS, WARM_STEPS
from torch import Tensor, distributed, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from workloads import transformer

LAYERS, WIDTH, HEADS, VOCABULARY, SEQUENCE = 12, 1024, 8, 8192, 256
STEPS = WARM_STEPS + TIMED_STEPS

losses: list[Tensor] = []
step_ends: list[torch.Event] = []
notes: list[str] = []


def end_step() -> None:
    step_ends.append(torch.Event(enable_timing=True))
    step_ends[-1].record()
    step_ends[-1].synchronize()


def has_bf16() -> bool:
    return torch.cuda.get_device_capability() >= (8, 0)


def train(model: nn.Module, compute_loss: Callable[[], Tensor]) -> nn.Module:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    for _ in range(STEPS):
        with torch.autocast("cuda", torch.bfloat16 if has_bf16() else torch.float16):
            loss = compute_loss()
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
        end_step()
    return model


def through_the_ranks(tensor: Tensor) -> Tensor:
    """Passes the tensor through an all-to-all, so that the job launches an NCCL kernel.

    An all-to-all launches a kernel even with one rank, whereas an all-reduce does not.
    """
    received = torch.empty_like(tensor)
    distributed.all_to_all_single(received, tensor.contiguous())
    return received


def data_parallel(batch: int) -> nn.Module:
    """Trains the transformer with DistributedDataParallel. Each rank runs this under torchrun."""
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl")
    notes.append("two ranks" if distributed.get_world_size() == 2 else "one rank")
    model = language(batch, has_ranks=True)
    torch.cuda.synchronize()
    distributed.destroy_process_group()
    return model


def language(
    batch: int, is_exact: bool = True, compiles: bool = False, has_ranks: bool = False
) -> nn.Module:
    """Trains the transformer. With `is_exact`, it uses only deterministic kernels.

    By default PyTorch picks FlashAttention or cuDNN's attention, which add in an order that varies
    from run to run.
    """
    if is_exact:
        torch.use_deterministic_algorithms(True)
        # Filling each new tensor with NaN would double the launches.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    with torch.device("cuda"):
        model: Any = transformer(LAYERS, WIDTH, HEADS, VOCABULARY)
    for layer in model[1:-2] if compiles else []:
        layer.feed.compile()
    if has_ranks:
        for layer in model[1:-2]:
            next(layer.feed.parameters()).register_hook(through_the_ranks)
        model = nn.parallel.DistributedDataParallel(model)
        torch.manual_seed(distributed.get_rank())

    def compute_loss() -> Tensor:
        tokens = torch.randint(VOCABULARY, (batch, SEQUENCE)).cuda()
        return functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())

    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION) if is_exact else contextlib.nullcontext():
        return train(model, compute_loss)


def convolutions(batch: int) -> nn.Module:
    torch.backends.cudnn.deterministic = True
    if not torch.backends.cudnn.enabled:
        notes.append("cuDNN is off")
    with torch.device("cuda"):
        blocks = [(nn.Conv2d(64, 64, 3, padding=1), nn.GroupNorm(8, 64)) for _ in range(12)]
        model = nn.Sequential(*(part for block in blocks for part in (*block, nn.ReLU())))
    images = torch.randn(batch, 64, 128, 128, device="cuda")
    return train(model, lambda: functional.mse_loss(model(images), images))


def hugging_face(batch: int) -> nn.Module:
    import library_jobs
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        num_hidden_layers=LAYERS,
        hidden_size=WIDTH,
        intermediate_size=3 * WIDTH,
        num_attention_heads=HEADS,
    )
    model: nn.Module = library_jobs.causal_model(config, torch.float32)
    batches = [torch.randint(VOCABULARY, (batch // 2, SEQUENCE)) for _ in range(STEPS)]
    if importlib.util.find_spec("accelerate") is None:
        notes.append("in a plain loop, since Trainer needs accelerate")
        waiting = (tokens.cuda() for tokens in batches)
        return train(model, lambda: model(tokens := next(waiting), labels=tokens).loss)
    model.register_forward_hook(lambda _, __, output: losses.append(output.loss.detach()))
    library_jobs.run_trainer(model, batches, end_step, bf16=has_bf16())
    return model


JOBS: dict[str, Callable[[int], nn.Module]] = {
    "transformer": language,
    "attention": lambda batch: language(batch, is_exact=False),
    "compiled": lambda batch: language(batch, compiles=True),
    "convolutions": convolutions,
    "trainer": hugging_face,
    "nccl": data_parallel,
}


def main(job: str, batch: int) -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.manual_seed(0)
    weights = [weight.detach() for weight in JOBS[job](batch).parameters()]
    timed = itertools.pairwise(step_ends[WARM_STEPS - 1 :])
    result = {
        "losses": [float(loss.item()).hex() for loss in losses],
        "checksum": sum(weight.view(torch.int32).sum().item() for weight in weights),
        "norms": [weight.norm().item() for weight in weights],
        "step_ms": statistics.median(start.elapsed_time(end) for start, end in timed),
        "peak_tensor_bytes": torch.cuda.max_memory_allocated(),
        "torch": torch.__version__,
        "notes": notes,
    }
    if os.environ.get("RANK", "0") == "0":
        print(json.dumps(result))
    # PyTorch aborts if Python exits while the autograd thread still needs the GIL.
    time.sleep(0.1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
