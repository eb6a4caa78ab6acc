"""Small jobs under popular training libraries. Each job saves PyTorch's own counts in
counted-0.json.

usage: trainers.py JOB [NAME=VALUE]...
"""

import ast
import itertools
import json
import os
import statistics
import sys
from types import SimpleNamespace

import torch
import transformers

LAYERS, SEQUENCE = 5, 256
SIZES = {
    "num_hidden_layers": LAYERS,
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "vocab_size": 4096,
}

settings = SimpleNamespace(
    steps=6, batch=4, accumulation=1, dtype="float32", stage=2, precision="32-true", arguments={}
)
settings.keeps_loss = settings.looks_ahead = False
marks = []


def mark():
    marks.append(torch.cuda.Event(enable_timing=True))
    marks[-1].record()


def build(config=None, dtype=None):
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(
            config or transformers.LlamaConfig(**SIZES),
            dtype=getattr(torch, dtype or settings.dtype),
        )


def sequences():
    count = settings.steps * settings.accumulation * settings.batch
    return list(torch.randint(1000, (count, SEQUENCE)))


def loss_of(model, tokens):
    return model(input_ids=tokens, labels=tokens, use_cache=False).loss


def own_loop(model):
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], fused=True)
    for _ in range(settings.steps):
        for _ in range(settings.accumulation):
            loss = loss_of(model, torch.randint(1000, (settings.batch, SEQUENCE)).cuda())
            loss.backward()
            if not settings.keeps_loss:
                del loss
        if settings.looks_ahead:
            with torch.no_grad():
                loss_of(model, torch.randint(1000, (1, SEQUENCE)).cuda())
        optimizer.step()
        optimizer.zero_grad()
        mark()
    return model, optimizer


def trainer():
    class Marker(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            mark()

    def collate(rows):
        return {"input_ids": torch.stack(rows), "labels": torch.stack(rows)}

    arguments = transformers.TrainingArguments(
        "output",
        per_device_train_batch_size=settings.batch,
        gradient_accumulation_steps=settings.accumulation,
        max_steps=settings.steps,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        **settings.arguments,
    )
    job = transformers.Trainer(build(), arguments, collate, sequences(), callbacks=[Marker()])
    job.train()
    return job.model, job.optimizer


def experts():
    config = transformers.Qwen2MoeConfig(
        **SIZES, num_experts=8, moe_intermediate_size=512, shared_expert_intermediate_size=1024
    )
    return own_loop(build(config, "bfloat16"))


def lora(model=None):
    import peft

    model = model or build(dtype="bfloat16")
    model.gradient_checkpointing_enable()
    model.enable_input_require_grads()
    return own_loop(peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM")).train())


def quantised_lora():
    import bitsandbytes

    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES)).bfloat16()
    for parent in list(model.model.layers.modules()):
        for name, old in parent.named_children():
            if isinstance(old, torch.nn.Linear):
                sizes = old.in_features, old.out_features
                setattr(parent, name, bitsandbytes.nn.Linear4bit(*sizes, False, torch.bfloat16))
    model.is_loaded_in_4bit = True
    return lora(model.cuda())


def compiled():
    def gate(x):
        return torch.nn.functional.gelu(x @ weight) @ weight.T

    weight = torch.randn(1024, 8192, device="cuda", requires_grad=True)
    torch.compile(gate)(torch.randn(4096, 1024, device="cuda")).sum().backward()
    return None, None


def scoring():
    model = build()
    for _ in range(settings.steps):
        with torch.no_grad():
            loss_of(model, torch.randint(1000, (settings.batch, SEQUENCE)).cuda())
    return model, None


def lightning():
    import lightning

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = build()

        def training_step(self, tokens, _):
            return loss_of(self.model, tokens)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

        def optimizer_step(self, *arguments, **keywords):
            super().optimizer_step(*arguments, **keywords)
            mark()

    task = Task()
    job = lightning.Trainer(
        max_epochs=1,
        precision=settings.precision,
        accumulate_grad_batches=settings.accumulation,
        gradient_clip_val=1,
        barebones=True,
    )
    job.strategy.teardown = lambda: None  # teardown would move everything to the CPU
    job.fit(task, torch.utils.data.DataLoader(sequences(), settings.batch))
    return task, job.optimizers[0]


def deepspeed():
    import deepspeed

    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    model = build()
    optimizer = torch.optim.AdamW(model.parameters())
    config = {
        "train_micro_batch_size_per_gpu": settings.batch,
        "gradient_accumulation_steps": settings.accumulation,
        "bf16": {"enabled": True},
        "zero_optimization": {"stage": settings.stage},
    }
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)
    for _ in range(settings.steps):
        for _ in range(settings.accumulation):
            tokens = torch.randint(1000, (settings.batch, SEQUENCE)).cuda()
            engine.backward(loss_of(engine, tokens))
            engine.step()
        mark()
    return model, optimizer


def count(model, optimizer):
    def total(tensors):
        return sum(
            tensor.nbytes for tensor in tensors if torch.is_tensor(tensor) and tensor.is_cuda
        )

    own = set(model.parameters())
    groups, state = (optimizer.param_groups, optimizer.state) if optimizer else ([], {})
    masters = [p for group in groups for p in group["params"] if p not in own]
    times = [start.elapsed_time(end) / 1000 for start, end in itertools.pairwise(marks)]
    return {
        "parameter_bytes": total(own),
        "gradient_bytes": total(p for p in own if p.requires_grad and optimizer),
        "optimizer_bytes": total(
            [*masters, *(t for each in state.values() for t in each.values())]
        ),
        "mlp_bytes": total(p for name, p in model.named_parameters() if ".mlp." in name),
        "step_seconds": statistics.median(times[len(times) // 2 :]) if times else None,
    }


if __name__ == "__main__":
    for name, value in (argument.split("=", 1) for argument in sys.argv[2:]):
        setattr(settings, name, ast.literal_eval(value))
    model, optimizer = globals()[sys.argv[1]]()
    torch.cuda.synchronize()
    with open("counted-0.json", "w") as file:
        json.dump(count(model, optimizer) if model else {}, file)
