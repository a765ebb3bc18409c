"""Every reader but NumPy's, on good files and on bad ones."""

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
import vendor_files as vendor
from onnx import helper, numpy_helper
from polygraphy.json import save_json
from support import ROOT, error, report, root
from vendor_files import TIME, ascend_file, save_files, save_polygraphy

VALUES = np.arange(24).reshape(2, 3, 4)
F8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz]
TYPES = ["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?", ml_dtypes.bfloat16]


def check_equal(tmp_path, expected, path, *options):
    """The dump must hold exactly these values. Returns the report."""
    np.savez(tmp_path / "expected.npz", **{name: np.asarray(x).astype("f8") for name, x in expected.items()})
    result = report("compare", tmp_path / "expected.npz", path, *options)
    assert [row.get("metrics", {}).get("unequal_count") for row in result["tensors"]] == [0] * len(expected), result
    assert result["verdict"] == "pass"
    return result


def listed(path):
    return [(row["name"], row.get("dtype"), row.get("shape")) for row in report("inspect", path)["tensors"]]


def of_each(types):
    return {f"as_{np.dtype(t).name}": (VALUES * (1 if np.dtype(t).kind == "u" else -1)).astype(t) for t in types}


def test_safetensors(tmp_path):
    tensors = {**of_each(TYPES + F8[:2]), 'é"\\': VALUES, "scalar": np.array(2.5), "none": np.ones((0, 2))}
    safetensors.numpy.save_file(tensors, tmp_path / "dump.safetensors", metadata={"by": "a {test}"})
    check_equal(tmp_path, tensors, tmp_path / "dump.safetensors")
    check_equal(tmp_path, tensors, (tmp_path / "dump.safetensors").rename(tmp_path / "renamed.bin"))


def test_shards_make_one_dump(tmp_path):
    (tmp_path / "shards").mkdir()
    for number, name in enumerate("ab"):
        safetensors.numpy.save_file(
            {name: VALUES + number}, tmp_path / f"shards/model-0000{number}-of-00002.safetensors"
        )
    check_equal(tmp_path, {"a": VALUES, "b": VALUES + 1}, tmp_path / "shards")


@pytest.mark.parametrize("raw", [True, False])
def test_tensor_protos_go_by_the_names_inside_them(tmp_path, raw):
    tensors = {f"/{name}": x for name, x in of_each(TYPES + F8).items()}
    tensors["/nibbles"] = (np.arange(7) - 3).astype(ml_dtypes.int4)
    tensors |= {"/nothing": np.ones((0, 2), "f4"), "/scalar": np.array(2.5, "f4")}
    (tmp_path / "ort").mkdir()
    for name, x in tensors.items():
        typed = helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape, x.flatten())
        proto = numpy_helper.from_array(x, name) if raw else typed
        onnx.save_tensor(proto, tmp_path / f"ort/x{name[::-1].rstrip('/')}.tensorproto")
    check_equal(tmp_path, tensors, tmp_path / "ort")


@pytest.mark.parametrize("kind", F8)
def test_f8_in_npy_is_told_by_its_values_or_by_an_option(tmp_path, rng, kind):
    x = rng.normal(size=(8, 9)).astype(kind)
    check_equal(tmp_path, {"x": x}, save_files(tmp_path / "f8", {"x": x}))
    both = ["compare", tmp_path / "f8", tmp_path / "f8"]
    if kind is not ml_dtypes.float8_e5m2:
        assert "--dtype" in error(*both)
    result = report(*both, "--dtype", kind.__name__.replace("float8_", "f8"))
    assert result["tensors"][0]["metrics"]["target"]["max"] == float(x.max())


def test_polygraphys_own_samples(tmp_path):
    samples = ROOT / "tests/data/polygraphy"
    expected = {"y": np.arange(6).reshape(2, 3), "h": [1, np.inf, np.nan]}
    check_equal(tmp_path, expected, samples / "outputs.json")
    assert listed(samples / "inputs.json") == [("x", "f32", "1x2")]


def test_polygraphy_of_every_length_and_order(tmp_path, rng):
    tensors = {f"n{size}": rng.integers(0, 256, size, "u1") for size in (0, 1, 2, 3, 200, 100_001, 100_002)}
    tensors |= {"fortran": np.asfortranarray(VALUES), "long": rng.normal(size=300_000), **of_each(TYPES)}
    check_equal(tmp_path, tensors, save_polygraphy(tmp_path / "run.json", {"trt": [tensors]}))


def test_any_of_polygraphys_outputs_decides(tmp_path, rng):
    good = {"head0": rng.normal(size=9), "head1": rng.normal(size=9)}
    runners = {"trt-runner-N0-01/31/24-10:00:00": [{**good, "head0": -good["head0"]}], "onnxrt-runner-N0": [good]}
    result = report("compare", save_polygraphy(tmp_path / "both.json", runners))
    assert (result["verdict"], root(result)["tensor"]) == ("fail", "head0")
    assert result["reference"]["label"].endswith("#onnxrt-runner-N0")
    assert report("compare", f"{tmp_path}/both.json#onnxrt", save_files(tmp_path / "a", good))["verdict"] == "pass"
    assert "both.json#" in error("compare", tmp_path / "a", tmp_path / "both.json")


