"""The example of whydiff/request_pool.hpp, built against OpenVINO. tests/request_pool tests the pool itself."""

import subprocess

from graph_builder import GraphBuilder
from support import ROOT

EXAMPLE = ROOT / "build/dev/tests/request_pool/example/openvino_pool"


def test_every_frame_gets_its_own_result(tmp_path):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("Neg", graph.input("x", [1, 4])))
    done = subprocess.run([EXAMPLE, model, "250"], capture_output=True, text=True, check=True)
    assert [float(line) for line in done.stdout.split()] == [-4 * frame for frame in range(250)]


def test_an_error_in_a_job_reaches_main(tmp_path):
    graph = GraphBuilder()
    model = graph.save(tmp_path / "m.onnx", graph.node("ArgMax", graph.input("x", [1, 4]), axis=1))
    done = subprocess.run([EXAMPLE, model, "250"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr.startswith("openvino_pool: ")) == (1, "", True)
