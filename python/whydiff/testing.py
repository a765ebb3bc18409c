"""An assertion for pytest and unittest."""

from typing import Any

from ._arguments import Tensors
from ._on_files import compare
from ._report import Report

__all__ = ["assert_agrees"]


def assert_agrees(reference: Tensors | Report, target: Tensors | None = None, **options: Any) -> Report:
    """Raises AssertionError, with the diagnosis, unless `compare(reference, target, **options)` passes.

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
    return report