def test_polygraphys_iterations_are_samples(tmp_path, tiny_model, rng):
    steps = [{"y": rng.normal(size=9)} for _ in range(3)]
    reference = save_polygraphy(tmp_path / "a.json", {"ort": steps})
    target = save_polygraphy(tmp_path / "b.json", {"trt": [*steps[:2], steps[0]]})
    assert root(report("compare", reference, target))["tensor"] == "iteration_2/y"
    save_json([{"x": np.full((2, 3), value, "f4")} for value in range(3)], str(tmp_path / "inputs.json"))
    result = report("run", tiny_model, "--target", "emulate:f16", "--input", tmp_path / "inputs.json")
    assert result["samples"]["count"] == 3


def test_trtexecs_json(tmp_path, rng):
    tensors = {"a": rng.normal(size=(2, 9)).astype("f2"), "b": np.array([np.nan, -np.inf, 1.5]), "ids": VALUES}
    (tmp_path / "out.json").write_text(vendor.trtexec_json(tensors).replace("nan", "-nan"))
    check_equal(tmp_path, tensors, tmp_path / "out.json")
    assert listed(tmp_path / "out.json") == [("a", "f32", "2x9"), ("b", "f32", "3"), ("ids", "i64", "2x3x4")]


def test_raw_files_described_by_their_names(tmp_path):
    files = {"a.1.output.2.3.4.fp16": "f2", "ids.input.2.3.4.int64": "i8", "b_2x3x4_float32": "f4", "conv_3x3": "f4"}
    save_files(tmp_path, {name: VALUES.astype(code) for name, code in files.items()}, ".raw")
    assert listed(tmp_path) == [
        ("a.1", "f16", "2x3x4"),
        ("b", "f32", "2x3x4"),
        ("conv_3x3", "?", "96 bytes"),
        ("ids", "i64", "2x3x4"),
    ]


@pytest.mark.parametrize("kind", ["f4", "f2", "f8", ml_dtypes.bfloat16, F8[0]])
def test_raw_files_get_their_type_and_shape_from_the_other_side(tmp_path, rng, kind):
    x = rng.normal(size=(2, 5, 7)).astype(kind)
    result = check_equal(tmp_path, {"x": x}, save_files(tmp_path / "raw", {"x": x}, ".bin"))
    assert "read as" in " ".join(result["notes"])
    assert report("compare", tmp_path / "raw", tmp_path / "expected.npz")["tensors"][0]["shape"] == [2, 5, 7]


def test_raw_on_both_sides_needs_a_type(tmp_path, rng):
    x = rng.normal(size=50).astype("f4")
    plain = [save_files(tmp_path / side, {"x": x * factor}, ".raw") for side, factor in (("a", 1), ("b", 2))]
    assert "--dtype" in error("compare", *plain)
    assert report("compare", *plain, "--dtype", "f32")["tensors"][0]["metrics"]["relative_l2"] == 1
    qnn = [save_files(tmp_path / side, {"Result_0/x": x * factor}, ".raw") for side, factor in (("c", 1), ("d", 2))]
    result = report("compare", *qnn)
    assert (result["tensors"][0]["metrics"]["relative_l2"], "taken to be f32" in result["notes"][0]) == (1, True)


@pytest.mark.parametrize("kept", [49, 25, 100])
def test_a_raw_file_of_another_size_is_never_judged(tmp_path, rng, kept):
    x = rng.normal(size=100).astype("f4")
    dumps = save_files(tmp_path / "a", {"x": x[:50]}), save_files(tmp_path / "b", {"x": x[:kept]}, ".raw")
    assert f"x.raw has {4 * kept} bytes" in error("compare", *dumps)


def test_bf16_saved_as_uint16(tmp_path, rng):
    x = rng.normal(size=40).astype(ml_dtypes.bfloat16)
    bits = save_files(tmp_path / "bits", {"x": x.view("u2")})
    assert "read as bf16" in check_equal(tmp_path, {"x": x}, bits)["notes"][0]
    assert report("compare", bits, bits, "--dtype", "bf16")["target"]["precision"] == "bf16"


