"""The commands that need no model: `doctor` and `kernel`."""

# So that help() shows the types by their short names.
from __future__ import annotations

import threading

from ._arguments import StrPath
from ._keywords import request_for, with_shared_help
from ._report import Report, report_on

# A probe may change the process's environment, and then puts back what it found.
_ONE_PROBE_AT_A_TIME = threading.Lock()


@with_shared_help
def doctor(
    *,
    from_: StrPath | None = None,
    explain: str | int | None = None,
    json: StrPath | None = None,
    html: StrPath | None = None,
    verbose: bool = False,
    timeout: float = 30.0,
) -> Report:
    """Checks this machine's drivers and devices, and says why one does not work, as `whydiff doctor` does.

    `Report.doctor` lists them. If an OpenCL driver is broken, OCL_ICD_VENDORS and OCL_ICD_FILENAMES are changed in this
    process until the call returns.

    Args:
        from_: A file with the output of another machine's `clinfo`, to diagnose instead. "-" is standard input.
        explain: An OpenCL, SYCL, Level Zero or oneDNN error code to explain instead: a number, a name or a message.
    """
    with _ONE_PROBE_AT_A_TIME:
        return report_on(request_for(doctor, locals()))


@with_shared_help
def kernel(
    case: StrPath,
    *,
    reference: str,
    target: str,
    json: StrPath | None = None,
    html: StrPath | None = None,
    verbose: bool = False,
    timeout: float = 300.0,
) -> Report:
    """Says whether two runs of an OpenCL kernel differ by chaos, rounding or a defect, as `whydiff kernel` does.

    `Report.kernel` says how the difference grows. For saved runs, use `compare` with `time_axis`.

    Args:
        case: A TOML file that names the kernel and its arguments. `whydiff kernel --help` shows one.
        reference: The device or build that you trust, such as "opencl:pocl,contract=off".
        target: The device or build to examine, such as "opencl:nvidia".
    """
    return report_on(request_for(kernel, locals()))
