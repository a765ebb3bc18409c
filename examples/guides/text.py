"""Writes the files for docs/guides/text.md: a tiny Llama with random weights, its tokenizer and one input."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers

sys.path.append(str(Path(__file__).resolve().parents[2] / "benchmarks"))
from decoders.onnx_models import head_size, tiny_llama, write_decoder

SENTENCES = """why is the sky blue and how does a small bird sing when cold rain falls on green hills
we walk home by old roads under bright stars while boats drift past quiet towns near deep water"""
PROMPT = "boats drift past green hills when cold rain falls"

vocabulary = {word: number for number, word in enumerate(SENTENCES.split())}
tokenizer = Tokenizer(models.WordLevel(vocabulary))
tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
tokenizer.save("tokenizer.json")

config, weights = tiny_llama(seed=0, vocab_size=len(vocabulary))
# Trained models have a few activations of this size. It fits f16, but its square does not.
weights["model.embed_tokens.weight"][vocabulary["rain"], 7] = 400
write_decoder(Path("decoder.onnx"), config, weights, "optimum")

# The inputs of one call: a whole text, and an empty cache.
ids = np.array([[vocabulary[word] for word in PROMPT.split()]], np.int64)
empty = np.zeros((1, config["num_key_value_heads"], 0, head_size(config)), np.float32)
sample: dict[str, Any] = {
    "input_ids": ids,
    "attention_mask": np.ones_like(ids),
    "position_ids": np.indices(ids.shape)[1],
}
for layer in range(config["num_hidden_layers"]):
    sample[f"past_key_values.{layer}.key"] = sample[f"past_key_values.{layer}.value"] = empty
np.savez("sample.npz", **sample)
print("Wrote decoder.onnx, tokenizer.json and sample.npz")