def test_ascends_device_against_its_reference(tmp_path, rng):
    image, matrix = rng.normal(size=(2, 20, 3, 5)).astype("f2"), rng.normal(size=(3, 20, 33)).astype("f2")
    files = {
        "Conv2D.z_conv": ascend_file(
            "z/conv", [(vendor.nc1hwc0(image), vendor.NC1HWC0, image.shape)], [(matrix, vendor.ND, matrix.shape)]
        ),
        "Pool.pool": ascend_file("pool", [(vendor.nhwc(image), vendor.NHWC, image.shape)]),
        "MatMul.fused": ascend_file("fused", [(vendor.fractal_nz(matrix), vendor.FRACTAL_NZ, matrix.shape)], [], "fc"),
        "Split.a": ascend_file("a", [(matrix, vendor.ND, ()), (vendor.nc1hwc0(-image), vendor.NC1HWC0, ())]),
    }
    device = tmp_path / "npu/20240131100000/0/net/1/0"
    device.mkdir(parents=True)
    for task, (name, content) in enumerate(files.items()):
        (device / f"{name}.{task + 9}.3.{TIME + task}").write_bytes(content)
    expected = {"a.0": matrix, "a.1": image, "fc.0": matrix, "pool.0": image, "z_conv.0": image}
    save_files(tmp_path / "cpu", {f"{name}.{TIME - 99 + i}": x for i, (name, x) in enumerate(expected.items())})
    result = report("compare", tmp_path / "cpu", tmp_path / "npu")
    rows = [(row["name"], row["metrics"]["unequal_count"]) for row in result["tensors"]]
    assert rows == [("z_conv", 0), ("pool", 0), ("fc", 0), ("a_output_0", 0), ("a_output_1", image.size)]
    assert (root(result)["tensor"], "FRACTAL_NZ" in " ".join(result["notes"])) == ("a_output_1", True)
    first = next(device.glob("Conv2D*"))
    assert listed(first) == [("z/conv_input_0", "f16", "3x20x33"), ("z/conv", "f16", "2x20x3x5")]


def test_ascends_converted_files(tmp_path):
    names = {f"Relu.b.7.{TIME}.output.0": VALUES, f"Relu.b.7.{TIME}.input.0": -VALUES}
    names[f"Add.a.8.2.{TIME + 5}.output.0"] = VALUES + 1
    check_equal(tmp_path, {"b": VALUES, "a": VALUES + 1}, save_files(tmp_path / "npu", names))


TABLE = [[1.5, -2.25, 1000], [0, np.nan, 0.125]]
TABLES = {
    "spaces": b"# made by savetxt\n1.5 -2.25 1e3\n 0   nan 0.125\n",
    "excel": b'\xef\xbb\xbfRun 5\r\n\r\na,b,c,\r\n"1.5",-2.25,+1000,\r\n0,NaN,.125,\r\n,,,\r\n',
    "german": b"1,5;-2,25;1000\n0;nan;0,125",
    "utf-16": "1.5\t-2.25\t1000\r\n0\t-nan(ind)\t0.125\r\n".encode("utf-16"),
    "pandas": b",0,1,2\n0,1.5,-2.25,1000.0\n1,0.0,nan,0.125\n",
    "print": b"[[ 1.5  -2.25 1000. ]\n [ 0. nan 0.125]]\n",
    "matlab": b"[1.5, -2.25, 1000;\n 0, NaN, 0.125]",
    "pandas-twice": b"Unnamed: 0,0,1,2\n0,1.5,-2.25,1000.0\n1,0.0,nan,0.125\n",
    "wrapped": b"1.5 -2.25 1000 0\rnan 0.125\r",
}


@pytest.mark.parametrize("case", TABLES)
def test_tables_as_people_save_them(tmp_path, case):
    (tmp_path / "x.csv").write_bytes(TABLES[case])
    check_equal(tmp_path, {"x": TABLE}, tmp_path / "x.csv")


@pytest.mark.parametrize(
    "write",
    [
        lambda x: "index,value\n" + "".join(f"{i},{v}\n" for i, v in enumerate(x)),
        lambda x: "".join(f"{i + 1} {v}\n" for i, v in enumerate(x)),
        lambda x: "0,1,2,3,4,5\n" + ",".join(map(str, x)),
        lambda x: "6\n" + "\n".join(map(str, x)),
        lambda x: "\n".join(map(str, x)).replace(".", ","),
        lambda x: " ".join(map(str, x)).replace(".", ","),
    ],
    ids=["numbered", "from-one", "pandas-no-index", "count", "comma-column", "comma-row"],
)
def test_only_a_tables_values_are_read_as_values(tmp_path, write):
    values = [0.5, 1.0625, -2.25, 3.5, 0.0, 7.75]
    (tmp_path / "x.csv").write_text(write(values))
    check_equal(tmp_path, {"x": values}, tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("size", "printed", "cause"), [(1e-8, 1, "unmeasured"), (2e-6, 1, "unmeasured"), (1, 0, "divergence")]
)
def test_lost_decimals_are_not_blamed_on_the_device(tmp_path, rng, size, printed, cause):
    x = (rng.normal(size=100) * size).astype("f4")
    np.save(tmp_path / "x.npy", x)
    np.savetxt(tmp_path / "x.txt", x * printed, "%f")
    finding = root(report("compare", tmp_path / "x.npy", tmp_path / "x.txt"))
    assert (finding["cause"], "too few decimals" in finding["summary"]) == (cause, cause == "unmeasured")


def test_text_keeps_every_digit(tmp_path, rng):
    tensors = {"single": rng.normal(size=(2, 3, 9)).astype("f4"), "double": rng.normal(size=9)}
    check_equal(tmp_path, tensors, save_files(tmp_path / "text", tensors, ".txt"))
    np.save(tmp_path / "ids.npy", [2**60, 1])
    (tmp_path / "ids.txt").write_text(f"{2**60 + 1}\n1\n")
    assert report("compare", tmp_path / "ids.npy", tmp_path / "ids.txt")["verdict"] == "fail"
