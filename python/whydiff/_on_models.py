"""The commands that run a model: `run`, `dump`, `generate`, `fix` and `soak`."""

# So that help() shows the types by their short names.
from __future__ import annotations

from collections.abc import Iterable, Sequence

from ._arguments import Inputs, Names, PerChannel, Shapes, StrPath
from ._error import Error
from ._keywords import request_for, with_shared_help
from ._listing import Listing, listing_of
from ._report import Report, report_on


@with_shared_help
def run(
    model: StrPath,
    *,
    reference: str | None = None,
    target: str | None = None,
    target_model: StrPath | None = None,
    precision: str | None = None,
    inputs: Inputs | None = None,
    shapes: Shapes | None = None,
    seed: int = 0,
    input_layout: str | None = None,
    input_dtype: str | None = None,
    mean: PerChannel | None = None,
    scale: PerChannel | None = None,
    channel_order: str = "rgb",
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    output_nodes: Names = (),
    repro: StrPath | None = None,
    csv: StrPath | None = None,
    json: StrPath | None = None,
    html: StrPath | None = None,
    verbose: bool = False,
    timeout: float = 300.0,
    memory_mib: float = 1024,
    threads: int | None = None,
) -> Report:
    """Runs a model on two runtimes, and says whether they agree and if not, why, as `whydiff run` does.

    Each runtime has a process of its own, so its crash is a finding. Bad input raises `whydiff.Error`.

    Args:
        model: An ONNX file, or OpenVINO IR (.xml).
        reference: The runtime that you trust. By default "exact", whydiff's own float64 evaluator.
        target: The runtime and device to examine, such as "openvino:NPU", "ort:cuda" or "emulate:f16". By default
            "ort", which is ONNX Runtime on the CPU. `whydiff run --help` lists the choices.
        target_model: A quantized or converted copy of `model` for the target to run.
        precision: What the target computes in: "f64", "f32", "f16" or "bf16". By default it is detected.
    """
    return report_on(request_for(run, locals()))


@with_shared_help
def dump(
    model: StrPath,
    output: StrPath,
    *,
    on: str = "ort",
    inputs: Inputs | None = None,
    shapes: Shapes | None = None,
    seed: int = 0,
    input_layout: str | None = None,
    input_dtype: str | None = None,
    mean: PerChannel | None = None,
    scale: PerChannel | None = None,
    channel_order: str = "rgb",
    json: StrPath | None = None,
    verbose: bool = False,
    timeout: float = 300.0,
    memory_mib: float = 1024,
    threads: int | None = None,
) -> Listing:
    """Runs a model once and saves every tensor for `compare`, as `whydiff dump` does.

    If the runtime crashes, nothing is saved, and `whydiff.Error` has the diagnosis.

    Args:
        model: An ONNX file, or OpenVINO IR (.xml).
        output: A new or empty folder.
        on: The runtime and device to run it on, such as "openvino:NPU". "ort" is ONNX Runtime on the CPU.
    """
    return listing_of(request_for(dump, locals()))


@with_shared_help
def generate(
    model: StrPath,
    prompt: str | None = None,
    *,
    prompt_ids: Iterable[int] | None = None,
    reference: str | None = None,
    target: str | None = None,
    target_model: StrPath | None = None,
    tokens: int = 64,
    max_kl: float = 0.1,
    repro: StrPath | None = None,
    json: StrPath | None = None,
    html: StrPath | None = None,
    verbose: bool = False,
    timeout: float = 300.0,
    memory_mib: float = 1024,
    threads: int | None = None,
) -> Report:
    """Says why a language model writes different text on two runtimes, as `whydiff generate` does.

    The reference chooses each token, and the target is fed the same ones. `Report.generation` has the texts, and how
    far the two sides' probabilities are apart at each step.

    Args:
        model: An ONNX decoder, or a GGUF file.
        prompt: The text to continue.
        prompt_ids: The same as tokens, in place of `prompt`.
        reference: The runtime that you trust. By default "exact", whydiff's own float64 evaluator, or "llama:CPU" for
            GGUF.
        target: The runtime and device to examine, such as "openvino:GPU". By default "ort", or "llama" for GGUF.
        target_model: A quantized or converted copy of `model` for the target to run.
        tokens: How many tokens to generate.
        max_kl: The largest KL divergence that any step may have, in nats.
    """
    return report_on(request_for(generate, locals()))


