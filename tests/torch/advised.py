"""Small jobs for test_advice.py. A job applies each piece of advice whose id is given as an
argument.

usage: advised.py JOB [ID]...
"""

import json
import statistics
import sys
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

followed = sys.argv[2:]


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width, bias=False)
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(4 * width, width, bias=False)

    def forward(self, x):
        heads = self.query(self.norm(x)).unflatten(-1, (-1, 64)).transpose(1, 2)
        x = x + F.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).flatten(2)
        return x + self.down(F.gelu(self.up(x)))


class Language(nn.Module):
    def __init__(self, width, layers, words):
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.layers = nn.ModuleList(Block(width) for _ in range(layers))
        self.head = nn.Linear(width, words, bias=False)

    def forward(self, tokens):
        hidden = self.embedding(tokens)
        for layer in self.layers:
            if "checkpointing" in followed:
                hidden = checkpoint(layer, hidden, use_reentrant=False)
            else:
                hidden = layer(hidden)
        if "chunked_loss" in followed:
            options = nn.LinearCrossEntropyOptions()
            return F.linear_cross_entropy(
                hidden.flatten(0, -2), self.head.weight, tokens.flatten(), options=options
            )
        return F.cross_entropy(self.head(hidden).float().flatten(0, -2), tokens.flatten())


def tokens(length):
    return torch.randint(1000, (1, length))


def long_context():
    """Train on one long sequence, whose logits cause the peak of memory."""
    model = Language(512, 12, 16384)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(4):
        model(tokens(8192)).backward()
        optimizer.step()
        optimizer.zero_grad()


def preference():
    """Train a model beside a frozen reference model and a moving average of the weights."""
    model, reference = Language(1024, 8, 1024), Language(1024, 8, 1024)
    device = "cpu" if "average" in followed else None
    average = torch.optim.swa_utils.AveragedModel(model, device=device)
    batches = [tokens(2048) for _ in range(4)]
    expected = map(torch.no_grad(reference), batches)
    if "reference" in followed:
        expected = list(expected)
        del reference
    trained = model
    if "lora" in followed:
        import peft

        config = peft.LoraConfig(r=16, target_modules="all-linear")
        trained = peft.get_peft_model(model, config, autocast_adapter_dtype=False)
    optimizer = torch.optim.AdamW(trained.parameters(), fused=True)
    for batch, target in zip(batches, expected, strict=True):
        (trained(batch) - target).backward()
        optimizer.step()
        optimizer.zero_grad()
    if "lora" not in followed:  # LoRA has changed the model's modules
        average.update_parameters(model)


def graph():
    """Train with the whole step in one CUDA graph, and print the seconds that a steady step
    takes."""
    import memshim

    model = nn.Sequential(*(m for _ in range(12) for m in (nn.Linear(4096, 4096), nn.GELU())))
    rows = torch.randn(4096, 4096)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True, capturable=True)

    def step():
        optimizer.zero_grad()
        model(rows).float().mean().backward()
        optimizer.step()

    torch.cuda.set_stream(torch.cuda.Stream())
    for _ in range(3):
        step()
    if "graph" not in followed:
        optimizer.zero_grad()
        captured = torch.cuda.CUDAGraph()
        with torch.cuda.graph(captured):
            step()
        step = captured.replay
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(8)]
    for mark in marks:
        step()
        memshim.mark_step()
        mark.record()
    torch.cuda.synchronize()
    times = [start.elapsed_time(end) / 1000 for start, end in pairwise(marks)]
    print(json.dumps(statistics.median(times)))


def quantise(model):
    import bitsandbytes

    for parent in list(model.modules()):
        for name, old in parent.named_children():
            if isinstance(old, nn.Linear):
                sizes = old.in_features, old.out_features
                setattr(parent, name, bitsandbytes.nn.Linear4bit(*sizes, False, torch.bfloat16))


@torch.no_grad
def pipeline():
    """Run two stacks of layers and a VAE in turn, as a pipeline that generates an image does."""
    import diffusers

    with torch.device("cpu" if "quantize" in followed else "cuda"):
        stacks = [nn.Sequential(*(Block(512) for _ in range(count))) for count in (16, 24)]
        for stack in stacks if "quantize" in followed else []:
            quantise(stack)
    encoder, denoiser = (stack.cuda() for stack in stacks)
    vae = diffusers.AutoencoderKL(
        block_out_channels=(32, 64),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
    )
    if "tiling" in followed:
        vae.enable_tiling()
        vae.tile_sample_min_size, vae.tile_latent_min_size = 512 // 4, 256 // 4
    for _ in range(2):
        latents = denoiser(encoder(torch.randn(1, 512, 512)))
        vae.decode(latents.view(1, 4, 256, 256))


if __name__ == "__main__":
    torch.set_default_dtype(torch.bfloat16)
    torch.set_default_device("cuda")
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
