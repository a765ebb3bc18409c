"""ONNX Runtime's WebGPU provider on Mesa's software Vulkan, which really computes in f16."""

import numpy as np
import onnx
import pytest
from stack_models import NETWORKS, detector
from stacks.models import convert_to_f16
from stacks.planting import plant
from stacks.row import hide_planting
from stacks.scoring import innocents, replayed_share
from support import report, save_inputs, wrong_nodes


def in_f16(folder, network):
    model, feed = network()
    onnx.save(model, folder / "f32.onnx")
    convert_to_f16(folder / "f32.onnx", folder / "m.onnx")
    return folder / "m.onnx", save_inputs(folder / "x.npz", **feed)


@pytest.mark.parametrize("network", NETWORKS)
def test_no_operator_of_a_healthy_network_is_blamed(tmp_path, webgpu, network):
    spec, env = webgpu
    model, inputs = in_f16(tmp_path, network)
    result = report("run", model, "--target", spec, "--input", inputs, env=env)
    assert (result["verdict"], wrong_nodes(result), result["target"]["arithmetic"]["storage"]) == ("pass", [], "f16")
    assert replayed_share(result, onnx.load(model).graph) >= 0.95


def test_faults_in_the_copy_that_it_runs_are_named_from_its_dump(tmp_path, webgpu):
    spec, env = webgpu
    model, inputs = in_f16(tmp_path, detector)
    broken, faults = plant(onnx.load(model), dict(np.load(inputs)), in_integers=False, seed=0, copy=0)
    onnx.save(broken, tmp_path / "broken.onnx")
    report("dump", model, "--on", "exact", "--input", inputs, "-o", tmp_path / "exact")
    report("dump", tmp_path / "broken.onnx", "--on", spec, "--input", inputs, "-o", tmp_path / "gpu", env=env)
    hide_planting(tmp_path / "gpu")
    result = report("compare", tmp_path / "exact", tmp_path / "gpu", "--model", model)
    guilty = {fault.node for fault in faults}
    assert (len(guilty), guilty - set(wrong_nodes(result)), innocents(result, broken.graph, guilty)) == (4, set(), [])
    assert result["target"]["arithmetic"]["accumulator"] == "f16"