@with_shared_help
def fix(
    model: StrPath,
    output: StrPath,
    *,
    precision: str | None = None,
    like: StrPath | None = None,
    target_model: StrPath | None = None,
    remedies: Names = (),
    target: str | None = None,
    prompts: Names = (),
    max_kl: float | None = None,
    max_mean_kl: float | None = None,
    inputs: Inputs | None = None,
    shapes: Shapes | None = None,
    seed: int = 0,
    input_layout: str | None = None,
    input_dtype: str | None = None,
    mean: PerChannel | None = None,
    scale: PerChannel | None = None,
    channel_order: str = "rgb",
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    json: StrPath | None = None,
    html: StrPath | None = None,
    verbose: bool = False,
    timeout: float = 300.0,
    memory_mib: float = 1024,
    threads: int | None = None,
) -> Report:
    """Converts a model to f16 or bf16 without losing accuracy, or repairs a quantized one, as `whydiff fix` does.

    Only a model that meets the accuracy limits is written. Give several samples as `inputs`, so that some can be held
    back to check it. `Report.fix` says what was changed.

    Args:
        model: An ONNX file, in f32 or f16.
        output: The model to write.
        precision: The type to convert to: "f16", which is the default, or "bf16".
        like: A JSON report. The conversion is checked with the arithmetic of its target.
        target_model: A quantized copy of `model` to repair, in place of a conversion.
        remedies: The kinds of repair that the device supports, such as ["range", "float"]. By default, all.
        target: A runtime and device on which the repair must be accurate too, such as "openvino:NPU".
        prompts: Texts that are the samples for a quantized language model.
        max_kl: The largest KL divergence that such a model may have at any token, in nats. By default, 0.1.
        max_mean_kl: In place of `max_kl`, the largest mean over a sample's tokens.
    """
    return report_on(request_for(fix, locals()))


@with_shared_help
def soak(
    models: StrPath | Sequence[StrPath],
    *,
    target: str = "ort",
    reference: str | None = None,
    requests: int | None = None,
    iterations: int | None = None,
    duration: float | None = None,
    policy: str | None = None,
    sync: bool = False,
    async_: bool | None = None,
    batch: int | None = None,
    samples: int | None = None,
    max_growth: float = 1024,
    output: StrPath | None = None,
    inputs: Inputs | None = None,
    shapes: Shapes | None = None,
    seed: int = 0,
    input_layout: str | None = None,
    input_dtype: str | None = None,
    mean: PerChannel | None = None,
    scale: PerChannel | None = None,
    channel_order: str = "rgb",
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    json: StrPath | None = None,
    html: StrPath | None = None,
    verbose: bool = False,
    timeout: float = 300.0,
    memory_mib: float = 1024,
    threads: int | None = None,
) -> Report:
    """Sends a runtime a stream of requests and checks every output, as `whydiff soak` does.

    It finds faults that one run does not show, such as stale outputs and leaks. `Report.soak` has the counts and times.

    Args:
        models: An ONNX or OpenVINO IR file, or a list of them to run at once.
        target: The runtime and device to examine, such as "openvino:NPU". "ort" is ONNX Runtime on the CPU.
        reference: The runtime that gives the right outputs. By default "exact", whydiff's own float64 evaluator.
        requests: How many requests each model has in its pool. By default, 4.
        iterations: How many inferences to run with each policy. By default, 1000.
        duration: How many seconds to run, in place of `iterations`.
        policy: "reuse" for a fixed pool of requests, or "fresh" for a new one for each input. By default, both in turn.
        sync: Whether to run one request at a time, with blocking calls.
        async_: Whether to keep the whole pool in flight, which is the default. It is the opposite of `sync`.
        batch: How many inputs to stack in each request.
        samples: How many distinct inputs each model gets. By default 16, or all that are given.
        max_growth: Stops a stream whose memory has grown by this many MiB.
        output: A folder to write throughput_report.txt to.
    """
    request = request_for(soak, locals() | {"sync": sync or async_ not in (None, True)})
    if not request.settings["models"]:
        raise Error("models is empty. Give one model or more.")
    return report_on(request)
