"""Benchmark jobs that use transformers, peft and diffusers in the usual way.

Each job needs more than 24 GiB, and its model has random weights. Run a job under simgpu. It prints
the time and the PCIe traffic of a step after warm-up, as JSON.
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import peers
import torch
import transformers
from timing import STEPS, Clock
from torch import Tensor

Tick = Callable[[], None]
TOKENS = 1024


def causal_model(config: Any, dtype: torch.dtype = torch.bfloat16) -> Any:
    factory: Any = transformers.AutoModelForCausalLM
    with torch.device("cuda"):
        return factory.from_config(config, dtype=dtype)


def run_trainer(model: Any, batches: list[Tensor], tick: Tick, **settings: Any) -> None:
    """Trains with Hugging Face's Trainer on ready-made batches, calling `tick` after each step."""

    class Ticker(transformers.TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            tick()

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            output_dir=folder,
            num_train_epochs=1,
            per_device_train_batch_size=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **settings,
        )
        data: Any = batches
        transformers.Trainer(
            model=model,
            args=arguments,
            train_dataset=data,
            data_collator=lambda one: {"input_ids": one[0], "labels": one[0]},
            callbacks=[Ticker()],
        ).train()


def fine_tuning(tick: Tick, accumulation: int = 1, shortest: int = TOKENS) -> None:
    """Fine-tunes a model shaped like Qwen2.5-1.5B, with 32-bit weights and mixed precision."""
    config = transformers.Qwen2Config(
        num_hidden_layers=28,
        hidden_size=1536,
        intermediate_size=8960,
        num_attention_heads=12,
        num_key_value_heads=2,
        tie_word_embeddings=True,
    )
    lengths = random.Random(0)
    batches = [
        torch.randint(config.vocab_size, (2, lengths.randint(shortest, TOKENS)))
        for _ in range(STEPS * accumulation)
    ]
    model = causal_model(config, torch.float32)
    peers.adopt(model)
    if peers.NAME != "fsdp":
        run_trainer(model, batches, tick, bf16=True, gradient_accumulation_steps=accumulation)
        return
    # FSDP2 needs a loop of its own, since Trainer would move the weights back to the GPU. Gradient
    # accumulation is left out, because FSDP2 would do it on the CPU.
    for number, batch in enumerate(batches, 1):
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(batch.cuda(), labels=batch.cuda()).loss
        loss.backward()
        model.zero_grad()
        if number % accumulation == 0:
            tick()


def own_loop(model: Any, compute_loss: Callable[[], Any], tick: Tick, fused: bool = True) -> None:
    peers.adopt(model)
    optimizer = peers.adamw(
        [weight for weight in model.parameters() if weight.requires_grad], fused
    )
    for _ in range(STEPS):
        compute_loss().backward()
        optimizer.step()
        optimizer.zero_grad()
        tick()


def language_loop(model: Any, sequences: int, tick: Tick) -> None:
    def compute_loss() -> Any:
        tokens = torch.randint(model.config.vocab_size, (sequences, TOKENS)).cuda()
        return model(tokens, labels=tokens, use_cache=False).loss

    own_loop(model, compute_loss, tick)


def llama(layers: int, width: int, inner_width: int, heads: int) -> Any:
    return causal_model(
        transformers.LlamaConfig(
            num_hidden_layers=layers,
            hidden_size=width,
            intermediate_size=inner_width,
            num_attention_heads=heads,
        )
    )


def experts(tick: Tick) -> None:
    config = transformers.Qwen2MoeConfig(num_hidden_layers=6, vocab_size=32000)
    language_loop(causal_model(config), 8, tick)


def compiled(tick: Tick) -> None:
    model = llama(22, 2048, 5632, 32)
    for block in model.model.layers:
        block.compile()
    language_loop(model, 16, tick)


def lora(tick: Tick) -> None:
    import peft

    base = llama(40, 5120, 13824, 40)
    base.gradient_checkpointing_enable({"use_reentrant": False})
    model = peft.get_peft_model(base, peft.LoraConfig(r=16, task_type="CAUSAL_LM"))
    language_loop(model.train(), 4, tick)


def checkpointed(tick: Tick) -> None:
    """Trains a model shaped like Llama 3.2 3B, with gradient checkpointing.

    Its weights, gradients and optimizer state alone take about twice the 24 GiB of the card.
    """
    config = transformers.LlamaConfig(
        num_hidden_layers=28,
        hidden_size=3072,
        intermediate_size=8192,
        num_attention_heads=24,
        num_key_value_heads=8,
    )
    model = causal_model(config, torch.float32)
    model.gradient_checkpointing_enable({"use_reentrant": False})

    def compute_loss() -> Any:
        tokens = torch.randint(config.vocab_size, (4, 2 * TOKENS)).cuda()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            return model(tokens, labels=tokens, use_cache=False).loss

    own_loop(model.train(), compute_loss, tick)


def scoring(tick: Tick) -> None:
    model = llama(40, 5120, 13824, 40).eval()
    peers.adopt(model)
    for _ in range(STEPS):
        tokens = torch.randint(model.config.vocab_size, (4, 2 * TOKENS)).cuda()
        with torch.no_grad():
            model(tokens, labels=tokens, use_cache=False)
        tick()


def diffusion(tick: Tick) -> None:
    import diffusers

    architecture: Any = diffusers.UNet2DConditionModel
    with torch.device("cuda"):
        model = architecture(sample_size=64, cross_attention_dim=768)

    def compute_loss() -> Tensor:
        with torch.device("cuda"), torch.autocast("cuda", torch.bfloat16):
            noise, prompts = torch.randn(16, 4, 64, 64), torch.randn(16, 77, 768)
            predicted = model(noise, torch.randint(1000, (16,)), prompts).sample
            return torch.nn.functional.mse_loss(predicted, noise)

    own_loop(model, compute_loss, tick, fused=False)


JOBS: dict[str, Callable[[Tick], None]] = {
    "trainer": fine_tuning,
    "accumulation": partial(fine_tuning, accumulation=4),
    "padding": partial(fine_tuning, shortest=3 * TOKENS // 4),
    "experts": experts,
    "compiled": compiled,
    "lora": lora,
    "diffusion": diffusion,
    "checkpointed": checkpointed,
    "scoring": scoring,
}


def main(jobs: dict[str, Callable[[Tick], None]], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("job", choices=jobs)
    job, clock = jobs[parser.parse_args().job], Clock()
    torch.manual_seed(0)
    with peers.around_job():
        job(clock)
    clock.print()


if __name__ == "__main__":
    main(JOBS, __doc__)
