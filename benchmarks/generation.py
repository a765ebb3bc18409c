"""`whydiff generate` on SmolLM2-135M: healthy runs, planted faults, time and memory.

It writes the models to FOLDER at first. `./dev test` installs the builds of llama.cpp.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from decoders.builds import BUILDS, llama, prefix, with_fault, with_vulkan
from decoders.gguf_models import write_tiny
from decoders.onnx_models import smollm, tiny_llama, write_decoder
from decoders.smollm_gguf import write_smollm
from memory import peak_bytes
from run_speed import Command, seconds
from tool import whydiff

RUNNER = Path(__file__).with_name("decoders") / "faulty_runner.py"
PROMPT = [1, 50, 90, 170, 201, 33, 7, 120]
IDS = ("--prompt-ids", ",".join(map(str, PROMPT)))
FAULTS = ("gain", "offset", "one", "nan")
ONNX_OPERATORS = {
    "MatMul",
    "MatMulNBits",
    "Softmax",
    "Sigmoid",
    "GroupQueryAttention",
    "SkipSimplifiedLayerNormalization",
}
GGML_NODES = {
    "attn_norm": "MUL",
    "Qcur": "ROPE",
    "Kcur": "ROPE",
    "Vcur": "MUL_MAT",
    "__fattn__": "FLASH_ATTN_EXT",
    "ffn_gate": "MUL_MAT",
    "ffn_swiglu": "SWIGLU",
    "ffn_out": "MUL_MAT",
    "l_out": "ADD",
}
GREEDY = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
pasts = [value for value in session.get_inputs() if value.name.startswith("past")]
cache = {past.name: numpy.zeros((1, past.shape[1], 0, past.shape[3]), "f4") for past in pasts}
tokens, length = [int(token) for token in sys.argv[2].split(",")], 0
for _ in range(64):
    feed = {"input_ids": [tokens], "attention_mask": [[1] * (length + len(tokens))]}
    feed |= {"position_ids": [list(range(length, length + len(tokens)))], **cache}
    logits, *presents = session.run(None, {value.name: feed[value.name] for value in session.get_inputs()})
    cache, tokens, length = dict(zip(cache, presents)), [int(logits[0, -1].argmax())], length + len(tokens)
"""


