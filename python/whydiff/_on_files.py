"""The commands that read saved tensors: `compare`, `advise` and `inspect`."""

# So that help() shows the types by their short names.
from __future__ import annotations

from concurrent.futures import Executor

from ._arguments import Arrays, Inputs, Names, PerChannel, StrPath, Tensors, as_tensors
from ._keywords import request_for, with_shared_help
from ._listing import Listing, listing_of
from ._report import Report, report_on
from ._shards import compare_in_shards


@with_shared_help
def compare(
    reference: Tensors,
    target: Tensors | None = None,
    *,
    model: StrPath | None = None,
    target_model: StrPath | None = None,
    map_file: StrPath | None = None,
    dtype: str | None = None,
    precision: str | None = None,
    time_axis: int | None = None,
    executor: Executor | None = None,
    shards: int = 16,
    inputs: Inputs | None = None,
    input_layout: str | None = None,
    input_dtype: str | None = None,
    mean: PerChannel | None = None,
    scale: PerChannel | None = None,
    channel_order: str = "rgb",
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    input_nodes: Names = (),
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
    """Says whether two sets of tensors agree, and if not, where and why they part, as `whydiff compare` does.

    A difference is a result, and bad input raises `whydiff.Error`. Between two dicts every array must agree, unless
    `model` or `output_nodes` says which decide.

    Args:
        reference: The tensors that you trust: a file or folder, an array, or a dict of arrays in execution order.
        target: The same from the device in question. Leave it out if `reference` is a path that holds both.
        model: The ONNX file. With it, each operator is computed again to see which one is wrong.
        target_model: The quantized or converted copy of `model` that the target ran.
        map_file: A TOML file that gives tensors' partners, types, layouts, scales and zero points.
        dtype: The type of files that do not say theirs, such as "f16".
        precision: What the target computes in: "f64", "f32", "f16" or "bf16". By default it is detected.
        time_axis: Treats the two as runs of a simulation, with time along this axis. See `Report.kernel`.
        executor: Spreads the work on two dumps over its workers, which must see the same files.
        shards: The most tasks to give `executor`.
    """
    reference_tensors = as_tensors("reference", reference)
    target_tensors = None if target is None else as_tensors("target", target)
    if target is None and (time_axis is not None or isinstance(reference_tensors, Arrays)):
        raise TypeError("target is missing. Only a path can hold both sides, and not with time_axis.")
    given = locals() | {"reference": reference_tensors, "target": target_tensors}
    request = request_for(compare, given, but=("executor", "shards"))
    # Sending arrays away would take longer than comparing them, and a simulation's steps are judged together.
    is_in_memory = isinstance(reference_tensors, Arrays) or isinstance(target_tensors, Arrays)
    if executor is None or is_in_memory or time_axis is not None:
        return report_on(request)
    return Report(compare_in_shards(request, executor, shards), request.is_verbose)


@with_shared_help
def advise(
    result: StrPath,
    *,
    output: StrPath | None = None,
    input_nodes: Names = (),
    output_nodes: Names = (),
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    json: StrPath | None = None,
    html: StrPath | None = None,
    verbose: bool = False,
) -> Report:
    """Finds the first bad operator in the result table of Ascend's msaccucmp, as `whydiff advise` does.

    `Report.ascend` has what Ascend's own advisor would say.

    Args:
        result: The CSV file from msaccucmp, or from `csv=` of `run` or `compare`.
        output: A folder to write advisor_summary.txt to.
    """
    return report_on(request_for(advise, locals()))


@with_shared_help
def inspect(
    path: StrPath,
    *,
    json: StrPath | None = None,
    verbose: bool = False,
) -> Listing:
    """Lists the names, types and shapes of the tensors in a dump or a model, as `whydiff inspect` does.

    Args:
        path: A file or folder of tensors, or an .onnx, .xml or .gguf file.
    """
    return listing_of(request_for(inspect, locals()))
