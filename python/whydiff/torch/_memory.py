"""Says which earlier results a tensor's memory holds, through any views and writes in place."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ._calls import Unreplayable
from ._tensors import Geometry, as_real, real_view, storage_of


@dataclass(frozen=True)
class Piece:
    """A named tensor, and where it was put."""

    name: str
    geometry: Geometry
    dtype: torch.dtype


@dataclass(frozen=True)
class Operand:
    """A view of pieces, each of which lies over those before it."""

    pieces: tuple[Piece, ...]
    geometry: Geometry
    is_conjugated: bool = False
    is_negated: bool = False

    def assemble(self, values: Sequence[torch.Tensor]) -> torch.Tensor:
        if any(value.shape != piece.geometry.shape for piece, value in zip(self.pieces, values, strict=True)):
            raise Unreplayable("its inputs have other shapes in float64")
        first = self.pieces[0].geometry
        if len(values) == 1 and first == self.geometry:
            tensor = values[0]
        elif len(values) == 1 and first.is_contiguous:
            tensor = self.geometry.view(values[0], first.offset)
        else:
            start = min(piece.geometry.offset for piece in self.pieces)
            end = max(piece.geometry.end for piece in self.pieces)
            dtype = values[0].dtype if len({value.dtype for value in values}) == 1 else torch.float64
            memory = torch.zeros(end - start, dtype=dtype, device="cpu")
            for piece, value in zip(self.pieces, values, strict=True):
                once = tuple(slice(0, 1 if stride == 0 else None) for stride in piece.geometry.strides)
                piece.geometry.view(memory, start)[once] = value[once]
            tensor = self.geometry.view(memory, start)
        if self.is_conjugated:
            tensor = as_real(torch.view_as_complex(tensor.double().contiguous()).conj())
        return -tensor if self.is_negated else tensor


@dataclass
class _Storage:
    reference: StorageWeakRef
    """While this lives, no other storage gets its address."""
    checksum: int | None
    pieces: list[Piece] = field(default_factory=list)


def _checksum(tensor: torch.Tensor) -> int:
    storage = tensor.untyped_storage()
    dtype = torch.int32 if storage.nbytes() % 4 == 0 else torch.uint8
    return int(torch.empty(0, dtype=dtype, device=tensor.device).set_(storage).sum())


class Memory:
    def __init__(self) -> None:
        self._storages: dict[int, _Storage] = {}

    def knows(self, tensor: torch.Tensor) -> bool:
        return storage_of(tensor) in self._storages

    def put(self, name: str, tensor: torch.Tensor, *, beneath: bool = False, is_steady: bool = False) -> None:
        """A steady tensor, such as a weight, is not searched for writes that no ATen call made."""
        view = real_view(tensor)
        piece = Piece(name, Geometry.of(view), view.dtype)
        if not self.knows(view):
            self._storages[storage_of(view)] = _Storage(StorageWeakRef(view.untyped_storage()), None)
        storage = self._storages[storage_of(view)]
        storage.checksum = None if is_steady else _checksum(view)
        if beneath:
            storage.pieces.insert(0, piece)
            return
        kept = [old for old in storage.pieces if old.dtype == piece.dtype and not piece.geometry.covers(old.geometry)]
        storage.pieces = [*kept, piece]

    def read(self, tensor: torch.Tensor) -> Operand | None:
        """None if some of its values come from nothing that was seen."""
        view = real_view(tensor)
        storage = self._storages.get(storage_of(view))
        if storage is None:
            return None
        # NumPy, an extension or a Triton kernel may have written to it.
        if storage.checksum is not None and storage.checksum != _checksum(view):
            storage.pieces = []
        geometry = Geometry.of(view)
        pieces: list[Piece] = []
        for piece in reversed(storage.pieces):
            if piece.dtype == view.dtype and piece.geometry.covers(geometry):
                return Operand((piece, *pieces), geometry, tensor.is_conj(), tensor.is_neg())
            if piece.dtype == view.dtype and piece.geometry.overlaps(geometry):
                pieces.insert(0, piece)
        return None
