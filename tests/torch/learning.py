"""Small training jobs with real values, for test_values.py. They need no download.

usage: learning.py SEED JOB...

The last line of output is JSON, with each job's losses, a hash of its weights, and its peak. The
jobs are sized to have about the same peak, so that one device limit suits them all.
"""

import gc
import hashlib
import json
import os
import sys

import memshim
import peft
import torch
from torch import nn
from torch.nn import functional
from transformers import LlamaConfig, LlamaForCausalLM, Qwen2MoeConfig, Qwen2MoeForCausalLM

STEPS = 4
SIZES = {"vocab_size": 2048, "hidden_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}


def token_loss(model, batch, length=64):
    tokens = torch.randint(SIZES["vocab_size"], (batch, length), device="cuda")
    return model(input_ids=tokens, labels=tokens, use_cache=False).loss


def train(model, optimizer, compute_loss, precision=None):
    scaler = torch.amp.GradScaler(enabled=precision == torch.float16, init_scale=2.0**10)
    losses = []
    for _ in range(STEPS):
        with torch.autocast("cuda", precision, enabled=precision is not None):
            loss = compute_loss()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return model, losses


def decoder():
    config = LlamaConfig(
        **SIZES, intermediate_size=1024, num_hidden_layers=4, attention_dropout=0.1
    )
    model = LlamaForCausalLM(config).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    return train(model, optimizer, lambda: token_loss(model, 4), torch.bfloat16)


def experts():
    config = Qwen2MoeConfig(
        **SIZES,
        num_hidden_layers=3,
        num_experts=6,
        num_experts_per_tok=2,
        moe_intermediate_size=192,
        shared_expert_intermediate_size=256,
        output_router_logits=True,
    )
    model = Qwen2MoeForCausalLM(config).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    return train(model, optimizer, lambda: token_loss(model, 2))


def lora():
    config = LlamaConfig(
        **SIZES | {"hidden_size": 512}, intermediate_size=2560, num_hidden_layers=4
    )
    model = LlamaForCausalLM(config)
    model.gradient_checkpointing_enable()
    model.enable_input_require_grads()
    adapters = peft.LoraConfig(r=8, lora_dropout=0.1, target_modules=["q_proj", "v_proj"])
    model = peft.get_peft_model(model, adapters).cuda().train()
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad])
    return train(model, optimizer, lambda: token_loss(model, 1))


def convolutional():
    blocks = [
        nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
        for _ in range(12)
    ]
    head = [nn.MaxPool2d(4), nn.Flatten(), nn.Dropout(), nn.Linear(16 * 16 * 16, 10)]
    model = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), *blocks, *head).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def compute_loss():
        images = torch.randn(26, 3, 64, 64).cuda()
        return functional.cross_entropy(model(images), torch.randint(10, (26,)).cuda())

    return train(model, optimizer, compute_loss, torch.float16)


def bytes_to_host():
    return 0 if os.environ.get("MEMSHIM_MODE") == "off" else memshim.statistics().bytes_to_host


def run(job, seed):
    gc.collect()
    torch.cuda.init()
    torch.cuda.reset_peak_memory_stats()
    torch.manual_seed(seed)
    moved_before = bytes_to_host()
    model, losses = globals()[job]()
    weights = hashlib.sha256()
    for tensor in model.state_dict().values():
        weights.update(tensor.cpu().numpy().tobytes())
    return {
        "losses": [loss.item() for loss in losses],
        "weights": weights.hexdigest(),
        "peak_bytes": torch.cuda.max_memory_allocated(),
        "bytes_to_host": bytes_to_host() - moved_before,
    }


if __name__ == "__main__":
    print(json.dumps({job: run(job, int(sys.argv[1])) for job in sys.argv[2:]}))
