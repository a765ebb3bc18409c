"""Converts ONNX's conformance cases to OpenVINO's IR, and holds exact's results on the IR against the expected outputs.

Where they differ and OpenVINO's CPU gives what exact does, the IR does not mean what the ONNX model did.
"""

import argparse
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import openvino
from conformance import ROUNDING, is_right, read_tensors, run_natively, tally
from tool import dump


def tensor_names(model: Path, layer_type: str) -> list[str]:
    """What whydiff calls the tensors of the Parameter or Result layers."""
    net = ElementTree.parse(model).getroot()
    names = {
        (layer.get("id"), port.get("id")): port.get("names", layer.get("name", "")).split(",")[0]
        for layer in net.iterfind("layers/layer")
        for port in layer.iterfind("output/port")
    }
    sources = {
        edge.get("to-layer"): (edge.get("from-layer"), edge.get("from-port")) for edge in net.iterfind("edges/*")
    }
    layers = [layer.get("id") for layer in net.iterfind(f"layers/layer[@type='{layer_type}']")]
    return [names[sources.get(layer, (layer, "0"))] for layer in layers]


def classify(case: Path) -> str:
    graph = onnx.load(case / "model.onnx").graph
    inputs, expected = read_tensors(case, "input", graph.input), read_tensors(case, "output", graph.output)
    if inputs is None or expected is None:
        return "left out: other types"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model = scratch / "model.xml"
        try:
            converted = openvino.Core().read_model(case / "model.onnx")
            openvino.save_model(converted, model, compress_to_fp16=False)
        except Exception:
            return "left out: the converter refuses"
        if len(converted.outputs) != len(expected) or not all(port.names & set(inputs) for port in converted.inputs):
            return "left out: the converter drops or renames tensors"
        fed = [inputs[min(port.names & set(inputs))] for port in converted.inputs]
        np.savez(
            scratch / "in.npz", allow_pickle=False, **dict(zip(tensor_names(model, "Parameter"), fed, strict=True))
        )
        try:
            tensors = dump(model, "exact", scratch / "dump", *(["--input", scratch / "in.npz"] if fed else []))
        except RuntimeError:
            return "refused"
        if not tensors.keys() >= set(tensor_names(model, "Result")):
            return "left out: an output is a weight"
        got = [tensors[output] for output in tensor_names(model, "Result")]
        if is_right(got, list(expected.values()), ROUNDING):
            return "right"
        natively = run_natively("openvino", model, inputs)
    return "changed by the converter" if natively is not None and is_right(got, natively, ROUNDING) else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="a pattern for the cases' names")
    tally(classify, parser.parse_args().only, "the converter")


if __name__ == "__main__":
    main()
