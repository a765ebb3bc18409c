"""A BERT and a GPT-2 after ONNX Runtime's transformer optimiser."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model
from tokenizers import Tokenizer

from deployed.row import Inputs, Row, gain_in

MINILM = "Xenova/all-MiniLM-L6-v2"
# Of unequal length, so that the batch has padding and the attention mask matters.
SENTENCES = ["The same model gives a sharp depth map on the laptop and a noisy one on the camera.", "Nobody knows why."]


def fuse(source: Path | str, path: Path, model_type: str, heads: int, width: int) -> None:
    optimize_model(str(source), model_type, heads, width, opt_level=0).save_model_to_file(str(path))


def tokens(repository: str) -> Inputs:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(SENTENCES)
    return {
        "input_ids": np.array([one.ids for one in encoded], np.int64),
        "attention_mask": np.array([one.attention_mask for one in encoded], np.int64),
    }


def minilm(path: Path) -> Inputs:
    fuse(hf_hub_download(MINILM, "onnx/model.onnx"), path, "bert", heads=12, width=384)
    inputs = tokens(MINILM)
    return {**inputs, "token_type_ids": np.zeros_like(inputs["input_ids"])}


ROWS = [Row("minilm-fused.onnx", minilm, gain_in("Attention"))]
