"""What trtexec writes beyond the plain case, built after its source."""

import numpy as np
import pytest
import vendor_files as vendor
from compiled_cases import blamed, conv_net, first_wrong, gain
from support import error, report
from vendor_files import save_files


def with_final_shape(text, shape, declared):
    text = text.replace(f'"{shape}"\n  , "values" : [ ', f'"{declared}"\n  , "values" : [ FINAL')
    return text.replace("FINAL", f"Final shape is {shape} reported by the output allocator.\n")


def test_outputs_whose_size_depends_on_the_data(tmp_path):
    tensors = {"boxes": np.arange(12).reshape(3, 4) / 8, "none": np.ones((0, 4)), "keep": np.array([True, False])}
    tensors |= {"count": np.array(3), "wild": np.array([np.nan, -np.inf, 1e6])}
    text = vendor.trtexec_json({name: x.astype("f4") for name, x in tensors.items()})
    for shape in ("3x4", "0x4", ""):
        text = with_final_shape(text, shape, "-1x4" if shape else "")
    (path := tmp_path / "out.json").write_text(text.replace("nan", "-nan(ind)"))
    assert [row["shape"] for row in report("inspect", path)["tensors"]] == ["3x4", "0x4", "2", "scalar", "3"]
    np.savez(tmp_path / "good.npz", **tensors)
    np.savez(tmp_path / "bad.npz", **{**tensors, "boxes": -tensors["boxes"]})
    assert (first_wrong(tmp_path / "good.npz", path), first_wrong(tmp_path / "bad.npz", path)) == ("pass", "boxes")
    path.write_text(text[: text.index("allocator")])
    assert "out.json is truncated" in error("inspect", path)


@pytest.mark.parametrize("faults", [{}, {"/b.0/Conv": gain}])
def test_debug_tensors(tmp_path, faults):
    net = conv_net()
    reference = save_files(tmp_path / "cpu", {name.replace("/", "_"): x for name, x in net.run().items()})
    for i, (name, x) in enumerate(net.run(faults).items()):
        stem = f"{i:04d}_{name.replace('/', '_')}"
        save_files(tmp_path / "trt", {stem + "_to_float" * (i % 3 == 0): x})
        x.tofile(tmp_path / f"trt/{stem}.raw")
    assert first_wrong(reference, tmp_path / "trt") == ("_b.0_Conv_output_0" if faults else "pass")
    result = report("compare", reference, tmp_path / "trt", "--model", net.save(tmp_path / "model.onnx"))
    assert (blamed(result), len(result["tensors"])) == ([["/b.0/Conv"]] if faults else "pass", len(net.run()))


def test_debug_tensors_as_text(tmp_path):
    (tmp_path / "0000_x.str").write_text("[\n [ 1.500000e+00 -2.000000e+00]\n [ 2.500000e-01           nan]\n]\n\n")
    assert [(row["name"], row["shape"]) for row in report("inspect", tmp_path)["tensors"]] == [("0000_x", "2x2")]


def test_bindings_that_are_padded_or_have_an_open_extent(tmp_path, rng):
    x = rng.normal(size=(1, 5, 4, 6)).astype("f2")
    files = {"chw4.output.1.5.4.6.fp16": vendor.nc1hwc0(x, 4), "open.output.-1.5.4.6.fp16": x}
    files["hwc8.output.1.5.4.6.fp16"] = vendor.pad(vendor.nhwc(x), -1, 8)
    reference = save_files(tmp_path / "cpu", dict.fromkeys(["chw4", "open", "hwc8"], x))
    rows = report("compare", reference, save_files(tmp_path / "trt", files, ".raw"))["tensors"]
    assert [row["metrics"]["unequal_count"] for row in rows] == [0, 0, 0]


def test_a_vectorised_binding_with_no_padding_needs_the_map(tmp_path, rng):
    x = rng.normal(size=(1, 8, 3, 5)).astype("f2")
    sides = save_files(tmp_path / "cpu", {"y": x}), tmp_path / "trt"
    save_files(sides[1], {"y.output.1.8.3.5.fp16": vendor.nc1hwc0(x, 4)}, ".raw")
    (tmp_path / "map.toml").write_text('[[target]]\nshape = [120]\nlayout = "NC1HWC0"\n')
    assert first_wrong(*sides, "--map", tmp_path / "map.toml") == "pass"
