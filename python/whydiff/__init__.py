"""Why does this device give a different answer from that one?

`compare` diagnoses two sets of tensors, `run` runs a model on two backends, `generate` has a language model write on
both, and `fix` repairs a model. Each returns a `Report`.
"""

from . import testing
from ._commands import compare, fix, generate, run
from ._core import VERSION
from ._error import Error
from ._report import ComparedTensor, Finding, Metrics, Report

__version__ = VERSION
__all__ = ["ComparedTensor", "Error", "Finding", "Metrics", "Report", "compare", "fix", "generate", "run", "testing"]
del VERSION

# Pickles then name no private module.
for _public in (ComparedTensor, Finding, Metrics, Report):
    _public.__module__ = __name__
