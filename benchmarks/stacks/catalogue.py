"""The stacks, each with what its makers say of its arithmetic and with its known bugs."""

import onnx

from .installs import HERE
from .launches import example, htp, on_arm, webgpu
from .stack import Bug, Stack, Stated

F16_FILE = Stated("f16", "the model's own types")
QUANTIZED_FILE = {"storage": Stated("i8", "the model's Q/DQ pairs")}
ARM_ROUNDING = Stated("nearest", "Linux starts a process with the rounding mode of FPCR at nearest")

# WGSL leaves rounding, subnormals and overflow to the driver.
WEBGPU = {
    "storage": F16_FILE,
    "accumulator": Stated("f16", "onnxruntime, providers/webgpu/math/gemm_utils.cc: `acc` has the data's type"),
}
HTP = {"storage": Stated("f16", "QNN's manual, HTP-FP16 Op Package: float32 graphs run in float16 math")}
OPENVINO_ON_ARM = {
    "storage": Stated("f16", "INFERENCE_PRECISION_HINT, which OpenVINO's manual lists f16 for on Arm"),
    "accumulator": Stated("f16", "openvino, acl_fullyconnected.cpp: ACL gets f16, and is not asked to sum in f32"),
    "rounding": ARM_ROUNDING,
}
ORT_ON_ARM = {
    "storage": F16_FILE,
    "accumulator": Stated("f16", "onnxruntime, mlas/lib/aarch64/HalfGemmKernelNeon.S: fmla on halves"),
    "rounding": ARM_ROUNDING,
}


def has_default_epsilon(node: onnx.NodeProto) -> bool:
    return node.op_type == "BatchNormalization" and all(attribute.name != "epsilon" for attribute in node.attribute)


MNN_BUGS = [Bug(HERE / "reproducers/mnn_epsilon.py", has_default_epsilon)]

STACKS = [
    Stack("webgpu-f16", "f16", webgpu, WEBGPU),
    Stack("htp-f16", "f32", htp, HTP, is_qualcomms=True),
    Stack("htp-uint8", "uint8", htp, QUANTIZED_FILE, in_integers=True, is_qualcomms=True),
    Stack("rknn-f16", "f32", example("rknn", "precision=f16"), {}),
    Stack("rknn-int8", "f32", example("rknn", "precision=int8"), {}, in_integers=True),
    Stack("openvino-arm-f16", "f32", on_arm("openvino"), OPENVINO_ON_ARM),
    Stack("openvino-arm-uint8", "uint8", on_arm("openvino"), QUANTIZED_FILE, in_integers=True),
    Stack("ort-arm-f16", "f16", on_arm("onnxruntime"), ORT_ON_ARM),
    Stack("ort-arm-uint8", "uint8", on_arm("onnxruntime"), QUANTIZED_FILE, in_integers=True),
    Stack("mnn-f16-weights", "f32", example("mnn", "weights=f16"), {}, bugs=MNN_BUGS),
    Stack("mnn-int8-weights", "f32", example("mnn", "weights=int8"), {}, bugs=MNN_BUGS),
    Stack("ncnn-f16-weights", "f32", example("ncnn", "weights=f16"), {}),
    Stack("ncnn-bf16", "f32", example("ncnn", "precision=bf16"), {}),
    Stack("iree-f16", "f32", example("iree", "precision=f16"), {}),
    Stack("litert-f32", "f32", example("litert", python_version="3.12"), {}),
]
