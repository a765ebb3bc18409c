"""The commands and the Python that the manual shows, on small files with the names that it uses."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import openvino
import pytest
from decoders.builds import prefix, with_vulkan
from decoders.gguf_models import write_tiny
from decoders.onnx_models import four_bit, tiny_llama, write_decoder, write_tokenizer
from graph_builder import GraphBuilder
from manual import GUIDES, PAGES, blocks
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from polygraphy.comparator import RunResults
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from support import PYTHON_ENV, ROOT, call, dump, python_with_pytorch, save_dump
from vendor_files import save_snapshot

# These build or install. test_install.py, test_request_pool.py and CI itself run their like.
BUILDING = (
    "./dev ",
    "REWRITE_WORDING=1 ./dev ",
    "sudo apt-get ",
    "pip install ",
    "cmake ",
    "scp ",
    "build/pool/",
    "export ONNX_TEST_DATA",
    "LIST_REFUSALS=",
)
STAND_INS = {":NPU": ":CPU", ":GPU": ":CPU", "--duration 600": "--duration 1", "ssh pi@board": "env"}
VENDOR = """
import onnxruntime
class compile:
    def __init__(self, path, device):
        self.session = onnxruntime.InferenceSession(path)
        self.output_names = [output.name for output in self.session.get_outputs()]
    def run(self, inputs):
        return self.session.run(None, inputs)
