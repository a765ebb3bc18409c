"""The stacks, each with what its makers say of its arithmetic."""

from pathlib import Path

from . import bugs
from .launches import example, htp, on_arm, webgpu
from .stack import Stack, Stated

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
RKNN_F16 = {"storage": Stated("f16", "rknn/api/rknn.py: float_dtype can only be float16")}
RKNN_INT8 = dict.fromkeys(["storage", "weights"], Stated("i8", "rknn/api/rknn.py: w8a8, with a scale for each channel"))
MNN = dict.fromkeys(["storage", "accumulator"], Stated("f32", "MNN, CPUBackend.cpp: only Arm computes in f16"))
MNN_F16 = MNN | {"weights": Stated("f16", "MNN, converter/source/common/cli.cpp: --fp16")}
MNN_INT8 = MNN | {"weights": Stated("i8", "MNN, converter/source/common/cli.cpp: --weightQuantBits")}
NCNN_F16 = {
    "storage": Stated("f32", "ncnn computes in f32 on x86"),
    "weights": Stated("f16", "pnnx's fp16=1"),
    "subnormals": Stated("flushed", "ncnn, src/option.cpp: flush_denormals is 3"),
}
NCNN_BF16 = {"storage": Stated("bf16", "ncnn's use_bf16_storage")}
# With these instructions some of ncnn's conversions round to nearest, and others still cut.
if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
    NCNN_BF16["rounding"] = Stated("toward-zero", "ncnn, src/mat.h: float32_to_bfloat16 shifts by 16 bits")
IREE = {"storage": Stated("f16", "IREE's --iree-input-demote-f32-to-f16")}
LITERT_F32 = {"storage": Stated("f32", "the converted model's own types")}
LITERT_INT8 = dict.fromkeys(["storage", "weights"], Stated("i8", "LiteRT's 8-bit quantization specification"))


STACKS = [
    Stack("webgpu-f16", "f16", webgpu, WEBGPU),
    Stack("htp-f16", "f32", htp, HTP, is_qualcomms=True, bugs=bugs.HTP),
    Stack("htp-uint8", "uint8", htp, QUANTIZED_FILE, in_integers=True, is_qualcomms=True),
    Stack("rknn-f16", "f32", example("rknn", "precision=f16"), RKNN_F16),
    Stack("rknn-int8", "f32", example("rknn", "precision=int8"), RKNN_INT8, in_integers=True),
    Stack("openvino-arm-f16", "f32", on_arm("openvino"), OPENVINO_ON_ARM),
    Stack(
        "openvino-arm-uint8", "uint8", on_arm("openvino"), QUANTIZED_FILE, in_integers=True, bugs=bugs.OPENVINO_ON_ARM
    ),
    Stack("ort-arm-f16", "f16", on_arm("onnxruntime"), ORT_ON_ARM),
    Stack("ort-arm-uint8", "uint8", on_arm("onnxruntime"), QUANTIZED_FILE, in_integers=True),
    Stack("mnn-f16-weights", "f32", example("mnn", "weights=f16"), MNN_F16, bugs=bugs.MNN),
    Stack("mnn-int8-weights", "f32", example("mnn", "weights=int8"), MNN_INT8, bugs=bugs.MNN),
    Stack("ncnn-f16-weights", "f32", example("ncnn", "weights=f16"), NCNN_F16, bugs=bugs.NCNN),
    Stack("ncnn-bf16", "f32", example("ncnn", "precision=bf16"), NCNN_BF16, bugs=bugs.NCNN),
    Stack("iree-f16", "f32", example("iree", "precision=f16"), IREE),
    Stack("litert-f32", "f32", example("litert"), LITERT_F32, bugs=bugs.LITERT),
    Stack(
        "litert-int8", "f32", example("litert", "precision=int8"), LITERT_INT8, in_integers=True, bugs=bugs.LITERT_INT8
    ),
]
