"""MiniLM as OpenVINO's IR, with its weights in f32 and in f16."""

import shutil
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openvino
from huggingface_hub import hf_hub_download

from deployed.fused import MINILM, tokens
from deployed.row import Inputs, Row


def minilm(path: Path, compress: bool) -> Inputs:
    converted = openvino.convert_model(hf_hub_download(MINILM, "onnx/model.onnx"))
    openvino.save_model(converted, path, compress_to_fp16=compress)
    inputs = tokens(MINILM)
    return {**inputs, "token_type_ids": np.zeros_like(inputs["input_ids"])}


def wrong_epsilon(source: Path, faulty: Path) -> str:
    """Gives the middle layer norm an epsilon of 0.1."""
    tree = ElementTree.parse(source)
    layers = tree.findall("layers/layer[@type='MVN']")
    layer = layers[len(layers) // 2]
    layer.findall("data")[0].set("eps", "0.1")
    tree.write(faulty)
    shutil.copy(source.with_suffix(".bin"), faulty.with_suffix(".bin"))
    return layer.attrib["name"]


ROWS = [
    Row(f"minilm-{name}.xml", partial(minilm, compress=name == "f16"), wrong_epsilon, "openvino,precision=f32")
    for name in ("f32", "f16")
]
