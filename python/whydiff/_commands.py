"""`compare`, `run`, `generate` and `fix`."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor

from . import _core
from ._arguments import (
    CompareCall,
    FixCall,
    GenerateCall,
    Inputs,
    Options,
    RunCall,
    StrPath,
    Tensors,
    as_inputs,
    as_names,
    as_tensors,
)
from ._report import Report
from ._shards import compare_in_shards


def _spelled(shapes: Mapping[str, Sequence[int]] | None) -> list[str]:
    return [f"{name}={'x'.join(map(str, shape))}" for name, shape in (shapes or {}).items()]


def compare(
    reference: Tensors,
    target: Tensors | None = None,
    *,
    model: StrPath | None = None,
    target_model: StrPath | None = None,
    inputs: Tensors | None = None,
    map_file: StrPath | None = None,
    dtype: str | None = None,
    precision: str | None = None,
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    input_nodes: str | Sequence[str] = (),
    output_nodes: str | Sequence[str] = (),
    repro: StrPath | None = None,
    timeout: float = 300.0,
    memory_mib: int = 1024,
    executor: Executor | None = None,
    shards: int = 16,
) -> Report:
    """Diagnoses the difference between two sets of tensors, as `whydiff compare` does.

    Each side is the path of a dump, an array, or a dict of arrays in execution order. Arrays are read where they lie.
    Without `target`, `reference` is a path that holds both sides. With the ONNX `model`, each operator is replayed.
    Between two dicts, every array must agree, unless `model` or `output_nodes` says which decide.

    With `executor`, two dumps on a shared file system are compared in up to `shards` tasks, and the report is the same.
    The other keywords are the command's flags. A difference is a result; bad input raises `whydiff.Error`.
    """
    call = CompareCall(
        reference=as_tensors("reference", reference),
        target=None if target is None else as_tensors("target", target),
        model=model,
        target_model=target_model,
        inputs=as_inputs(inputs),
        map_file=map_file,
        dtype=dtype,
        options=Options(
            precision=precision,
            min_cosine=min_cosine,
            max_relative_l2=max_relative_l2,
            max_mismatch=max_mismatch,
            atol=atol,
            input_nodes=as_names(input_nodes),
            output_nodes=as_names(output_nodes),
            repro=repro,
            timeout=timeout,
            memory_mib=memory_mib,
        ),
    )
    if target is None and not isinstance(call.reference, str):
        raise TypeError("target is missing. Only a path can hold both sides.")
    # Sending arrays away would take longer than comparing them.
    if executor is None or not isinstance(call.reference, str) or not isinstance(call.target, str | None):
        return Report(_core.compare(call))
    return Report(compare_in_shards(call, executor, shards))


def run(
    model: StrPath,
    *,
    reference: str | None = None,
    target: str | None = None,
    target_model: StrPath | None = None,
    inputs: Inputs | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    precision: str | None = None,
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    output_nodes: str | Sequence[str] = (),
    repro: StrPath | None = None,
    timeout: float = 300.0,
    memory_mib: int = 1024,
) -> Report:
    """Runs a model on two backends and diagnoses the difference, as `whydiff run` does.

    `reference` and `target` are SPECs such as "emulate:f16" or "openvino:NPU"; by default, "exact" and "ort". Each
    runtime has a process of its own, so its crash is a finding.

    `inputs` is a path, a dict of arrays, one array for a model of one input, or a list of such samples. Without it,
    inputs are made up from `seed`, and `shapes` fixes their dynamic axes. The other keywords are the command's flags.
    """
    call = RunCall(
        model=model,
        reference=reference,
        target=target,
        target_model=target_model,
        inputs=as_inputs(inputs),
        shapes=_spelled(shapes),
        seed=seed,
        options=Options(
            precision=precision,
            min_cosine=min_cosine,
            max_relative_l2=max_relative_l2,
            max_mismatch=max_mismatch,
            atol=atol,
            input_nodes=[],
            output_nodes=as_names(output_nodes),
            repro=repro,
            timeout=timeout,
            memory_mib=memory_mib,
        ),
    )
    return Report(_core.run(call))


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
    timeout: float = 300.0,
    memory_mib: int = 1024,
) -> Report:
    """Says why a language model writes different text on two backends, as `whydiff generate` does.

    `model` is an ONNX decoder or a GGUF file. The reference chooses `tokens` tokens after `prompt` or `prompt_ids`, and
    the target is fed the same ones. `Report.generation` has the texts and each step's KL divergence.
    """
    call = GenerateCall(
        model=model,
        reference=reference,
        target=target,
        target_model=target_model,
        prompt=prompt,
        prompt_ids=None if prompt_ids is None else list(prompt_ids),
        tokens=tokens,
        max_kl=max_kl,
        options=Options(repro=repro, timeout=timeout, memory_mib=memory_mib),
    )
    return Report(_core.generate(call))


def fix(
    model: StrPath,
    output: StrPath,
    *,
    inputs: Inputs | None = None,
    precision: str | None = None,
    like: StrPath | None = None,
    target_model: StrPath | None = None,
    remedies: str | Sequence[str] = (),
    target: str | None = None,
    prompts: str | Sequence[str] = (),
    max_kl: float | None = None,
    max_mean_kl: float | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    min_cosine: float = 0.99,
    max_relative_l2: float = 0.05,
    max_mismatch: float = 0.0,
    atol: float = 0.0,
    timeout: float = 300.0,
    memory_mib: int = 1024,
) -> Report:
    """Writes a version of the model that meets the requirement to `output`, as `whydiff fix` does.

    That is the model in f16 or bf16, or else the cheapest repair of its quantized twin `target_model`. Give several
    `inputs`, as to `run`, so that some can be held back. `report.fix` says what was changed.
    """
    call = FixCall(
        model=model,
        output=output,
        reference=None,
        target=target,
        target_model=target_model,
        inputs=as_inputs(inputs),
        shapes=_spelled(shapes),
        seed=seed,
        like=like,
        remedies=as_names(remedies),
        prompts=as_names(prompts),
        max_mean_kl=max_mean_kl,
        max_kl=max_kl,
        options=Options(
            precision=precision,
            min_cosine=min_cosine,
            max_relative_l2=max_relative_l2,
            max_mismatch=max_mismatch,
            atol=atol,
            input_nodes=[],
            output_nodes=[],
            repro=None,
            timeout=timeout,
            memory_mib=memory_mib,
        ),
    )
    return Report(_core.fix(call))
