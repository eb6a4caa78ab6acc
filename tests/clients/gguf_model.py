"""Writes a Llama with random 16-bit weights and no tokenizer. Arguments: path, layers and width."""

import sys

import gguf
import numpy as np

HEAD_WIDTH = 128
VOCABULARY = 1024


def main():
    path, layers, width = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(4 * width)
    writer.add_head_count(width // HEAD_WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")

    # Every matrix is a view of the same numbers, which saves time and memory.
    numbers = np.random.default_rng(0).normal(0, 0.02, 4 * width * width).astype(np.float16)

    def add_matrix(name, rows, columns):
        writer.add_tensor(f"{name}.weight", numbers[: rows * columns].reshape(rows, columns))

    def add_norm(name):
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))

    add_matrix("token_embd", VOCABULARY, width)
    add_matrix("output", VOCABULARY, width)
    add_norm("output_norm")
    for layer in range(layers):
        add_norm(f"blk.{layer}.attn_norm")
        for name in ("q", "k", "v", "output"):
            add_matrix(f"blk.{layer}.attn_{name}", width, width)
        add_norm(f"blk.{layer}.ffn_norm")
        add_matrix(f"blk.{layer}.ffn_gate", 4 * width, width)
        add_matrix(f"blk.{layer}.ffn_up", 4 * width, width)
        add_matrix(f"blk.{layer}.ffn_down", width, 4 * width)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


main()
