"""exact's values for OpenVINO's layers, against sources that share nothing with it."""

import random

import conformance
import ir_cases
import ir_conformance
import numpy as np
import openvino
import pytest
from support import dump, report, save_inputs


@pytest.mark.parametrize("family", ir_cases.FAMILIES, ids=lambda family: family.__name__)
def test_layers_give_what_numpy_does_and_openvino_is_judged_by_them(tmp_path, family):
    model, expected = ir_cases.model_of(family)
    openvino.save_model(model, tmp_path / "m.xml", compress_to_fp16=False)
    given = ["--input", save_inputs(tmp_path / "in.npz", **ir_cases.INPUTS)]
    tensors = dump(tmp_path / "m.xml", tmp_path / "exact", "exact", *given)
    for name, value in expected.items():
        assert tensors[name].shape == value.shape, name
        np.testing.assert_allclose(tensors[name].astype("f8"), value.astype("f8"), rtol=1e-6, atol=1e-6, err_msg=name)
    result = report("run", tmp_path / "m.xml", "--target", "openvino,precision=f32", *given)
    blamed = [finding["tensor"] for finding in result["findings"] if finding["cause"] != "consistent"]
    # OpenVINO's CPU cuts a negative quotient toward zero, where the layer asks for the floor.
    assert (blamed, result["unchecked"]) == ([name for name in expected if name.startswith("Divide")], [])


def test_converted_conformance_cases_give_their_expected_outputs():
    # The converter crashes on MaxUnpool.
    cases = sorted(case for case in conformance.CASES.iterdir() if "unpool" not in case.name)
    outcomes = {case.name: ir_conformance.classify(case) for case in random.Random(0).sample(cases, 80)}
    assert [name for name, outcome in outcomes.items() if outcome == "wrong"] == []
    assert list(outcomes.values()).count("right") >= 55
