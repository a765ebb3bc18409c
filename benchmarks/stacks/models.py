"""The benchmark's models: NAME.onnx in f32, and NAME-f16.onnx and NAME-uint8.onnx converted as users convert them."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]

MODELS = ["minilm", "resnet18", "dinov2"]
FURTHER_SAMPLES = 3


def inputs_file(model: Path) -> Path:
    return model.with_suffix(".inputs.npz")


def calibration_file(model: Path) -> Path:
    """Each input's samples, stacked. The first is the one that the benchmark runs."""
    return model.with_suffix(".calibration.npz")


def export(name: str, path: Path) -> None:
    # PyTorch takes long to load, and is needed only the first time.
    import export_models

    if name == "minilm":
        inputs = export_models.copy_minilm("onnx/model.onnx", path, export_models.SHORT_SENTENCES)
        random = np.random.default_rng(0)
        ids = inputs["input_ids"]
        # In BERT's vocabulary, ordinary words lie between these numbers.
        words = [np.where(ids > 1000, random.integers(2000, 12000, ids.shape), ids) for _ in range(FURTHER_SAMPLES)]
        further = [inputs | {"input_ids": other} for other in words]
    else:
        size = export_models.SMALL_IMAGE
        inputs = export_models.export_dino(path) if name == "dinov2" else export_models.export_resnet(path, size)
        further = [export_models.normalized_image(size, 1 + seed) for seed in range(FURTHER_SAMPLES)]
    stacked: dict[str, Any] = {key: np.stack([one[key] for one in (inputs, *further)]) for key in inputs}
    np.savez(calibration_file(path), **stacked)
    np.savez(inputs_file(path), **{key: samples[0] for key, samples in stacked.items()})


def convert_to_f16(source: Path, path: Path) -> None:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(path))


class Calibration:
    def __init__(self, model: Path) -> None:
        stacked = dict(np.load(calibration_file(model)))
        self.samples = (dict(zip(stacked, sample, strict=True)) for sample in zip(*stacked.values(), strict=True))

    def get_next(self) -> Inputs | None:
        return next(self.samples, None)


def convert_to_uint8(source: Path, path: Path) -> None:
    """ONNX Runtime's recipe for Qualcomm's NPU: static shapes, and every operator between Q/DQ pairs."""
    from onnxruntime.quantization import quantize
    from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config, qnn_preprocess_model
    from onnxruntime.tools.onnx_model_utils import fix_output_shapes, make_input_shape_fixed

    model = onnx.load(source)
    for name, value in np.load(inputs_file(source)).items():
        make_input_shape_fixed(model.graph, name, list(value.shape))
    fix_output_shapes(model)
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder, "prepared.onnx")
        onnx.save(model, prepared)
        qnn_preprocess_model(prepared, prepared, fuse_layernorm=True)
        quantize(prepared, path, get_qnn_qdq_config(prepared, Calibration(source)))


CONVERTERS = {"f16": convert_to_f16, "uint8": convert_to_uint8}


def model_file(folder: Path, name: str, form: str) -> Path:
    """Makes it unless it is there. A model of your own needs NAME.onnx, its inputs and its calibration samples."""
    source = folder / f"{name}.onnx"
    path = source if form == "f32" else folder / f"{name}-{form}.onnx"
    folder.mkdir(parents=True, exist_ok=True)
    # The inputs are written last, so they show that the model is whole.
    if not inputs_file(source).exists():
        export(name, source)
    if not inputs_file(path).exists():
        CONVERTERS[form](source, path)
        shutil.copyfile(inputs_file(source), inputs_file(path))
    return path
