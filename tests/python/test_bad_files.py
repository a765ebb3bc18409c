"""Damaged files, limits, and memory."""

import json
import resource
import struct
import subprocess

import numpy as np
import onnx
import pytest
import safetensors.numpy
import vendor_files as vendor
from onnx import helper
from support import causes, dump, error, report
from vendor_files import TIME, ascend_file, save_files

VALUES = np.arange(24).reshape(2, 3, 4)


def safetensors_file(record, data=b""):
    header = json.dumps({"x": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4], **record}}).encode()
    return struct.pack("<Q", len(header)) + header + data


def proto(**fields):
    return onnx.TensorProto(**{"data_type": 1, "dims": [1], **fields}).SerializeToString()


ASCEND = f"Relu.x.1.{TIME}"
ONE = (np.ones(4, "f4"), vendor.ND, ())
BAD_FILES = {
    "long.safetensors": (b"\xff" * 64, "above the limit"),
    "cut.safetensors": (safetensors_file({}), "truncated"),
    "offsets.safetensors": (safetensors_file({"data_offsets": [-4, 0]}, bytes(4)), "offsets"),
    "overflow.safetensors": (safetensors_file({"shape": [2**40, 2**40]}), "no tensor can have"),
    "rank.safetensors": (safetensors_file({"shape": [1] * 65}), "more than 64 dimensions"),
    "complex.safetensors": (safetensors_file({"dtype": "C64"}), "C64"),
    "cut.pb": (proto(raw_data=bytes(4))[:-1], "truncated"),
    "vast.pb": (proto(dims=[2**50], data_type=7, int64_data=[1]), "does not fit"),
    "short.pb": (proto(dims=[2], raw_data=bytes(4)), "does not fit f32 2"),
    "rank.pb": (proto(dims=[1] * 65, raw_data=bytes(4)), "more than 64 dimensions"),
    "axes.pb": (proto(dims=[1] * 600_000), "damaged"),
    "strings.pb": (proto(data_type=8, string_data=[b"a"]), "real numbers"),
    "external.pb": (proto(data_location=1), "another file"),
    "deep.json": (b'{"a":' + b"[" * 1_000_000, "nested more than 16"),
    "cut.json": (b'{"lst": [["r", [{"outputs": {"x": {"values": {"array": "k05V', "truncated"),
    "torch.json": (b'[{"x": {"tensor": "UEsDBA=="}}]', "pickled"),
    "base64.json": (b'[{"x": {"array": "k05VTVBZ!QB2AHsn"}}]', "not base64"),
    "short.json": (b'[{"name": "x", "dimensions": "4000000000x9", "values": [1]}]', "1 value for"),
    "other.json": (b'{"verdict": "pass"}', "not as Polygraphy or trtexec"),
    f"long.{ASCEND}": (b"\xff" * 64, "above the limit"),
    f"cut.{ASCEND}": (ascend_file("x", [ONE])[:-1], "truncated"),
    "x.output.2.3.fp32.raw": (bytes(20), "not the size of f32 2x3"),
    "ragged.csv": (b"1,2\n3\n4,5\n", "line 2"),
    "word.csv": (b"1,2\n3,four\n", '"four" on line 2'),
    "error.csv": (b"1,2\n#DIV/0!,4\n5,6\n", '"#DIV/0!" on line 2'),
    "gap.csv": (b"1,2,3\n4,,6\n", "empty cell on line 2"),
    "thousands.csv": (b"1,234;2\n3;4\n", '"1,234" on line 1'),
    "elided.txt": (b"[1. 2. ... 9.]", "numpy.savetxt"),
    "photo.png": (b"\x89PNG\r\n\x1a\n" + b"x" * 30, "--input"),
    "unknown.xyz": (bytes(range(256)), "name it .raw"),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name):
    content, words = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    message = error("compare", name, name, "--threads", 2, cwd=tmp_path, preexec_fn=cap_memory)
    assert (name in message, words in message) == (True, True), message


def test_one_damaged_tensor_leaves_the_rest_compared(tmp_path):
    safetensors.numpy.save_file({"a": VALUES, "b": VALUES}, tmp_path / "whole.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "whole.safetensors").read_bytes()[:-1])
    result = report("compare", tmp_path / "whole.safetensors", tmp_path / "cut.safetensors")
    assert (set(causes(result)), ["metrics" in row for row in result["tensors"]]) == ({"unmeasured"}, [True, False])
    assert "b in" in result["error"]["message"]
    assert "truncated" in error("inspect", tmp_path / "cut.safetensors")


def test_folders_that_never_end(tmp_path):
    save_files(tmp_path / "loop", {"x": VALUES})
    (tmp_path / "loop/again").symlink_to(".")
    assert [row["name"] for row in report("inspect", tmp_path / "loop")["tensors"]] == ["x"]
    assert "nested more than 32" in error("inspect", save_files(tmp_path / "deep", {"d/" * 40 + "x": VALUES}))


def test_large_tensors_are_streamed(tmp_path):
    """Sparse files of 256 MiB, under a cap on memory that is smaller."""
    size = 1 << 28
    record = {"shape": [size // 4], "data_offsets": [0, size]}
    described = vendor.field(1, 1) + vendor.field(3, vendor.field(1, size // 4)) + vendor.field(6, size)
    headers = {
        "x.safetensors": safetensors_file(record),
        "x.pb": proto(dims=[size // 4]) + b"\x4a" + vendor.varint(size),
        "x.raw": b"",
        ASCEND: struct.pack("<Q", len(described) + 2) + vendor.field(3, described),
    }
    for name, header in headers.items():
        with (tmp_path / name).open("wb") as file:
            file.write(header)
            file.truncate(len(header) + size)
    for pair in (("x.safetensors", "x.raw"), ("x.pb", ASCEND)):
        done = subprocess.run(["whydiff", "compare", *pair, "--threads", "2"], cwd=tmp_path, preexec_fn=cap_memory)
        assert done.returncode == 0


@pytest.mark.parametrize("with_model", [False, True])
@pytest.mark.parametrize("words", ["truncated", "one of 2 shards"])
def test_a_lost_shard_is_no_pass(tmp_path, tiny_model, with_model, words):
    tensors = dump(tiny_model, tmp_path / "cpu", "ort")
    (tmp_path / "npu").mkdir()
    first, second = (tmp_path / f"npu/dump-0000{number}-of-00002.safetensors" for number in (1, 2))
    safetensors.numpy.save_file({"before": tensors.pop("before")}, first)
    safetensors.numpy.save_file(tensors, second)
    if words == "truncated":
        first.write_bytes(first.read_bytes()[:20])
    else:
        first.unlink()
    result = report("compare", tmp_path / "cpu", tmp_path / "npu", *(["--model", tiny_model] if with_model else []))
    assert (causes(result), len(result["tensors"]), words in result["error"]["message"]) == (["unmeasured"], 3, True)


def test_a_nul_does_not_shorten_the_path_of_external_weights(tmp_path):
    weight = onnx.TensorProto(name="w", data_type=1, dims=[1], data_location=1)
    weight.external_data.add(key="location", value="weights\0.bin")
    (tmp_path / "weights").write_bytes(bytes(4))
    graph = helper.make_graph([], "g", [], [helper.make_tensor_value_info("w", 1, [1])], [weight])
    (tmp_path / "m.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    assert "has a NUL" in error("run", tmp_path / "m.onnx", "--target", "emulate:f16")