"""


def is_runner(code):
    return "def load(" in code


SYMPTOMS = re.findall(r"\| `(whydiff [^`]+)`", (ROOT / "README.md").read_text())
LINES = sorted({line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()} | {*SYMPTOMS})
SCRIPTS = {
    f"{page.stem}{'-torch' * with_torch}": "\n".join(codes)
    for page in PAGES
    for with_torch in (False, True)
    if (codes := [code for code in blocks(page, "python") if not is_runner(code) and ("torch" in code) == with_torch])
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    graph = GraphBuilder()
    flat = graph.node(
        "Flatten", graph.node("Relu", graph.input("x", [1, 3, 8, 8]), out="input_ids"), out="attention_mask"
    )
    dense = graph.node("MatMul", flat, graph.weight(rng.normal(size=(192, 16))), out="dense")
    model = graph.save(folder / "model.onnx", graph.node("Softmax", dense, out="y"))
    quantize_dynamic(model, folder / "model.int8.onnx")
    openvino.save_model(openvino.Core().read_model(model), folder / "model.xml", compress_to_fp16=False)
    guide = tmp_path_factory.mktemp("guide")
    subprocess.run([sys.executable, "-m", "examples.guides.nan"], cwd=guide, env={"PYTHONPATH": ROOT}, check=True)
    shutil.copy(guide / "layernorm.onnx", folder)
    fused = GraphBuilder()
    fused.save(folder / "fused.onnx", fused.node("FastGelu", fused.input("x", [4, 8]), domain="com.microsoft"))
    rows = rng.normal(size=(30, 4)).astype("f4")
    forest = RandomForestClassifier(3, random_state=0).fit(rows, np.arange(30) % 3)
    (folder / "forest.onnx").write_bytes(to_onnx(forest, rows[:1]).SerializeToString())
    np.save(folder / "rows.npy", rows)

    four_bit(write_decoder(folder / "decoder.onnx", *tiny_llama(), "optimum"), folder / "decoder-q4.onnx")
    write_tokenizer(folder)
    for name, weights in (("model", "F16"), ("model-q4", "Q4_K")):
        write_tiny(folder / f"{name}.gguf", "llama", prefix() / "lib", weights, layers=1)
    (folder / "llama.cpp/build").mkdir(parents=True)
    (folder / "llama.cpp/build/bin").symlink_to(prefix() / "lib")

    (folder / "samples").mkdir()
    for name in ("x", "inputs", "samples/first", "samples/second"):
        np.savez(folder / f"{name}.npz", x=rng.normal(size=(1, 3, 8, 8)).astype("f4"))
    call("run", model, "--target", "emulate:f16,accumulator=f16", "--json", folder / "board.json")
    call("fix", model, "--input", folder / "samples", "-o", folder / "model.f16.onnx")
    Image.fromarray(rng.integers(0, 256, (8, 8, 3), "u1")).save(folder / "cat.jpg")
    for name in ("cpu", "gpu"):
        np.save(folder / f"{name}.npy", np.sin(np.arange(300.0)).reshape(100, 3))

    tensors = dump(model, folder / "cpu", "ort")
    save_dump(folder / "npu", tensors | {"y": tensors["y"] * 2})
    save_snapshot(folder / "snapshot", golden=tensors, simulator=tensors)
    (folder / "dumps").mkdir()
    for device in ("left_cpu", "right_npu"):
        shutil.copytree(save_dump(folder / device, tensors, device), folder / "dumps", dirs_exist_ok=True)
    results = RunResults()
    for runner in ("onnxrt-runner", "trt-runner"):
        results.add([{"y": tensors["y"]}], runner_name=runner)
    results.save(str(folder / "outputs.json"))
    call("compare", "cpu", "npu", "--csv", "result.csv", cwd=folder)

    (folder / "clinfo.txt").write_bytes(subprocess.check_output(["clinfo"]))
    (folder / "vendor.py").write_text(VENDOR)
    (folder / "runner.py").write_text(next(filter(is_runner, blocks("docs/backends.md", "python"))))
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


@pytest.fixture
def workspace(files, tmp_path):
    return shutil.copytree(files, tmp_path / "work", symlinks=True)


def in_shell(line, folder, env=None):
    return subprocess.run(["bash", "-c", line], cwd=folder, env=env, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("line", [line for line in LINES if not line.startswith(BUILDING)])
def test_command(request, workspace, line):
    for shown, here in STAND_INS.items():
        line = line.replace(shown, here)
    if "/opt/openvino_2023.1" in line:
        line = line.replace("openvino,lib=/opt/openvino_2023.1", request.getfixturevalue("old_openvino"))
    spec, env = (
        request.getfixturevalue("webgpu")
        if "ort:webgpu" in line
        else ("", with_vulkan() if "Vulkan0" in line else None)
    )
    done = in_shell(line.replace("ort:webgpu", spec), workspace, env)
    # Pasted output is never a pass, since nothing was run.
    is_inconclusive = "doctor --from" in line or "doctor --explain" in line
    assert (done.returncode in (0, 1) or is_inconclusive, done.stderr, bool(done.stdout)) == (True, "", True), (
        done.stdout
    )
    assert not re.search("^(crash|runtime-error) ", done.stdout, re.MULTILINE), done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=os.path.basename)
def test_shown_output_is_real(workspace, page):
    for block in blocks(page, "console"):
        line, shown = block.removeprefix("$ ").split("\n", 1)
        output = in_shell(line, workspace).stdout
        if "REWRITE_WORDING" in os.environ:
            page.write_text(page.read_text().replace(f"```console\n{block}", f"```console\n$ {line}\n{output}"))
        else:
            assert output and output == shown


@pytest.mark.parametrize("name", SCRIPTS)
def test_python(workspace, name):
    calls = "".join(f"{test}()\n" for test in re.findall(r"^def (test_\w+)", SCRIPTS[name], re.MULTILINE))
    command = [python_with_pytorch() if name.endswith("-torch") else sys.executable, "-c", SCRIPTS[name] + calls]
    done = subprocess.run(command, cwd=workspace, env=PYTHON_ENV, capture_output=True, text=True)
    assert (done.returncode, bool(done.stdout)) == (0, True), done.stderr


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, *GUIDES, ROOT / "CHANGELOG.md", ROOT / "THIRD_PARTY.md"], ids=os.path.basename
)
def test_links_lead_somewhere_and_no_command_escapes_these_tests(page):
    assert not [block for block in blocks(page, "", "text") if re.search("^(\\$ )?whydiff ", block, re.MULTILINE)]
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
