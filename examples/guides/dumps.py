"""Writes the files of docs/guides/dumps.md: a model, an input, and two dumps that stand for a board's.

The board is ONNX Runtime on the CPU, with a planted fault: its Resize ignores align_corners.
"""

from pathlib import Path

import numpy as np
import onnxruntime

from examples.graph_builder import GraphBuilder

LAYERS = ["encoder", "active", "upsampled", "decoder", "mask"]


def network(coordinates: str) -> GraphBuilder:
    rng, graph = np.random.default_rng(0), GraphBuilder()
    x = graph.node(
        "Conv", graph.input("image", [1, 3, 10, 12]), graph.weight(rng.normal(size=(6, 3, 3, 3))), out="encoder"
    )
    x = graph.node("Relu", x, out="active")
    twice = graph.weight([1, 1, 2, 2])
    x = graph.node("Resize", x, "", twice, out="upsampled", mode="linear", coordinate_transformation_mode=coordinates)
    x = graph.node("Conv", x, graph.weight(rng.normal(size=(2, 6, 3, 3)) / 8), out="decoder")
    graph.node("Sigmoid", x, out="mask")
    return graph


network("align_corners").save(Path("model.onnx"), "mask")
image = np.random.default_rng(1).normal(size=(1, 3, 10, 12)).astype(np.float32)
np.save("image.npy", image)

board = onnxruntime.InferenceSession(network("half_pixel").model(*LAYERS).SerializeToString())
tensors = {"image": image, **dict(zip(LAYERS, board.run(LAYERS, {"image": image}), strict=True))}
for folder in ("board", "buffers"):
    Path(folder).mkdir(exist_ok=True)
for number, (name, values) in enumerate(tensors.items()):
    channels_last = values.transpose(0, 2, 3, 1)
    np.save(f"board/{number:03}_{name}_npu.npy", channels_last)
    channels_last.tofile(f"buffers/buf_{'abcdef'[number]}.raw")
print("Wrote model.onnx, image.npy, board/ and buffers/")
