"""Benchmark jobs that differ from the usual loop of one model with fused AdamW.

Each job needs more than 24 GiB, and its models have random weights. Run a job under simgpu. It
prints the time and the PCIe traffic of a step after warm-up, as JSON.
"""

from collections.abc import Callable
from typing import Any

import library_jobs
import torch
import transformers
from library_jobs import TOKENS, Tick, causal_model
from timing import STEPS
from torch import Tensor, nn

# Layers, width, inner width and heads of Llama 3 at each size.
SHAPES = {"1B": (16, 2048, 8192, 32), "3B": (28, 3072, 8192, 24), "8B": (32, 4096, 14336, 32)}


def llama3(size: str) -> Any:
    layers, width, inner_width, heads = SHAPES[size]
    config = transformers.LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=inner_width,
        num_attention_heads=heads,
        num_key_value_heads=8,
        vocab_size=128256,
        max_position_embeddings=1 << 17,
        tie_word_embeddings=size != "8B",
        use_cache=False,
    )
    return causal_model(config).train()


def checkpointed(model: Any) -> Any:
    model.gradient_checkpointing_enable({"use_reentrant": False})
    return model


def random_tokens(model: Any, sequences: int, length: int = TOKENS) -> Tensor:
    return torch.randint(model.config.vocab_size, (sequences, length)).cuda()


def update(model: Any, optimizer: torch.optim.Optimizer, tokens: Tensor) -> None:
    model(tokens, labels=tokens).loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    optimizer.zero_grad()


def long_context(tick: Tick) -> None:
    """Trains on sequences so long that a single loss kernel uses more memory than the card has."""
    model = checkpointed(llama3("1B"))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(STEPS):
        update(model, optimizer, random_tokens(model, 1, 32 * TOKENS))
        tick()


def averaging(tick: Tick) -> None:
    """Trains with a moving average of the weights, and with AdamW that is not fused.

    That optimizer makes one pass over its state for each arithmetic operation.
    """
    model = llama3("3B")
    optimizer = torch.optim.AdamW(model.parameters())
    swa: Any = torch.optim.swa_utils
    average = swa.AveragedModel(model, multi_avg_fn=swa.get_ema_multi_avg_fn())
    for _ in range(STEPS):
        update(model, optimizer, random_tokens(model, 4))
        average.update_parameters(model)
        tick()


def adafactor(tick: Tick) -> None:
    model = checkpointed(llama3("8B"))
    optimizer = torch.optim.Adafactor(model.parameters())
    for _ in range(STEPS):
        update(model, optimizer, random_tokens(model, 2))
        tick()


def evaluation(tick: Tick) -> None:
    """Alternates three training steps with four evaluation batches, timed together as one step."""
    model = llama3("3B")
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(STEPS):
        for _ in range(3):
            update(model, optimizer, random_tokens(model, 4))
        with torch.no_grad():
            for _ in range(4):
                model(random_tokens(model, 4)).logits.sum().item()
        tick()


def full_7b(tick: Tick) -> None:
    """Trains all the weights of a model shaped like Qwen2.5-7B.

    The loss is computed a few sequences at a time, to keep the logits small.
    """
    config = transformers.Qwen2Config(
        num_hidden_layers=28,
        hidden_size=3584,
        intermediate_size=18944,
        num_attention_heads=28,
        num_key_value_heads=4,
        use_cache=False,
    )
    model = checkpointed(causal_model(config).train())
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def accumulate(tokens: Any) -> None:
        hidden = model.model(tokens).last_hidden_state
        gradients = []
        for states, labels in zip(hidden.detach().split(4), tokens.split(4), strict=True):
            logits = model.lm_head(states.requires_grad_()).flatten(0, 1)
            loss: Any = nn.functional.cross_entropy(logits, labels.flatten())
            del logits
            loss.backward()
            gradients.append(states.grad)
        hidden.backward(torch.cat(gradients))

    for _ in range(STEPS):
        for _ in range(2):
            accumulate(random_tokens(model, 32))
        optimizer.step()
        optimizer.zero_grad()
        tick()


def pipeline(tick: Tick) -> None:
    """Runs FLUX's three models in turn. A step makes one image, in eight transformer passes."""
    import diffusers

    parts: Any = diffusers
    encoder: Any = transformers.T5EncoderModel
    torch.set_default_dtype(torch.bfloat16)
    t5 = transformers.T5Config(
        num_layers=24, d_model=4096, d_ff=10240, num_heads=64, feed_forward_proj="gated-gelu"
    )
    with torch.device("cuda"), torch.no_grad():
        text_model, image_model = encoder(t5).eval(), parts.FluxTransformer2DModel().eval()
        decoder = parts.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 4,
            up_block_types=["UpDecoderBlock2D"] * 4,
            block_out_channels=[128, 256, 512, 512],
            layers_per_block=2,
            latent_channels=16,
        ).eval()
        for _ in range(STEPS):
            prompt = text_model(torch.randint(t5.vocab_size, (1, 512))).last_hidden_state
            latents = torch.randn(1, 64 * 64, 64)
            for _ in range(8):
                latents = image_model(
                    hidden_states=latents,
                    encoder_hidden_states=prompt,
                    pooled_projections=torch.randn(1, 768),
                    timestep=torch.ones(1),
                    img_ids=torch.zeros(64 * 64, 3),
                    txt_ids=torch.zeros(512, 3),
                ).sample
            decoder.decode(latents.reshape(1, 16, 128, 128)).sample.cpu()
            tick()


def graph(tick: Tick) -> None:
    """One CUDA graph holds the whole step, so no page can move during it."""
    width = 10240
    model = nn.Sequential()
    for _ in range(32):
        model.append(nn.Linear(width, width, bias=False, device="cuda", dtype=torch.bfloat16))
        model.append(nn.GELU())
    batch = torch.randn(8 * TOKENS, width, device="cuda", dtype=torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True, capturable=True)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).float().mean().backward()
        optimizer.step()

    cuda: Any = torch.cuda
    warm_up, recording = cuda.Stream(), cuda.CUDAGraph()
    cuda.synchronize()
    with cuda.stream(warm_up):
        step()
    optimizer.zero_grad()
    with cuda.graph(recording):
        step()
    for _ in range(STEPS):
        recording.replay()
        tick()


def sweep(tick: Tick) -> None:
    """One kernel passes over 36 buffers of 1 GiB."""
    buffers = [torch.zeros(1 << 28, device="cuda") for _ in range(36)]
    for _ in range(STEPS):
        for buffer in buffers:
            buffer += 1
        tick()


JOBS: dict[str, Callable[[Tick], None]] = {
    "long-context": long_context,
    "averaging": averaging,
    "adafactor": adafactor,
    "evaluation": evaluation,
    "full-7b": full_7b,
    "pipeline": pipeline,
    "graph": graph,
    "sweep": sweep,
}

if __name__ == "__main__":
    library_jobs.main(JOBS, __doc__)
