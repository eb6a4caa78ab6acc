"""Trains a small Llama on several ranks over NCCL, for test_ranks.py. Run it under torchrun. Each
rank saves its losses and PyTorch's own counts in counted-RANK.json.

usage: ranks.py JOB [NAME=VALUE]...
"""

import ast
import json
import os
import sys
from types import SimpleNamespace

import torch
import torch.distributed as dist
import transformers

settings = SimpleNamespace(
    steps=6, layers=5, width=1024, batch=4, length=256, slow_rank=None, exact=False
)
RANK, LOCAL_RANK = int(os.environ["RANK"]), int(os.environ["LOCAL_RANK"])


def build():
    config = transformers.LlamaConfig(
        num_hidden_layers=settings.layers,
        hidden_size=settings.width,
        intermediate_size=4 * settings.width,
        num_attention_heads=8,
        num_key_value_heads=2,
        vocab_size=4 * settings.width,
    )
    torch.manual_seed(0)
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)


def plain(wrapped):
    optimizer = torch.optim.AdamW(wrapped.parameters(), fused=True)

    def update(loss):
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return wrapped, update


def ddp(model):
    return plain(torch.nn.parallel.DistributedDataParallel(model))


def fsdp(model):
    from torch.distributed.fsdp import fully_shard

    for layer in model.model.layers:
        fully_shard(layer)
    return plain(fully_shard(model))


def zero(model, stage):
    import deepspeed

    config = {
        "train_micro_batch_size_per_gpu": settings.batch,
        "bf16": {"enabled": True},
        "zero_optimization": {
            "stage": stage,
            "reduce_bucket_size": 2 * settings.width**2,
            "allgather_bucket_size": 8 * settings.width**2,
            "stage3_prefetch_bucket_size": 4 * settings.width**2,
            "stage3_max_live_parameters": 16 * settings.width**2,
            "stage3_max_reuse_distance": 0,
        },
    }
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)

    def update(loss):
        engine.backward(loss)
        engine.step()

    return engine, update


JOBS = {"ddp": ddp, "fsdp": fsdp, "zero2": lambda m: zero(m, 2), "zero3": lambda m: zero(m, 3)}


def main(job):
    if settings.exact:
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        torch.use_deterministic_algorithms(True)
    torch.cuda.set_device(LOCAL_RANK)
    dist.init_process_group("nccl", device_id=torch.device("cuda", LOCAL_RANK))
    model = build()
    counted = {
        "parameters": sum(p.numel() for p in model.parameters()),
        "mlp_parameters": sum(p.numel() for n, p in model.named_parameters() if ".mlp." in n),
    }
    model, update = JOBS[job](model)
    data = torch.Generator().manual_seed(RANK)
    batch = settings.batch * (3 if settings.slow_rank == RANK else 1)
    losses, marks = [], []
    for _ in range(settings.steps):
        tokens = torch.randint(1000, (batch, settings.length), generator=data).cuda()
        loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
        update(loss)
        losses.append(loss.item().hex())
        marks.append(torch.cuda.Event(enable_timing=True))
        marks[-1].record()
    torch.cuda.synchronize()
    counted |= {
        "losses": losses,
        "peak_tensor_bytes": torch.cuda.max_memory_allocated(),
        "step_seconds": marks[-2].elapsed_time(marks[-1]) / 1000,
    }
    with open(f"counted-{RANK}.json", "w") as file:
        json.dump(counted, file)
    dist.destroy_process_group()


if __name__ == "__main__":
    for name, value in (argument.split("=", 1) for argument in sys.argv[2:]):
        setattr(settings, name, ast.literal_eval(value))
    main(sys.argv[1])
