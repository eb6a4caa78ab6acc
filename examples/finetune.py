"""Fine-tunes a pretrained GPT-2 on a text file with Hugging Face's Trainer, then generates text.

The script has no memshim-specific code. Its tensors peak at about 1.5 GiB. To run it in half that:

    memshim run --device-limit 768MiB -- python examples/finetune.py LICENSE
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

LENGTH = 128


class PrintLosses(transformers.TrainerCallback):
    def on_log(self, args: Any, state: Any, control: Any, **keywords: Any) -> None:
        loss = keywords["logs"].get("loss")
        if loss is not None:
            print(f"step {state.global_step} loss {loss:.6f} ({loss.hex()})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tunes a language model on a text file.")
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a Hub name or a folder")
    parser.add_argument("--steps", type=int, default=8)
    arguments = parser.parse_args()

    # This makes two runs on the same GPU give bit-identical results.
    transformers.enable_full_determinism(0)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(arguments.model)
    tokens: Any = torch.tensor(tokenizer.encode(" ".join(arguments.text.read_text().split())))
    rows = [{"input_ids": row, "labels": row} for row in tokens.split(LENGTH) if len(row) == LENGTH]
    if not rows:
        parser.error(f"{arguments.text} has fewer than {LENGTH} tokens")

    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder,
            max_steps=arguments.steps,
            per_device_train_batch_size=2,
            learning_rate=2e-4,
            logging_steps=1,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model, settings, train_dataset=rows, callbacks=[PrintLosses()]
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()

    prompt = tokenizer("Licensed under the", return_tensors="pt").to(model.device)
    written = model.eval().generate(**prompt, max_new_tokens=16, do_sample=False)
    print(f"generated text: {tokenizer.decode(written[0].tolist())!r}")
    print(f"peak tensor memory {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")


if __name__ == "__main__":
    main()
