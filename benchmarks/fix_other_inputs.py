"""Fits `whydiff fix` to one prompt, and tries what it writes on others, with true f16 storage and without whydiff.

Each figure is the relative L2 error of the worst token's logits. The models are exported to a folder if it lacks them.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from export_models import SMOLLM, T5, Inputs, export_smollm, export_t5
from f16_storage import stored_session
from tool import whydiff
from transformers import AutoTokenizer

# The first is fitted. The last is a batch, and so has padding.
PROMPTS = [
    ["The capital of France is"],
    ["def add(a, b):\n    return a + b\n"],
    ["Übermorgen um 14:30 Uhr, 3.5 km nördlich!"],
    ["Rounding is not always the culprit, although it is the first thing that everybody on the team suspects.", "Hi."],
]


def tokens_of(name: str, prompts: list[str]) -> Inputs:
    tokens = AutoTokenizer.from_pretrained(name)(prompts, padding=True, return_tensors="np")
    inputs = {key: tokens[key].astype(np.int64) for key in ("input_ids", "attention_mask")}
    if name == T5:
        inputs["decoder_input_ids"] = np.pad(inputs["input_ids"][:, :-2], ((0, 0), (1, 0)))
    return inputs


MODELS: dict[str, tuple[str, Callable[[Path], object]]] = {
    "t5-small": (T5, export_t5),
    "smollm2": (SMOLLM, export_smollm),
}


def measure(path: Path, name: str, scratch: Path) -> str:
    samples: list[dict[str, Any]] = [tokens_of(name, prompts) for prompts in PROMPTS]
    np.savez(scratch / "fitted.npz", **samples[0])
    fix = whydiff("fix", path, "--input", scratch / "fitted.npz", "-o", scratch / "fixed.onnx")["fix"]
    original, fixed = onnxruntime.InferenceSession(path), stored_session(onnx.load(scratch / "fixed.onnx"))
    cells = [path.stem, str(len(fix["kept"])), f"{fix['f16_work_share']:.2%}"]
    for sample in samples:
        (expected,), (got,) = original.run(None, sample), fixed.run(None, sample)
        cells.append(f"{np.max(np.linalg.norm(got - expected, axis=-1) / np.linalg.norm(expected, axis=-1)):.2g}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/language-models"))
    parser.add_argument("--only", action="append", choices=MODELS, help="this model alone; may be repeated")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(
        "| Model | Nodes in f32 | Work in f16 | Fitted prompt | Code | German | Padded batch |\n|---" + "|--:" * 6 + "|"
    )
    for model in arguments.only or MODELS:
        name, export_to = MODELS[model]
        path = arguments.folder / f"{model}.onnx"
        if not path.exists():
            export_to(path)
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(path, name, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
