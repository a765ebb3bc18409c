"""Small models with control flow, written in ONNX's text form, and runs of them with planted faults."""

import numpy as np
import onnx
import onnx.parser
from planting_runner import session_with
from support import ROOT, report, save_dump, save_inputs

X = np.random.default_rng(0).normal(size=(6, 16)).astype("f4")


def saved(folder, text, opset=17, name="m.onnx"):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>\n'
    graph, *functions = text.split("FUNCTION")
    declared = [f'<domain: "local", opset_import: ["" : {opset}, "local" : 1]>{function}' for function in functions]
    onnx.save(onnx.parser.parse_model(header + graph + "".join(declared)), folder / name)
    return folder / name


def planted(fault):
    return f"python:{ROOT}/tests/python/planting_runner.py,config.fault={fault}"


def run(model, target, *options, **inputs):
    return report("run", model, "--target", target, "--input", save_inputs(model.parent / "in.npz", **inputs), *options)


def outer_tensors(model, fault, inputs):
    session = session_with(fault, model)
    return inputs | dict(zip([each.name for each in session.get_outputs()], session.run(None, inputs), strict=True))


def compare(model, reference, target):
    dumps = save_dump(model.parent / "cpu", reference, "CPU"), save_dump(model.parent / "npu", target)
    return report("compare", *dumps, "--model", model)


def compare_planted(model, fault, **inputs):
    return compare(model, outer_tensors(model, None, inputs), outer_tensors(model, fault, inputs))


def blamed(result):
    return [(finding["cause"], finding.get("nodes")) for finding in result["findings"]]
