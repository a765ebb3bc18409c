"""Puts the real models that the benchmarks use into a folder, each as NAME.onnx with NAME.inputs.npz.

`./dev bench export_models` installs what it needs. Weights come from the Hugging Face hub.
"""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from deployed.four_bit import smollm2
from huggingface_hub import hf_hub_download
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, T5ForConditionalGeneration

Inputs = dict[str, np.ndarray[Any, Any]]

OPSET = 18
MINILM = "Xenova/all-MiniLM-L6-v2"
RESNET = "resnet18.a1_in1k"
DINO = "facebook/dinov2-small"
T5 = "google-t5/t5-small"
VIT = "google/vit-base-patch16-224"
WHISPER = "openai/whisper-tiny"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"

# Of unequal length, so that the batch has padding and the attention mask matters.
SENTENCES = [
    "The same model gives a sharp depth map on the laptop and a noisy one on the camera, and nobody on the team "
    "can say which of its three hundred operators is to blame.",
    "Rounding is not always the culprit.",
]
SHORT_SENTENCES = ["The depth map is sharp on the laptop and noisy on the camera.", SENTENCES[1]]
# Eight of DINOv2's patches each way: small enough for an emulator.
SMALL_IMAGE = 112
TRANSLATIONS = [
    ("The house is wonderful, but the garden needs work.", "Das Haus ist wunderbar, aber der Garten braucht Arbeit."),
    ("Good morning.", "Guten Morgen."),
]


def copy_minilm(file: str, path: Path, sentences: list[str] = SENTENCES) -> Inputs:
    shutil.copyfile(hf_hub_download(MINILM, file), path)
    tokens = AutoTokenizer.from_pretrained(MINILM)(sentences, padding=True, return_tensors="np")
    return {name: tokens[name].astype(np.int64) for name in ("input_ids", "attention_mask", "token_type_ids")}


def photograph_like(size: int, seed: int = 0) -> np.ndarray[Any, Any]:
    """A seeded RGB image in [0, 1] with a photograph's 1/f spectrum and correlated channels."""
    random = np.random.default_rng(seed)
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(size), np.fft.fftfreq(size)))
    frequency[0, 0] = np.inf
    fields = np.fft.ifft2(np.fft.fft2(random.standard_normal((4, size, size))) / frequency).real
    fields /= fields.std(axis=(1, 2), keepdims=True)
    brightness, colour = fields[0], fields[1:]
    return np.asarray(np.clip(0.45 + 0.2 * brightness + 0.08 * colour, 0, 1))


def normalized_image(size: int, seed: int = 0) -> Inputs:
    """Scaled by ImageNet's statistics, as both image models expect."""
    mean, deviation = (np.reshape(values, (3, 1, 1)) for values in (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD))
    return {"image": ((photograph_like(size, seed) - mean) / deviation)[None].astype(np.float32)}


def export(module: torch.nn.Module, inputs: Inputs, path: Path, dynamic_shapes: Any = None) -> None:
    torch.onnx.export(
        module.eval(),
        tuple(torch.from_numpy(value) for value in inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=["logits"],
        dynamic_shapes=dynamic_shapes,
        opset_version=OPSET,
        external_data=False,
        verbose=False,
    )


def export_resnet(path: Path, size: int = 224, name: str = RESNET) -> Inputs:
    inputs = normalized_image(size)
    export(timm.create_model(name, pretrained=True), inputs, path)
    return inputs


class Features(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, signal: torch.Tensor) -> Any:
        return self.encoder(signal).last_hidden_state


def pretrained(name: str) -> Any:
    return AutoModel.from_pretrained(name, attn_implementation="eager")


def export_vit(path: Path) -> Inputs:
    inputs = normalized_image(224)
    export(Features(pretrained(VIT)), inputs, path)
    return inputs


def export_whisper(path: Path) -> Inputs:
    """Its input is 30 seconds of a spectrogram, here a smooth one in the range of a real one."""
    inputs = {"features": (2 * photograph_like(3000)[:1, :80] - 1).astype(np.float32)}
    export(Features(pretrained(WHISPER).encoder), inputs, path)
    return inputs


def export_dino(path: Path) -> Inputs:
    inputs = normalized_image(SMALL_IMAGE)
    model = Features(pretrained(DINO))
    # As for any fixed size, the positions are interpolated once. Few stacks have a bicubic Resize that works.
    embeddings = model.encoder.embeddings
    tokens = torch.empty(1, 1 + (SMALL_IMAGE // embeddings.patch_size) ** 2, embeddings.cls_token.shape[-1])
    positions = embeddings.interpolate_pos_encoding(tokens, SMALL_IMAGE, SMALL_IMAGE)
    embeddings.position_embeddings = torch.nn.Parameter(positions.detach())
    export(model, inputs, path)
    return inputs


class WholeT5(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """The encoder and the decoder as one graph, with no cache."""

    def __init__(self) -> None:
        super().__init__()
        self.t5 = T5ForConditionalGeneration.from_pretrained(T5, attn_implementation="eager")

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, decoder_input_ids: torch.Tensor) -> Any:
        return self.t5(input_ids, attention_mask, decoder_input_ids, use_cache=False).logits


def export_t5(path: Path) -> Inputs:
    tokenizer = AutoTokenizer.from_pretrained(T5)
    prompts = [f"translate English to German: {english}" for english, _ in TRANSLATIONS]
    source = tokenizer(prompts, padding=True, return_tensors="np")
    target = tokenizer([german for _, german in TRANSLATIONS], padding=True, return_tensors="np")["input_ids"]
    # The decoder reads its target one step late, starting from the padding token.
    shifted = np.pad(target[:, :-1], ((0, 0), (1, 0)), constant_values=tokenizer.pad_token_id)
    inputs = {
        "input_ids": source["input_ids"].astype(np.int64),
        "attention_mask": source["attention_mask"].astype(np.int64),
        "decoder_input_ids": shifted.astype(np.int64),
    }
    source_axes = {0: "batch", 1: "source_length"}
    export(WholeT5(), inputs, path, (source_axes, source_axes, {0: "batch", 1: "target_length"}))
    return inputs


class Decoder(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(SMOLLM, attn_implementation="eager", dtype=torch.float32)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model(input_ids, attention_mask, use_cache=False).logits


def export_smollm(path: Path) -> Inputs:
    tokens = AutoTokenizer.from_pretrained(SMOLLM)(SENTENCES, padding=True, return_tensors="np")
    inputs = {name: tokens[name].astype(np.int64) for name in ("input_ids", "attention_mask")}
    axes = {0: "batch", 1: "length"}
    export(Decoder(), inputs, path, (axes, axes))
    return inputs


MODELS: dict[str, Callable[[Path], Inputs]] = {
    "minilm": lambda path: copy_minilm("onnx/model.onnx", path),
    "minilm-int8": lambda path: copy_minilm("onnx/model_quantized.onnx", path),
    "resnet18": export_resnet,
    "resnet50": lambda path: export_resnet(path, name="resnet50.a1_in1k"),
    "vit": export_vit,
    "whisper": export_whisper,
    "t5-small": export_t5,
    "smollm2": export_smollm,
    "smollm2-q4": smollm2,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/models"))
    parser.add_argument("--only", action="append", choices=MODELS, help="this model alone; may be repeated")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or MODELS:
        path = arguments.folder / f"{name}.onnx"
        inputs: dict[str, Any] = MODELS[name](path)
        np.savez(arguments.folder / f"{name}.inputs.npz", **inputs)
        print(f"{path}: {path.stat().st_size / 1e6:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
