"""Diagnoses a generated model whose layer norm overflows in f16, then MiniLM on a real sentence.

Usage: demo.py FOLDER
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from graph_builder import GraphBuilder
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCE = "Why does this device give a different answer from that one?"


def write_layer_norm_model(folder: Path) -> None:
    """One unit is large, as some are in trained transformers. It fits f16, but its square does not."""
    rng = np.random.default_rng(0)
    graph = GraphBuilder()
    bias = np.zeros(64)
    bias[7] = 400
    projected = graph.node("MatMul", graph.input("x", [4, 64]), graph.weight(rng.normal(size=(64, 64))), out="dense")
    normed = graph.layer_norm(graph.node("Add", projected, graph.weight(bias), out="hidden"))
    graph.save(
        folder / "layernorm.onnx", graph.node("MatMul", normed, graph.weight(rng.normal(size=(64, 10))), out="y")
    )


def fetch_minilm(folder: Path) -> None:
    shutil.copyfile(hf_hub_download(MINILM, "onnx/model.onnx"), folder / "minilm.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokens = tokenizer.encode(SENTENCE)
    np.savez(
        folder / "sentence.npz",
        input_ids=np.array([tokens.ids], np.int64),
        attention_mask=np.array([tokens.attention_mask], np.int64),
        token_type_ids=np.array([tokens.type_ids], np.int64),
    )


def show(folder: Path, command: str) -> None:
    print(f"\n$ {command}", flush=True)
    # 0 and 1 are verdicts.
    if subprocess.run(command.split(), cwd=folder, check=False).returncode not in (0, 1):
        sys.exit("the demo could not go on")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_layer_norm_model(folder)
    show(folder, "whydiff run layernorm.onnx --target emulate:f16")
    fetch_minilm(folder)
    show(folder, "whydiff run minilm.onnx --target ort --input sentence.npz")
    show(folder, "whydiff run minilm.onnx --target emulate:f16 --input sentence.npz")
    unclamped = "emulate:f16,constants=overflow"
    show(folder, f"whydiff run minilm.onnx --target {unclamped} --input sentence.npz --html minilm.html")
    print(f"\nThat report, with charts: {folder / 'minilm.html'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
