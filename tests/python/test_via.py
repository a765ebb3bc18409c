"""A runtime on another machine: the SPEC keys `via` and `workers`."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
import sshd
import whydiff
from graph_builder import GraphBuilder
from support import PYTHON_ENV, ROOT, call, causes, dump, error, report, root

WORKERS = ROOT / "build/dev/libexec/whydiff"
ORT = f"ort,lib={Path(onnxruntime.__file__).parent}"
OPENVINO = f"openvino,precision=f32,lib={Path(openvino.__file__).parent}"
BUG = ROOT / "tests/data/runtime-bugs/pad-maxpool"


@pytest.fixture
def board(tmp_path):
    (tmp_path / "board").mkdir()
    with sshd.board(tmp_path / "board") as command:
        yield command


def middleman(folder, harm="none", after=0):
    return f"{sys.executable} {ROOT}/tests/python/middleman.py {folder}/counts {harm} {after}"


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_fault_on_the_board_is_diagnosed_as_it_is_here(tmp_path, board):
    arguments = ["run", BUG / "model.onnx", "--input", BUG / "inputs.npz", "--target"]
    here = report(*arguments, ORT)
    there = report(*arguments, f"{ORT},via={board}", "--repro", tmp_path / "repro")
    assert root(here)["cause"] == "graph-rewrite"
    assert there["tensors"] == here["tensors"]
    assert [root(there)[key] for key in ("cause", "nodes", "passes")] == [
        root(here)[key] for key in ("cause", "nodes", "passes")
    ]
    assert len((tmp_path / "board/logins").read_text().splitlines()) == 1
    assert not any((tmp_path / "board/tmp").iterdir())
    assert "ssh" not in (tmp_path / "repro/report.md").read_text()
    done = subprocess.run([sys.executable, tmp_path / "repro/reproduce.py"], capture_output=True, text=True)
    assert (done.returncode, "FAIL: " in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "spec", [ORT, OPENVINO, f"python:{ROOT}/tests/python/onnxruntime_runner.py,python={sys.executable}"]
)
def test_dump_and_soak_need_only_a_copy_of_the_workers(tmp_path, board, tiny_model, spec):
    shutil.copytree(WORKERS, tmp_path / "board/home/tools")
    remote = f"{spec},via={board},workers=tools"
    there, here = dump(tiny_model, tmp_path / "there", remote), dump(tiny_model, tmp_path / "here", spec)
    assert list(there) == list(here)
    assert all(np.array_equal(there[name], here[name]) for name in here)
    assert report("soak", tiny_model, "--target", remote, "--iterations", 50)["verdict"] == "pass"


def test_a_pool_that_fails_on_the_board_leaves_its_record(tiny_model, faulty):
    spec, env = faulty("skip")
    arguments = ["soak", tiny_model, "--sync", "--requests", 1, "--policy", "reuse", "--target"]
    here, there = report(*arguments, spec, env=env), report(*arguments, f"{spec},via=env", env=env)
    assert (there["verdict"], causes(there), root(there)["evidence"]) == ("fail", causes(here), root(here)["evidence"])


def heavy_model(folder, form, rng):
    graph = GraphBuilder()
    x = graph.input("x", [2, 512])
    for _ in range(4):
        x = graph.node("Tanh", graph.node("MatMul", x, graph.weight(rng.normal(size=(512, 512)) / 20)))
    path = graph.save(folder / "m.onnx", x)
    if form == "external":
        (folder / "sub").mkdir()
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="sub/$(touch pwned) 'é'.bin")
    if form == "ir":
        openvino.save_model(openvino.Core().read_model(path), path := folder / "m.xml", compress_to_fp16=False)
    return path


@pytest.mark.parametrize("form", ["inline", "external", "ir"])
def test_weights_travel_once(tmp_path, board, rng, form):
    model = heavy_model(tmp_path, form, rng)
    spec = f"{OPENVINO if form == 'ir' else ORT},via={middleman(tmp_path)} {board}"
    assert report("run", model, "--reference", f"{spec},threads=1", "--target", spec)["verdict"] == "pass"
    (sent,) = map(int, (tmp_path / "counts").read_text().split())
    assert 1 < sent / (4 * 512 * 512 * 4) < 1.1
    assert not any((tmp_path / "board/home").iterdir())


def test_names_never_become_shell_syntax(tmp_path, board, tiny_model):
    model = tiny_model.rename(tmp_path / "$(touch a); `touch b`.onnx")
    assert report("run", model, "--target", f"{ORT},config.x.y=$(touch c),via={board}")["verdict"] == "pass"
    assert "letters, digits" in error("run", model, "--target", f"{ORT},via={board},workers=$(touch d)")
    assert "no program touch;" in error("run", model, "--target", "ort,via=touch; e", cwd=tmp_path / "board/home")
    assert not any((tmp_path / "board/home").iterdir())


def test_the_usual_folder_is_tried_after_this_machines(tmp_path, tiny_model):
    shutil.copytree(WORKERS, tmp_path / "home/whydiff-workers")
    script(tmp_path / "board", f'cd {tmp_path}/home; exec "./$1" "$2"')
    assert report("run", tiny_model, "--target", f"ort,via={tmp_path}/board")["verdict"] == "pass"
    shutil.rmtree(tmp_path / "home/whydiff-workers")
    assert "to ~/whydiff-workers there" in error("run", tiny_model, "--target", f"ort,via={tmp_path}/board")


def test_a_worker_that_will_not_do_says_what_to_copy_where(tmp_path, board, tiny_model):
    def complaint(via=board):
        return error("run", tiny_model, "--target", f"{ORT},via={via},workers=tools")

    missing = complaint()
    assert all(words in missing for words in ("not found", "Copy the folder libexec/whydiff", "to tools there"))
    script(tmp_path / "board/home/tools/onnxruntime-worker", r"printf '\001whydiff relay 0.0.9, protocol 3\002\n'; cat")
    assert all(words in complaint() for words in ("is of whydiff 0.0.9", "to tools there"))
    shutil.copy(WORKERS / "onnxruntime-worker", tmp_path / "board/home/tools")
    assert "add -T" in complaint(board.replace("ssh", "ssh -tt", 1))
    unreachable = complaint(board.replace("ssh", f"ssh -p {sshd.free_port()}", 1))
    assert "cannot reach the device" in unreachable
    assert "Connection refused" in unreachable
    assert "on the device, in" in error("run", tiny_model, "--target", f"ort,lib=/absent,via={board}")


@pytest.mark.parametrize(("fault", "cause"), [("crash", "crash"), ("hang", "hang"), ("exit", "silent-exit")])
def test_a_runtime_that_dies_there_is_a_finding(board, tiny_model, faulty, fault, cause):
    spec, env = faulty(fault)
    via = f"{board} env FAULT={fault} REAL_ONNXRUNTIME={env['REAL_ONNXRUNTIME']}"
    assert causes(report("run", tiny_model, "--target", f"{spec},via={via}", "--timeout", 2)) == [cause]


@pytest.mark.parametrize("after", [100, 1000, 3000, 8000, 20000])
def test_a_lost_link_is_no_finding_at_any_point(tmp_path, after):
    spec = f"ort,via={middleman(tmp_path, 'cut', after)}"
    message = error("run", BUG / "model.onnx", "--input", BUG / "inputs.npz", "--target", spec)
    assert "the link to the device was lost" in message
    assert "Connection reset by peer" in message


def test_a_silent_link_is_no_hang(tmp_path, tiny_model):
    spec = f"ort,via={middleman(tmp_path, 'stall', 600)}"
    assert "was silent for 10 s" in error("run", tiny_model, "--target", spec, "--timeout", 1)


def test_damaged_replies_never_crash_whydiff(tmp_path, tiny_model, rng):
    for after in rng.integers(60, 4000, 20):
        done = call(
            "run",
            tiny_model,
            "--target",
            f"ort,via={middleman(tmp_path, 'flip', after)}",
            "--json",
            "-",
            "--timeout",
            5,
        )
        assert done.returncode in (0, 1, 2), after
        assert "verdict" in json.loads(done.stdout)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_on_the_board_however_whydiff_ends(tmp_path, board, tiny_model, ending):
    (tmp_path / "runner.py").write_text(
        "import os, pathlib, time\n"
        "def load(path, options):\n"
        f"    pathlib.Path('{tmp_path}/id').write_text(str(os.getpid()))\n"
        "    time.sleep(600)\n"
    )
    spec = f"python:{tmp_path}/runner.py,python={sys.executable},via={board}"
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(["whydiff", "run", tiny_model, "--target", spec], preexec_fn=restore) as program:
        eventually(lambda: (tmp_path / "id").exists() and (tmp_path / "id").read_text())
        assert any((tmp_path / "board/tmp").iterdir())
        program.send_signal(ending)
    eventually(lambda: not Path("/proc", (tmp_path / "id").read_text()).exists())
    eventually(lambda: not any((tmp_path / "board/tmp").iterdir()))


def test_python_logs_in_once_for_each_call(tmp_path, board, tiny_model):
    assert all(whydiff.run(tiny_model, target=f"{ORT},via={board}") for _ in range(2))
    assert len((tmp_path / "board/logins").read_text().splitlines()) == 2
    with pytest.raises(whydiff.Error, match="link to the device was lost"):
        whydiff.run(tiny_model, target=f"ort,via={middleman(tmp_path, 'cut', 600)}")


def test_a_password_stays_out_of_the_report(tmp_path, tiny_model):
    script(tmp_path / "sshpass", 'shift 2; exec "$@"')
    done = call("run", tiny_model, "--target", f"ort,via={tmp_path}/sshpass -p hunter2 env", "--json", "-")
    assert (done.returncode, "hunter2" in done.stdout + done.stderr) == (0, False)
    for spec in ("ort:via=sshpass -p hunter2", "via=sshpass -p hunter2"):
        assert "hunter2" not in error("run", tiny_model, "--target", spec)
    script(tmp_path / "talker", "echo hunter2 >&2")
    assert "printed: ***" in error("run", tiny_model, "--target", f"ort,config.token=hunter2,via={tmp_path}/talker")


def test_a_lost_link_hides_the_secrets_of_both_sides(tmp_path, tiny_model):
    script(tmp_path / "talker", f'{middleman(tmp_path, "cut", 1500)} "$@"; echo first-key second-word >&2')
    reference, target = (f"ort,config.token={word},via={tmp_path}/talker" for word in ("first-key", "second-word"))
    assert "printed: *** ***" in error("run", tiny_model, "--reference", reference, "--target", target)


def test_a_forked_python_opens_a_link_of_its_own(tmp_path, tiny_model):
    (tmp_path / "runner.py").write_text(
        "import pathlib, time\ndef load(path, options):\n"
        "    pathlib.Path(__file__).with_name('started').touch(); time.sleep(600)\n"
    )
    code = f"""
import os, signal, threading, time, whydiff
slow = {{"target": "python:{tmp_path}/runner.py,via=env"}}
threading.Thread(target=whydiff.run, args=["{tiny_model}"], kwargs=slow, daemon=True).start()
while not os.path.exists("{tmp_path}/started"):
    time.sleep(0.01)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(whydiff.run("{tiny_model}", target="ort,via=env").verdict != "pass")
os._exit(os.wait()[1] != 0)
"""
    assert subprocess.run([sys.executable, "-c", code], env=PYTHON_ENV).returncode == 0
