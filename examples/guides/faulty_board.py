"""Stands in for an accelerator's SDK in docs/guides/requests.md. ONNX Runtime computes, and the fault is planted.

The board has five slots for requests, and never gets one back. A request without a slot reports no error: it reads
whatever the last slot holds.
"""

import itertools
from typing import Any

import onnxruntime

SLOTS = 5


class Board:
    def __init__(self, model_path: str) -> None:
        self.session = onnxruntime.InferenceSession(model_path)
        self.results: list[Any] = [None] * SLOTS
        self.slots = itertools.count()

    def create_request(self) -> "Request":
        return Request(self, next(self.slots))


class Request:
    def __init__(self, board: Board, slot: int) -> None:
        self.board, self.slot = board, slot

    def infer(self, frame: Any) -> Any:
        if self.slot >= SLOTS:
            return self.board.results[-1]
        (self.board.results[self.slot],) = self.board.session.run(None, {"frame": frame})
        return self.board.results[self.slot]