def models_in(folder: Path) -> dict[str, Path]:
    if not (folder / "smollm2-genai-q4.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_smollm(folder, prefix())
        smollm(folder)
    return {path.stem.removeprefix("smollm2-"): path for path in sorted(folder.glob("smollm2-*"))}


def specs_for(model: Path) -> dict[str, str]:
    if model.suffix == ".onnx":
        return {"ort": "ort", "openvino": "openvino"}
    return {f"{build}": llama(build=build) for build in BUILDS} | {"Vulkan": llama(device="Vulkan0")}


def healthy(models: dict[str, Path]) -> None:
    print("| Model | Target | Cause | Unchecked | Largest KL |\n|---|---|---|--:|--:|")
    for name, model in models.items():
        for label, spec in specs_for(model).items():
            reference = "ort" if model.suffix == ".onnx" else llama()
            result = whydiff(
                "generate", model, "--reference", reference, "--target", spec, "--tokens", 24, environment=with_vulkan()
            )
            cause, kl = result["findings"][0]["cause"], float(result["generation"]["kl"]["max"])
            print(f"| {name} | {label} | {cause} | {len(result.get('unchecked', []))} | {kl:.2g} |", flush=True)


def plantings(model: Path, layers: int, rng: random.Random) -> Iterator[tuple[str, str, int]]:
    """Each SPEC with a fault, its node and its first step."""
    graph = onnx.load(model).graph if model.suffix == ".onnx" else onnx.GraphProto()
    nodes = [node.name for node in graph.node if node.op_type in ONNX_OPERATORS and ".layers." in node.name]
    while True:
        fault, step = rng.choice(FAULTS), rng.randrange(16)
        if nodes:
            node = rng.choice(nodes)
            yield (
                f"python:{RUNNER},config.node={node},config.fault={fault},config.start={len(PROMPT) + step}",
                node,
                step,
            )
        else:
            kind, operation = rng.choice(list(GGML_NODES.items()))
            node = f"{kind}-{rng.randrange(layers)}"
            yield llama() + with_fault(fault, node, operation, len(PROMPT) - 1 + step), node, step


def plant(model: Path, layers: int, count: int, seed: int) -> None:
    named = 0
    rng = random.Random(f"{seed} {model.name}")
    for _, (spec, node, step) in zip(range(count), plantings(model, layers, rng), strict=False):
        reference = "ort" if model.suffix == ".onnx" else llama()
        result = whydiff("generate", model, "--reference", reference, "--target", spec, *IDS, "--tokens", 20)
        found: dict[str, Any] = next(iter(result["findings"]), {})
        is_named = (result["verdict"], found.get("nodes"), found.get("step")) == ("fail", [node], step)
        named += is_named
        if not is_named:
            print(
                f"missed {spec} at {step}: {[found.get(key) for key in ('cause', 'nodes', 'step')]}",
                result.get("error", ""),
            )
    print(f"| {model.name} | {named} of {count} |", flush=True)


def plant_in_tiny_models(count: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for form in ("optimum", "genai"):
            plant(write_decoder(Path(scratch, f"tiny-{form}.onnx"), *tiny_llama(seed), form), 2, count, seed)
        for weights in ("F16", "Q8_0", "Q4_K"):
            plant(
                write_tiny(Path(scratch, f"tiny-{weights}.gguf"), "llama", prefix() / "lib", weights, seed),
                2,
                count,
                seed,
            )


def both_sides(model: Path, tokens: int) -> Command:
    spec = "ort" if model.suffix == ".onnx" else llama()
    return ["whydiff", "generate", model, "--reference", spec, "--target", spec, *IDS, "--tokens", str(tokens)]


def speed(models: dict[str, Path]) -> None:
    print("| Model | whydiff | Generating twice | Ratio |\n|---|--:|--:|--:|")
    for name, model in models.items():
        alone: Command = [sys.executable, "-c", GREEDY, model, IDS[1]]
        if model.suffix == ".gguf":
            alone = [
                prefix() / "bin/llama-bench",
                "-m",
                model,
                "-pg",
                f"{len(PROMPT)},63",
                "-p",
                "0",
                "-n",
                "0",
                "-r",
                "1",
            ]
            alone += ["-ngl", "0", "--no-warmup"]
        plain, ours = seconds(alone) + seconds(alone), seconds(both_sides(model, 64))
        print(f"| {name} | {ours:.1f} | {plain:.1f} | {ours / plain:.1f} |", flush=True)


def memory(models: dict[str, Path]) -> None:
    print("| Model | Peak GB, 64 tokens | 2,000 tokens |\n|---|--:|--:|")
    for name, model in models.items():
        peaks = [f"{peak_bytes(both_sides(model, tokens)) / 1e9:.2f}" for tokens in (64, 2000)]
        print(f"| {name} | {' | '.join(peaks)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("section", choices=["healthy", "faults", "tiny-faults", "speed", "memory"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/models/decoders"))
    parser.add_argument("--only", action="append", help="this model alone, such as q8_0; may be repeated")
    parser.add_argument("--count", type=int, default=20, help="faults in each model")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.section == "tiny-faults":
        plant_in_tiny_models(options.count, options.seed)
        return
    models = {name: path for name, path in models_in(options.folder).items() if name in (options.only or [name])}
    if options.section == "faults":
        for model in models.values():
            plant(model, 30, options.count, options.seed)
    else:
        {"healthy": healthy, "speed": speed, "memory": memory}[options.section](models)


if __name__ == "__main__":
    main()
