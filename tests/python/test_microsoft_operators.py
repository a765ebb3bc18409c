"""ONNX Runtime's float operators."""

import numpy as np
from microsoft_cases import CASES, save
from support import dump


def test_exact_gives_numpy_s_values(tmp_path):
    model, _, expected = save(tmp_path, CASES)
    got = dump(model, tmp_path / "dump", "exact", "--input", tmp_path / "inputs.npz")
    for name, wanted in expected.items():
        assert got[name].shape == wanted.shape, name
        defined = ~np.isnan(wanted)
        np.testing.assert_allclose(got[name][defined], wanted[defined], rtol=1e-6, atol=1e-6, err_msg=name)
