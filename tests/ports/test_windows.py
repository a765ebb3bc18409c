"""The Windows wheel, installed in a Windows Python under Wine, with the runtimes' Windows wheels."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import onnx
import openvino
import pytest
from graph_builder import GraphBuilder
from port_suite import BUG, PORTS, ROOT, USE_PACKAGE, built, check, cpp_tests, run_command_tests, script
from support import call, causes, error, load_dump, report, root

PORT = PORTS / "windows"
VENDORS = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors"
INPUTS = ["--input", BUG / "inputs.npz"]
WINE = {
    "WINEPREFIX": str(PORT / "wine"),
    "WINEDEBUG": "-all",
    "LC_ALL": "C.UTF-8",
    # Microsoft's own C++ library, as on a machine with the Redistributable.
    "WINEPATH": f"Z:{PORT}/python",
}


def on_drive(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module", autouse=True)
def venv(tmp_path_factory):
    """An environment that is not activated. `whydiff` on PATH is its program."""
    folder = tmp_path_factory.mktemp("windows") / "venv é"
    with pytest.MonkeyPatch.context() as patch:
        for name, value in WINE.items():
            patch.setenv(name, value)
        patch.delenv("VIRTUAL_ENV")
        # Else Wine's own services would start with the first program, and hold its output open.
        subprocess.run(["wineserver", "--persistent"], check=False)
        subprocess.run(["wineboot"], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        check("wine", PORT / "python/python.exe", "-m", "venv", on_drive(folder))
        check(
            "wine",
            folder / "Scripts/python.exe",
            "-m",
            "pip",
            "install",
            "--no-index",
            on_drive(built("*-win_amd64.whl")),
        )
        shutil.copytree(PORT / "packages", folder / "Lib/site-packages", dirs_exist_ok=True)
        shim = script(folder.parent / "shim/whydiff", f"exec wine '{folder}/Scripts/whydiff.exe'")
        patch.setenv("PATH", f"{shim.parent}:{os.environ['PATH']}")
        yield folder
        subprocess.run(["wineserver", "--kill"], check=False)


@pytest.fixture
def tiny_model(tmp_path):
    graph = GraphBuilder()
    return graph.save(tmp_path / "tiny.onnx", graph.node("Exp", graph.node("Relu", graph.input("x", [2, 3])), out="y"))


def runner(folder, body):
    (folder / "runner.py").write_text(f"import ctypes, os, pathlib, time\ndef load(path, options):\n    {body}\n")
    return f"python:{on_drive(folder / 'runner.py')}"


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_named(part):
    found = []
    for line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [line] if part.encode() in line.read_bytes() else []
    return found


@pytest.mark.smoke
def test_a_fault_of_onnx_runtime_is_found_and_reproduced(tmp_path):
    done = call("run", on_drive(BUG / "model.onnx"), *INPUTS, "--repro", on_drive(tmp_path / "repro"))
    for words in ("graph-rewrite", "Pad_Fusion", "onnxruntime.dll", "reproduce.py was run too, and fails"):
        assert words in done.stdout, done.stdout


@pytest.mark.smoke
def test_the_package_runs(venv):
    arguments = [on_drive(BUG / "model.onnx"), on_drive(BUG / "inputs.npz"), "ort"]
    assert check("wine", venv / "Scripts/python.exe", "-c", USE_PACKAGE, *arguments).strip() == "graph-rewrite"


@pytest.mark.smoke
@pytest.mark.parametrize("form", ["onnx", "xml"])
def test_unicode_and_long_paths(tmp_path, form):
    folder = tmp_path.joinpath("模型 ü 😀", *["a long name " * 4 + "x"] * 6)
    folder.mkdir(parents=True)
    graph = GraphBuilder()
    y = graph.node("Tanh", graph.node("MatMul", graph.input("x", [2, 64]), graph.weight(np.eye(64)), out="中"), out="y")
    onnx.save(graph.model(y), folder / "é.onnx")
    openvino.save_model(openvino.Core().read_model(folder / "é.onnx"), folder / "é.xml", compress_to_fp16=False)
    model, there = on_drive(folder / f"é.{form}"), on_drive(folder)
    spec = "ort" if form == "onnx" else "openvino,precision=f32"
    for name, side in (("cpu", "exact"), ("npu", spec)):
        assert call("dump", model, "--on", side, "-o", f"{there}\\{name}").returncode == 0
    assert "中" in load_dump(folder / "npu")
    for _ in range(2):
        done = call("compare", f"{there}\\cpu\\", f"{there}/npu", "--model", model, "--json", f"{there}\\报告.json")
        assert (done.returncode, done.stderr) == (0, "")
    assert json.loads((folder / "报告.json").read_text())["verdict"] == "pass"
    assert not list(folder.glob(".whydiff*"))


@pytest.mark.smoke
@pytest.mark.parametrize("start", ["\\\\server\\share", "//server/share", "\\\\?\\{}", "\\\\.\\{}"])
def test_shares_and_prefixed_paths(tmp_path, start):
    share = PORT / "wine/dosdevices/unc/server/share"
    share.parent.mkdir(parents=True, exist_ok=True)
    share.unlink(missing_ok=True)
    share.symlink_to(tmp_path)
    graph = GraphBuilder()
    model = graph.model(graph.node("MatMul", graph.input("x", [2, 64]), graph.weight(np.eye(64))))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w")
    there = start.format(on_drive(tmp_path)) + ("/" if "/" in start else "\\")
    assert call("dump", f"{there}m.onnx", "--on", "exact", "-o", f"{there}dump").returncode == 0
    assert load_dump(tmp_path / "dump")
    assert report("run", f"{there}m.onnx", "--target", "openvino,precision=f32")["verdict"] == "pass"
    assert "would" in error("run", tmp_path / "m.onnx", "--html", f"{there}w")


def test_a_spec_takes_drive_letters_and_backslashes(tiny_model, venv):
    library = on_drive(PORT / "packages/onnxruntime/capi/onnxruntime.dll")
    assert report("run", tiny_model, "--target", f"ort:cpu,lib={library}")["verdict"] == "pass"
    spec = f"python:{on_drive(ROOT / 'tests/python/onnxruntime_runner.py')},python={on_drive(venv)}"
    assert report("run", tiny_model, "--target", spec)["verdict"] == "pass"


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("body", "cause", "words"),
    [
        ("ctypes.windll.kernel32.CreateThread(0, 0, 1, 0, 0, 0); time.sleep(9)", "crash", "an access violation"),
        ("print('last wörds'); os.abort()", "crash", "last wörds"),
        ("os._exit(3)", "silent-exit", "status 3"),
        ("time.sleep(600)", "hang", "no answer for 3 s"),
    ],
)
def test_a_worker_that_ends_badly_is_a_finding(tmp_path, tiny_model, body, cause, words):
    result = report("run", tiny_model, "--target", runner(tmp_path, body), "--timeout", 3)
    assert (causes(result), words in json.dumps(root(result), ensure_ascii=False)) == ([cause], True)
    eventually(lambda: not processes_named("python_worker.py"))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_workers_die_with_the_program(tmp_path, tiny_model, ending):
    spec = runner(tmp_path, "pathlib.Path(__file__).with_name('started').touch(); time.sleep(600)")
    (tmp_path / "out").mkdir()
    command = ["whydiff", "dump", tiny_model, "--on", spec, "-o", tmp_path / "out/dump"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as program:
        eventually((tmp_path / "started").exists)
        program.send_signal(ending)
    eventually(lambda: not processes_named("python_worker.py"))
    assert not (tmp_path / "out/dump").exists()
    assert ending == signal.SIGKILL or not any((tmp_path / "out").iterdir())


def test_no_file_is_replaced_that_may_have_been_read(tmp_path, tiny_model):
    (tmp_path / "notes.txt").write_text("mine")
    assert "Remove it" in error("run", tiny_model, "--html", tmp_path / "notes.txt")
    assert "reads" in error("run", tiny_model, "--html", on_drive(tiny_model).upper())
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert call("run", tiny_model, "--html", "NUL").returncode == 0


def test_a_console_gets_colour(tiny_model):
    ours, theirs = pty.openpty()
    subprocess.run(["whydiff", "run", tiny_model], stdin=theirs, stdout=theirs, stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    # Wine hides the cursor around each write.
    assert re.search(r"32mPASS.*agrees", re.sub(r"\x1b\[\?25[lh]", "", shown.decode())), shown
    assert "\x1b" not in call("run", tiny_model).stdout


def test_soak_and_fix(tmp_path, tiny_model):
    for spec in ("ort", "openvino,precision=f32"):
        assert report("soak", tiny_model, "--target", spec, "--iterations", 200)["verdict"] == "pass"
    case = ROOT / "tests/data/runtime-bugs/fp16-layernorm-overflow"
    arguments = ["--input", case / "inputs.npz", "-o", on_drive(tmp_path / "fixed.onnx")]
    assert report("fix", case / "model.onnx", *arguments)["verdict"] == "pass"
    onnx.checker.check_model(tmp_path / "fixed.onnx")


def test_a_windows_machine_serves_as_the_device(venv):
    linux = {"env": {**os.environ, "PATH": f"{ROOT}/build/dev/bin:{os.environ['PATH']}"}}
    workers = shutil.copytree(venv / "libexec/whydiff", venv.parent / "workers")
    spec = f"ort,lib={on_drive(PORT / 'packages')},via=wine,workers=Z:{workers}"
    assert causes(report("run", BUG / "model.onnx", *INPUTS, "--target", spec, **linux)) == ["graph-rewrite"]


def test_windows_reaches_a_device(tmp_path, tiny_model, venv):
    shutil.copytree(venv / "libexec/whydiff", tmp_path / "workers")
    (tmp_path / "hop.py").write_text("import subprocess, sys\nsys.exit(subprocess.call(sys.argv[1:]))\n")
    via = f'"{on_drive(venv / "Scripts/python.exe")}" {on_drive(tmp_path / "hop.py")}'
    spec = f"ort,lib={on_drive(PORT / 'packages')},via={via},workers=Z:{tmp_path}/workers"
    assert report("run", tiny_model, "--target", spec)["verdict"] == "pass"


def dll(path, *arguments, source=ROOT / "tests/drivers/opencl.c"):
    headers = f"-I{PORT}/wheel/include/packages"
    check("x86_64-w64-mingw32-gcc", "-shared", "-w", "-fpermissive", headers, "-o", path, source, *arguments)
    return path


@contextmanager
def registered(*values):
    for library, number in values:
        check("wine", "reg", "add", VENDORS, "/f", "/t", "REG_DWORD", "/v", on_drive(library), "/d", number)
    try:
        # Khronos's loader, where a driver installs it. Wine's own only passes calls on to Linux's.
        shutil.copy(PORT / "opencl/Library/bin/OpenCL.dll", PORT / "wine/drive_c/windows/system32/opencl.dll")
        paths = f"{WINE['WINEPATH']};Z:{PORT}/opencl/Library/bin"
        yield {**os.environ, "WINEDLLOVERRIDES": "opencl=n", "WINEPATH": paths}
    finally:
        check("wine", "reg", "delete", VENDORS, "/f")


def test_doctor_reads_the_registry_and_explains_each_dll(tmp_path):
    (tmp_path / "part.c").write_text("int part(void) { return 0; }")
    part = dll(tmp_path / "part.dll", source=tmp_path / "part.c")
    needy = dll(
        tmp_path / "needy.dll",
        "-DWHEN=part()",
        '-DFAULT_AT="clFinish"',
        "-DFAULT=",
        "-DEXTRA=int f() { return part(); }",
        part,
    )
    part.unlink()
    good, foreign = dll(tmp_path / "good.dll"), tmp_path / "arm.dll"
    image = bytearray(good.read_bytes())
    machine = int.from_bytes(image[0x3C:0x40], "little") + 4
    image[machine : machine + 2] = (0xAA64).to_bytes(2, "little")
    foreign.write_bytes(image)
    off = dll(tmp_path / "off.dll", '-DNAME="Asleep"')
    with registered((good, 0), (needy, 0), (foreign, 0), (tmp_path / "gone.dll", 0), (off, 1)) as env:
        result = report("doctor", env=env)
    assert [device["driver"] for device in result["devices"] if device["status"] == "works"] == ["good.dll"]
    found = {each["evidence"]["driver"]: each for each in result["findings"] if "driver" in each["evidence"]}
    assert found["gone.dll"]["cause"] == "driver-missing"
    assert found["needy.dll"]["evidence"]["dependency"] == "part.dll"
    assert found["arm.dll"]["evidence"]["architecture"] == "64-bit ARM (aarch64)"
    assert found["off.dll"]["evidence"]["reason"] == "disabled"
    # OpenVINO asks a GPU for more than those drivers have.
    layers = {layer["name"]: layer["status"] for layer in report("doctor")["layers"]}
    assert (layers["ONNX Runtime"], layers["OpenVINO"]) == ("works", "works")


def test_kernel_runs_on_a_real_driver():
    with registered((PORT / "opencl/Library/bin/intelocl64.dll", 0)) as env:
        sides = ["--reference", "opencl:intel,contract=off", "--target", "opencl:intel,contract=on"]
        result = report("kernel", on_drive(ROOT / "examples/lorenz/lorenz.toml"), *sides, env=env)
    assert (result["verdict"], root(result)["cause"]) == ("pass", "chaotic")


@pytest.mark.parametrize("program", cpp_tests("windows"), ids=lambda path: path.stem)
def test_cpp(program):
    paths = {"PYTHONPATH": on_drive(PORT / "packages"), "WINEPATH": f"{WINE['WINEPATH']};Z:{PORT}/check/bin"}
    check("wine", program, "--gtest_brief=1", env={**os.environ, "RC_PARAMS": "seed=1", **paths})


def test_the_commands():
    files = ["verdicts", "runtime_bugs"]
    run_command_tests(Path(shutil.which("whydiff")), *(f"test_{name}.py" for name in files))
