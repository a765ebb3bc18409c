"""An assertion for pytest and unittest."""

import json
from collections.abc import Mapping
from typing import Any

from ._arguments import Tensors
from ._commands import compare
from ._report import Report

__all__ = ["assert_agrees"]


def assert_agrees(reference: Tensors | Report, target: Tensors | None = None, **options: Any) -> Report:
    """Raises AssertionError, with the diagnosis, unless `compare(reference, target, **options)` passes.

    A dict may be a model's outputs as well as its activations. So, unless `model` or `output_nodes` says which tensors
    decide, each of the reference's must have a partner that meets the requirement.

    A report, such as `run` gives, may be the only argument. The report is returned.
    """
    __tracebackhide__ = True
    if not isinstance(reference, Report):
        report = compare(reference, target, **options)
    elif target is None and not options:
        report = reference
    else:
        raise TypeError("a report takes no other arguments. Give them to run or compare.")
    if not report:
        raise AssertionError(report.to_text())
    has_dict = isinstance(reference, Mapping) or isinstance(target, Mapping)
    if has_dict and options.get("model") is None and not options.get("output_nodes"):
        failing = [tensor.name for tensor in report.tensors if not tensor.meets_requirement]
        failing += json.loads(report.to_json())["unpaired"]["reference"]
        if failing:
            raise AssertionError(
                f"The target differs or has nothing for {failing[:5]}{' and more' * (len(failing) > 5)}. If only some "
                f"tensors matter, name them with output_nodes. Going by the last one:\n\n{report.to_text()}"
            )
    return report
