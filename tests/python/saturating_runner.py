"""ONNX's reference evaluator, with the integer product of an x86 processor that has no VNNI."""

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class MatMulInteger(OpRun):
    def _run(self, a, b, a_zero_point, b_zero_point):
        a, b = a.astype(int), b.astype(int)
        pairs = a[:, 0::2, None] * b[0::2] + a[:, 1::2, None] * b[1::2]
        lost = (pairs.clip(-32768, 32767) - pairs).sum(1)
        return (((a - a_zero_point) @ (b - b_zero_point) + lost).astype(np.int32),)


def load(model_path, options):
    evaluator = ReferenceEvaluator(model_path, new_ops=[MatMulInteger])
    return lambda inputs: dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))
