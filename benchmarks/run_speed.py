"""Times a healthy `whydiff run --target ort` as a whole process, on the models of export_models.py.

Beside it, in turns: an earlier release, a script that has ONNX Runtime give every tensor once, and Polygraphy doing the
same. Neither of those two judges anything. `--growth` times a generated transformer and two of ten times its size.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from memory import peak_bytes
from networks import transformer
from polygraphy.json import save_json

MODELS = ["minilm", "resnet50", "vit", "whisper", "smollm2", "smollm2-q4"]
DEFAULT_MEMORY = 1 << 30
FETCH_ALL = """
import sys, numpy, onnx, onnxruntime
model = onnx.load(sys.argv[1])
known = {output.name for output in model.graph.output} | {""}
names = [name for node in model.graph.node for name in node.output if name not in known]
model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
onnxruntime.InferenceSession(model.SerializeToString()).run(None, dict(numpy.load(sys.argv[2])))
"""

Command = list[str | Path]


def seconds(command: Command) -> float:
    """Each command must succeed, which for whydiff is a pass."""
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def diagnosis(program: str, model: Path) -> Command:
    return [program, "run", model, "--target", "ort", "--input", model.with_suffix(".inputs.npz")]


def measure(model: Path, release: str, rounds: int, scratch: Path) -> None:
    inputs = model.with_suffix(".inputs.npz")
    save_json([dict(np.load(inputs))], str(scratch / "inputs.json"))
    polygraphy: Command = [sys.executable, Path(sys.executable).with_name("polygraphy"), "run", model, "--onnxrt"]
    commands: list[Command] = [
        diagnosis("whydiff", model),
        [sys.executable, "-c", FETCH_ALL, model, inputs],
        [*polygraphy, "--load-inputs", scratch / "inputs.json", "--onnx-outputs", "mark", "all"],
    ]
    times = [[seconds(command) for command in commands] for _ in range(rounds)]
    ours, script, peer = (median(column) for column in zip(*times, strict=True))
    try:
        before = min(seconds(diagnosis(release, model)) for _ in range(2))
        against_release = f"{before:.1f} | {before / ours:.1f}"
    except subprocess.CalledProcessError:
        against_release = "no pass |"
    peak, limit = peak_bytes(commands[0]), 1.5 * model.stat().st_size + DEFAULT_MEMORY
    print(
        f"| {model.stem} | {ours:.2f} | {against_release} | {script:.2f} | {ours / script:.1f} | {peer:.1f} "
        f"| {peak / 1e9:.2f} | {limit / 1e9:.2f} |",
        flush=True,
    )


def measure_growth(rounds: int, scratch: Path) -> None:
    print("| Layers | Sequences | Seconds |\n|--:|--:|--:|")
    for layers, batch in ((8, 4), (80, 4), (8, 40)):
        model = transformer(layers=layers, width=256, tokens=128, batch=batch)
        onnx.save(model, scratch / "model.onnx")
        values = np.random.default_rng(0).normal(size=(batch, 128, 256)).astype("f4")
        np.savez(scratch / "model.inputs.npz", embeddings=values)
        taken = median(seconds(diagnosis("whydiff", scratch / "model.onnx")) for _ in range(rounds))
        print(f"| {layers} | {batch} | {taken:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/models"))
    parser.add_argument("--only", action="append", choices=MODELS, help="this model alone; may be repeated")
    parser.add_argument("--rounds", type=int, default=3)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--beside", metavar="PATH", help="the program of an earlier release")
    mode.add_argument("--growth", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.growth:
            measure_growth(options.rounds, Path(scratch))
            return
        print("| Model | whydiff | Release | Gain | Script | Ratio | Polygraphy | Peak GB | Limit GB |")
        print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
        for name in options.only or MODELS:
            measure(options.folder / f"{name}.onnx", options.beside, options.rounds, Path(scratch))


if __name__ == "__main__":
    main()
