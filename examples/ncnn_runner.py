"""A runner for ncnn on the CPU: whydiff run model.onnx --target python:examples/ncnn_runner.py"""

import re
from importlib.metadata import distribution, version

import ncnn
import numpy as np
import onnx
from conversion import Arrays, Converted, Infer, Job, choice, keep_only, narrowed, refuse_others, varying_tensors

# Importing pnnx needs PyTorch. Its program does not.
PNNX = str(distribution("pnnx").locate_file("pnnx/pnnx"))


def adapt_to_pnnx(graph: onnx.GraphProto) -> set[str]:
    """Gives the inputs that are indices into a table. ncnn reads those as int32, and all else as f32."""
    # pnnx crashes if both sides of a node that does nothing are outputs.
    outputs = {output.name for output in graph.output}
    twins = {
        node.input[0] for node in graph.node if node.op_type in ("Identity", "Dropout") and node.output[0] in outputs
    }
    keep_only(graph.output, lambda name: name not in twins)
    lookups = [node for node in graph.node if node.op_type == "Gather"]
    indices = {node.input[1] for node in lookups} & {value.name for value in graph.input}
    if {node.input[1] for node in lookups} & varying_tensors(graph) - indices:
        raise RuntimeError("ncnn has no integer arithmetic, so it cannot compute indices")
    if any(node.op_type not in ("Gather", "Shape") and indices.intersection(node.input) for node in graph.node):
        raise RuntimeError("ncnn cannot read one input both as indices and as numbers")
    # pnnx tries the model with 7 in each integer input, which is past the end of a small table. A float one gets 0.1.
    for value in graph.input:
        if value.name in indices:
            for node in lookups:
                node.input[1] += "_whole" if node.input[1] == value.name else ""
            tensor = value.type.tensor_type
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [value.name], [value.name + "_whole"], to=tensor.elem_type)
            )
            tensor.elem_type = onnx.TensorProto.FLOAT
    return indices


def load(model_path: str, options: dict[str, str]) -> Converted:
    precision = choice(options, "precision", "f32", "bf16")
    weights = choice(options, "weights", "f32", "f16")
    refuse_others(options)

    def convert(job: Job) -> Infer:
        varying = varying_tensors(job.model.graph)
        casts = [node for node in job.model.graph.node if node.op_type == "Cast" and node.input[0] in varying]
        casts_do_nothing = all(onnx.helper.get_node_attr_value(node, "to") == onnx.TensorProto.FLOAT for node in casts)
        indices = adapt_to_pnnx(job.model.graph)
        job.run(PNNX, job.save(), f"fp16={int(weights == 'f16')}")
        # ncnn keeps the batch axis apart. Only the script that pnnx writes says which axis that is.
        script = (job.folder / "model_ncnn.py").read_text()
        batch_axis = {name: int(axis) for name, axis in re.findall(r"(\w+)\.numpy\(.*?batch_index=(\d+)", script)}
        outputs = {f"out{i}": name for i, name in enumerate(job.outputs)}
        if set(batch_axis) != {*outputs, *(f"in{i}" for i in range(len(job.inputs)))}:
            raise RuntimeError("pnnx merged or dropped inputs or outputs, so their order no longer tells their names")
        layers = (job.folder / "model.ncnn.param").read_text()
        if casts_do_nothing:
            # The mask keeps it out of bf16, to which ncnn would round the bits of indices as if they were floats.
            layers = re.sub(r"^Tensor\.to (.*)", r"Noop \1 31=4", layers, flags=re.MULTILINE)
        if lacking := re.search(r"^\w+[.:]\S+", layers, re.MULTILINE):
            raise RuntimeError(f"ncnn has no layer for {lacking[0]}")
        net = ncnn.Net()
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
        net.opt.use_bf16_packed = net.opt.use_bf16_storage = precision == "bf16"
        if net.load_param_mem(layers) or net.load_model(str(job.folder / "model.ncnn.bin")):
            raise RuntimeError("ncnn cannot load the converted model")

        def infer(feed: Arrays) -> Arrays:
            results = {}
            with net.create_extractor() as extractor:
                for i, (name, array) in enumerate(feed.items()):
                    data = np.atleast_1d(narrowed(array if name in indices else array.astype(np.float32)))
                    extractor.input(f"in{i}", ncnn.Mat(data, batch_index=batch_axis[f"in{i}"]).clone())
                for blob, name in outputs.items():
                    status, mat = extractor.extract(blob)
                    if status != 0:
                        raise RuntimeError(f"ncnn failed with status {status}")
                    results[name] = mat.numpy(batch_index=batch_axis[blob]).copy()
            return results

        return infer

    identity = {"runtime": "ncnn", "version": version("ncnn"), "device": "CPU", "precision": precision}
    return Converted(model_path, convert, identity)
