"""Repairs four quantized models, beside NNCF's accuracy control, and measures both on inputs that neither saw."""

import argparse
import logging
import os
import pydoc_data.topics
import shutil
import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import skimage
from decoders.onnx_models import smollm
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationDataReader, quantize_static
from tokenizers import Tokenizer
from tool import whydiff

Array = NDArray[Any]
Inputs = dict[str, Array]

MINILM = "Xenova/all-MiniLM-L6-v2"
LIMIT = 0.05
SAMPLES = 16
PHOTOGRAPHS = ["astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry", "retina", "camera", "brick"]
TOKENS = 64


@dataclass
class Case:
    model: Path
    twin: Path
    seen: list[Inputs]
    unseen: list[Inputs]


class Reader(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: list[Inputs]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Inputs | None:
        return next(self.samples, None)


def crops(seed: int) -> list[Inputs]:
    """Of eight photographs, at random places and sizes."""
    random = np.random.default_rng(seed)
    samples = []
    for name in random.permutation(PHOTOGRAPHS * (SAMPLES // len(PHOTOGRAPHS))):
        picture = skimage.util.img_as_float(getattr(skimage.data, name)())
        picture = skimage.color.gray2rgb(picture) if picture.ndim == 2 else picture
        size = int(random.uniform(0.4, 0.9) * min(picture.shape[:2]))
        top, left = (random.integers(extent - size) for extent in picture.shape[:2])
        crop = skimage.transform.resize(picture[top : top + size, left : left + size], (224, 224))
        samples.append({"image": ((crop - 0.45) / 0.25).transpose(2, 0, 1)[None].astype(np.float32)})
    return samples


def texts(tokenizer: Tokenizer) -> list[Array]:
    """Paragraphs of Python's manual, in a seeded order."""
    tokenizer.no_padding()
    paragraphs = {" ".join(one.split()) for topic in pydoc_data.topics.topics.values() for one in topic.split("\n\n")}
    chosen = np.random.default_rng(0).permutation(
        sorted(one for one in paragraphs if len(one) > 400 and ">>>" not in one)
    )
    return [np.array([tokenizer.encode(str(one)).ids[:TOKENS]]) for one in chosen[: 2 * SAMPLES]]


def image_case(name: str, folder: Path) -> Case:
    case = Case(folder / f"{name}.onnx", folder / f"{name}-int8.onnx", crops(1), crops(2))
    if not case.twin.exists():
        import torch
        from in_pytorch.networks import Logits, network

        module = Logits(network(name, attn_implementation="eager")[0], ["pixel_values"]).eval()
        example = (torch.from_numpy(case.seen[0]["image"]),)
        torch.onnx.export(module, example, case.model, input_names=["image"], opset_version=18, dynamo=False)
        quantize_static(case.model, case.twin, Reader(case.seen))
    return case


def minilm_case(name: str, folder: Path) -> Case:
    rows = texts(Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json")))
    samples = [{"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids} for ids in rows]
    case = Case(folder / "minilm.onnx", folder / f"{name}-int8.onnx", samples[:SAMPLES], samples[SAMPLES:])
    shutil.copyfile(hf_hub_download(MINILM, "onnx/model.onnx"), case.model)
    if name == "minilm-dynamic":
        shutil.copyfile(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), case.twin)
    elif not case.twin.exists():
        quantize_static(case.model, case.twin, Reader(case.seen))
    return case


def decoder_case(_name: str, folder: Path) -> Case:
    model, twin = folder / "smollm2-optimum.onnx", folder / "smollm2-optimum-q4.onnx"
    if not twin.exists():
        smollm(folder)
    ports = onnxruntime.InferenceSession(twin).get_inputs()
    past = {one.name: np.zeros((1, one.shape[1], 0, one.shape[3]), np.float32) for one in ports if len(one.shape) == 4}
    samples = [
        {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None], **past}
        for ids in texts(Tokenizer.from_file(str(folder / "tokenizer.json")))
    ]
    return Case(model, twin, samples[:SAMPLES], samples[SAMPLES:])


CASES: dict[str, Callable[[str, Path], Case]] = {
    "resnet": image_case,
    "minilm": minilm_case,
    "minilm-dynamic": minilm_case,
    "vit": image_case,
    "smollm2": decoder_case,
    "smollm2-halved": decoder_case,
}


def results(model: Path, samples: list[Inputs]) -> list[Array]:
    session = onnxruntime.InferenceSession(model)
    return [session.run([session.get_outputs()[0].name], sample)[0] for sample in samples]


def relative_l2(due: Array, got: Array) -> float:
    return float(np.linalg.norm(got - due) / np.linalg.norm(due))


def mean_kl(due: Array, got: Array) -> float:
    reference, target = (one - np.logaddexp.reduce(one.astype(np.float64), -1, keepdims=True) for one in (due, got))
    return float((np.exp(reference) * (reference - target)).sum(-1).mean())


def show(title: str, errors: list[float], size: float, remark: str = "") -> None:
    print(f"| {title} | {np.mean(errors):.3g} | {max(errors):.3g} | {size:.2f} | {remark} |", flush=True)


def repair(name: str, case: Case, folder: Path, options: list[str]) -> None:
    samples, out = folder / f"{name}-samples", folder / f"{name}-repaired.onnx"
    samples.mkdir(exist_ok=True)
    for number, sample in enumerate(case.seen):
        np.savez(samples / f"{number:02}.npz", allow_pickle=False, **sample)
    measure = mean_kl if name.startswith("smollm2") else relative_l2
    due = results(case.model, case.unseen)
    errors = list(map(measure, due, results(case.twin, case.unseen)))
    show(f"{name}, as quantized", errors, 1)
    if name == "smollm2-halved":
        options = [*options, "--max-mean-kl", str(np.mean(errors) / 2)]
    start = time.perf_counter()
    report = whydiff("fix", case.model, "--target-model", case.twin, "--input", samples, "-o", out, *options)
    seconds = time.perf_counter() - start
    if "path" not in report.get("fix", {}):
        print(name, report.get("error"), report["findings"])
        return
    work = ", ".join(f"{share:.0%} {kind}" for kind, share in report["fix"]["repaired"]["work"].items())
    errors = list(map(measure, due, results(out, case.unseen)))
    size = out.stat().st_size / case.twin.stat().st_size
    show(f"{name}, whydiff", errors, size, f"{report['verdict']}, {work}, {seconds:.0f} s")


def control_accuracy(name: str, case: Case, folder: Path, minutes: int) -> None:
    os.environ["NNCF_CI"] = "1"  # Turns its telemetry off.
    import nncf
    import openvino

    def validate(compiled: Any, items: Any) -> tuple[float, list[float]]:
        scores = [-relative_l2(due, compiled(sample)[0]) for sample, due in items]
        return min(scores), scores

    def measure(title: str, quantize: Callable[[Any], Any]) -> None:
        start = time.perf_counter()
        model = quantize(core.read_model(case.model))
        seconds = time.perf_counter() - start
        signal.alarm(0)
        openvino.save_model(model, folder / "nncf.xml", compress_to_fp16=False)
        compiled = core.compile_model(model, "CPU")
        errors = list(map(relative_l2, due, (compiled(sample)[0] for sample in case.unseen)))
        size = (folder / "nncf.bin").stat().st_size / case.twin.stat().st_size
        show(f"{name}, {title}", errors, size, f"{seconds:.0f} s")

    nncf.set_log_level(logging.ERROR)
    core = openvino.Core()
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    due = results(case.model, case.unseen)
    items = nncf.Dataset(list(zip(case.seen, results(case.model, case.seen), strict=True)), lambda item: item[0])
    kind = {"model_type": None if name == "resnet" else nncf.ModelType.TRANSFORMER}
    measure("NNCF, all in int8", lambda model: nncf.quantize(model, items, **kind))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(60 * minutes)
    try:
        measure(
            "NNCF, accuracy control",
            lambda model: nncf.quantize_with_accuracy_control(model, items, items, validate, max_drop=LIMIT, **kind),
        )
    except KeyboardInterrupt:
        print(f"| {name}, NNCF, accuracy control | | | | stopped after {minutes} minutes |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/quantized"))
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--tools", nargs="*", choices=("whydiff", "nncf"), default=["whydiff", "nncf"])
    parser.add_argument("--minutes", type=int, default=30, help="the most that NNCF gets for a model")
    parser.add_argument("--remedies", help="for whydiff")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print("| Model | Mean error | Worst error | Size | |")
    for name in given.only:
        case = CASES[name](name, given.folder)
        if "whydiff" in given.tools:
            repair(name, case, given.folder, ["--remedies", given.remedies] if given.remedies else [])
        if "nncf" in given.tools and name in ("resnet", "minilm", "vit"):
            control_accuracy(name, case, given.folder, given.minutes)


if __name__ == "__main__":
    main()
