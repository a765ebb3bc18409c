"""A BERT and a GPT-2 after ONNX Runtime's transformer optimiser."""

from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from deployed.gpt2 import Gpt2
from deployed.row import Inputs, Row, gain_in

MINILM = "Xenova/all-MiniLM-L6-v2"
DISTILGPT2 = "distilbert/distilgpt2"
# Of unequal length, so that the batch has padding and the attention mask matters.
SENTENCES = ["The same model gives a sharp depth map on the laptop and a noisy one on the camera.", "Nobody knows why."]


def fuse(model: onnx.ModelProto, path: Path, model_type: str, heads: int, width: int) -> None:
    optimize_model(model, model_type, heads, width, opt_level=0).save_model_to_file(str(path))


def tokens(repository: str) -> Inputs:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(SENTENCES)
    return {
        "input_ids": np.array([one.ids for one in encoded], np.int64),
        "attention_mask": np.array([one.attention_mask for one in encoded], np.int64),
    }


def minilm(path: Path) -> Inputs:
    fuse(onnx.load(hf_hub_download(MINILM, "onnx/model.onnx")), path, "bert", heads=12, width=384)
    inputs = tokens(MINILM)
    return {**inputs, "token_type_ids": np.zeros_like(inputs["input_ids"])}


def distilgpt2(path: Path) -> Inputs:
    ids = tokens(DISTILGPT2)["input_ids"][:1]
    stored = load_file(hf_hub_download(DISTILGPT2, "model.safetensors"))
    weights = {name.removeprefix("transformer."): value for name, value in stored.items()}
    fuse(Gpt2(weights, heads=12, length=ids.shape[1]).model(), path, "gpt2", heads=12, width=768)
    return {"input_ids": ids}


ROWS = [
    Row("minilm-fused.onnx", minilm, gain_in("Attention")),
    Row("distilgpt2-fused.onnx", distilgpt2, gain_in("Attention")),
]
