"""Diagnoses PyTorch models where they run. Only this package needs PyTorch."""

import torch

from .._error import Error
from ._dump import record

__all__ = ["check_export", "diagnose", "record"]

if torch.__version__ >= "2.6":
    from ._diagnose import diagnose
    from ._export import check_export
else:

    def _refuse(*_args: object, **_kwargs: object) -> None:
        raise Error(f"this needs PyTorch 2.6 or later, and {torch.__version__} is installed.")

    check_export = diagnose = _refuse  # type: ignore[assignment]
