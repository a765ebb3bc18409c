"""Why does this device give a different answer from that one?

Each command of the `whydiff` program is a function here, and each flag is a keyword.

    run       Runs a model on two runtimes, and diagnoses the difference.
    compare   Diagnoses two sets of tensors, in files or in memory.
    generate  Says why a language model writes different text.
    fix       Converts a model to f16 or bf16 without losing accuracy, or repairs a quantized one.
    soak      Checks every output in a stream of requests.
    kernel    Says why an OpenCL simulation differs between two devices.
    doctor    Checks drivers and devices.
    advise    Diagnoses the result table of Ascend's msaccucmp.
    dump      Saves every tensor of a run.
    inspect   Lists the tensors of a dump or a model.

The last two return a `Listing`, and the others a `Report`. Print either to see what the command would print.
"""

from . import testing
from ._core import VERSION
from ._error import Error
from ._listing import ListedTensor, Listing
from ._on_devices import doctor, kernel
from ._on_files import advise, compare, inspect
from ._on_models import dump, fix, generate, run, soak
from ._report import ComparedTensor, Finding, Metrics, Report

__version__ = VERSION
__all__ = [
    "ComparedTensor",
    "Error",
    "Finding",
    "ListedTensor",
    "Listing",
    "Metrics",
    "Report",
    "advise",
    "compare",
    "doctor",
    "dump",
    "fix",
    "generate",
    "inspect",
    "kernel",
    "run",
    "soak",
    "testing",
]
del VERSION

# Pickles then name no private module.
for _public in (ComparedTensor, Finding, ListedTensor, Listing, Metrics, Report):
    _public.__module__ = __name__
