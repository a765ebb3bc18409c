"""`whydiff.compare(..., executor=...)`, on the standard executors and on a Dask cluster."""

import json
import multiprocessing
import os
import signal
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import whydiff
from distributed import Client, LocalCluster
from support import dump, save_dump


def renderings(report):
    return report.to_json(), report.to_text(verbose=True), report.to_html()


def save_runs(folder, rng, runs, tensors=12):
    """In the last run, the sixth tensor and those after it are wrong. Others are NHWC, NaN or cut short."""
    for run in runs:
        cpu = {f"layer{i}": rng.normal(size=(1, 3, 4, 5)).astype("f4") for i in range(tensors)}
        npu = {name: values * 1.001 for name, values in cpu.items()}
        if run == runs[-1]:
            npu |= {name: -npu[name] for name in list(npu)[5:]}
            npu["layer7"][0, 0, 0, :2] = np.nan, np.inf
        npu["layer2"] = npu["layer2"].transpose(0, 2, 3, 1)
        for side, values in (("cpu", cpu), ("npu", npu)):
            (folder / side / run).parent.mkdir(exist_ok=True, parents=True)
            save_dump(folder / side / run, values, side)
    os.truncate(folder / "npu" / runs[-1] / "out_0003__layer3_npu.npy", 130)


class Counting(ThreadPoolExecutor):
    tasks = 0

    def submit(self, *args):
        self.tasks += 1
        return super().submit(*args)


@pytest.fixture(scope="module")
def elsewhere():
    """Processes whose working folder is not the caller's."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), os.chdir, ("/",)) as executor:
        yield executor


@pytest.mark.parametrize("runs", [[""], ["rank0", "rank1"], [f"step_{i}" for i in range(7)]], ids=len)
def test_the_report_is_that_of_a_local_run(tmp_path, monkeypatch, rng, elsewhere, runs):
    save_runs(tmp_path, rng, runs)
    monkeypatch.chdir(tmp_path)
    local = whydiff.compare("cpu", "npu")
    assert (local.verdict, local.findings[0].index, "npu/" in local.findings[-1].details[0]) == ("fail", 5, True)
    for shards in (1, 5, 100):
        assert renderings(whydiff.compare("cpu", "npu", executor=elsewhere, shards=shards)) == renderings(local)


def test_samples_are_replayed_by_the_workers(tmp_path, monkeypatch, tiny_model, elsewhere):
    monkeypatch.chdir(tmp_path)
    for side in ("cpu", "npu"):
        (tmp_path / side).mkdir()
    for sample in range(3):
        tensors = dump(tiny_model, tmp_path / f"cpu/sample_{sample}", "ort", "--seed", sample)
        wrong = {name: tensors[name] * 2 for name in ("middle", "y") if sample == 1}
        save_dump(tmp_path / f"npu/sample_{sample}", tensors | wrong)
    local = whydiff.compare("cpu", "npu", model="tiny.onnx")
    assert (local.findings[0].cause, local.findings[0].tensor) == ("wrong-operator", "sample_1/middle")
    assert renderings(whydiff.compare("cpu", "npu", model="tiny.onnx", executor=elsewhere)) == renderings(local)
    result = whydiff.compare("cpu", "npu", model="tiny.onnx", executor=elsewhere, repro="repro")
    assert json.loads(result.to_json())["reproducer"]["nodes"] == ["middle_Exp"]


@pytest.mark.parametrize("runs", [1, 4])
def test_the_caller_uses_the_workers_results(tmp_path, rng, runs):
    paths = [tmp_path / side / f"step_{run}/x{i}.npy" for side in "ab" for run in range(runs) for i in range(8)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.arange(9.0))

    class SpoilsAfterwards(Counting):
        def submit(self, *args):
            future = super().submit(*args)
            future.result()
            for path in paths[-8:] * (self.tasks == 4):
                np.save(path, -np.arange(9.0))
            return future

    with SpoilsAfterwards() as executor:
        assert whydiff.compare(tmp_path / "a", tmp_path / "b", executor=executor, shards=4).verdict == "pass"
    assert (executor.tasks, whydiff.compare(tmp_path / "a", tmp_path / "b").verdict) == (4, "fail")


def test_an_error_is_that_of_a_local_run(tmp_path, monkeypatch, elsewhere):
    monkeypatch.chdir(tmp_path)
    for side in "ab":
        (tmp_path / side).mkdir()
        (tmp_path / side / "x.npy").write_bytes(b"\x93NUMPY")
    messages = set()
    for executor in (None, elsewhere):
        with pytest.raises(whydiff.Error) as raised:
            whydiff.compare("a", "b", executor=executor)
        messages.add(str(raised.value))
    assert len(messages) == 1


def test_workers_that_see_other_files_are_an_error(tmp_path, rng):
    save_runs(tmp_path, rng, [""])

    class AddsAFile(Counting):
        def submit(self, *args):
            future = super().submit(*args)
            future.result()
            np.save(tmp_path / "npu/out_0099__late_npu.npy", np.ones(2))
            return future

    with AddsAFile() as executor, pytest.raises(whydiff.Error, match="a worker found other tensors"):
        whydiff.compare(tmp_path / "cpu", tmp_path / "npu", executor=executor)


def test_a_failed_task_cancels_the_rest_and_a_bad_path_starts_none(tmp_path, rng):
    save_runs(tmp_path, rng, [""])
    futures = []

    class FailsFirst:
        def submit(self, *args):
            futures.append(Future())
            if len(futures) == 1:
                futures[0].set_exception(OSError("lost"))
            return futures[-1]

    with pytest.raises(whydiff.Error, match="absent"):
        whydiff.compare(tmp_path / "cpu", tmp_path / "absent", executor=FailsFirst())
    with pytest.raises(OSError, match="lost"):
        whydiff.compare(tmp_path / "cpu", tmp_path / "npu", executor=FailsFirst(), shards=3)
    assert [future.cancelled() for future in futures] == [False, True, True]


FINISHED = []


def dying_midway(marker, function, job, index):
    """The first worker to start a fourth task is killed."""
    if len(FINISHED) == 3 and not marker.exists():
        marker.write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    FINISHED.append(index)
    return function(job, index)


def test_dask_survives_a_killed_worker(tmp_path, rng):
    save_runs(tmp_path, rng, ["rank0", "rank1"], tensors=100)
    sides, marker = (tmp_path / "cpu", tmp_path / "npu"), tmp_path / "killed"
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        executor = client.get_executor()
        local = renderings(whydiff.compare(*sides))
        assert renderings(whydiff.compare(*sides, executor=executor)) == local
        assert renderings(whydiff.compare(*sides, executor=client)) == local

        class Sabotaged:
            def submit(self, *args):
                return executor.submit(dying_midway, marker, *args)

        workers = set(client.run(os.getpid).values())
        assert renderings(whydiff.compare(*sides, executor=Sabotaged())) == local
        assert int(marker.read_text()) in workers
