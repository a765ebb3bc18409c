"""What Ascend's device and tools write beyond the plain case, built after their source."""

import json
import struct

import ml_dtypes
import numpy as np
import pytest
import vendor_files as vendor
from compiled_cases import blamed, conv_net, first_wrong, gain
from support import error, report, root
from vendor_files import TIME, ascend_file, field, pad, save_files

NDC1HWC0, FRACTAL_Z, C04 = 32, 4, 12
# The nodes of each of the device's operators.
FUSED = [["/stem/Conv", "/stem/Relu"], ["/b.0/Conv", "/b.0/Tanh"], ["/b.1/Conv", "/b.1/Add", "/b.1/Relu"]]
FUSED += [["/pool/GlobalAveragePool"], ["/Flatten"], ["/fc/Gemm"]]


def safe(name):
    return name.replace("/", "_").replace(".", "_")


def plain(x):
    return x, vendor.ND, x.shape


def operators(net, faults=None, groups=None):
    """The name, first input and output of each."""
    tensors, nodes = net.run(faults), {node.name: node for node in net.nodes}
    for group in groups or [[name] for name in nodes]:
        yield "".join(group), tensors[nodes[group[0]].input[0]], tensors[nodes[group[-1]].output[0]]


def save_reference(folder, net):
    files = {}
    for i, (name, read, result) in enumerate(operators(net)):
        files |= {f"input_{safe(name)}.0.{TIME + 2 * i}": read, f"{safe(name)}.0.{TIME + 2 * i + 1}": result}
    return save_files(folder, files)


def save_device(folder, ops, style):
    folder.mkdir(parents=True)
    mapping = []
    for task, (name, read, result) in enumerate(ops):
        file = f"Op.{safe(name)}.{task}.9.{TIME + task}" + (".4.487.0.0" if "ffts" in style else "")
        files = {file: ascend_file(name, [plain(result)], [plain(read)])}
        if "converted" in style:
            files = {f"{file}.input.0.npy": read, f"{file}.output.0.npy": result}
        for file, content in files.items():
            if "long" in style and task % 2 == 1:
                number = f"{99 - len(mapping):032x}.npy" if "converted" in style else f"88123456789012345{99 - task}"
                mapping.append(f"{number},{file}\n")
                file = number
            (folder / file).write_bytes(content) if isinstance(content, bytes) else np.save(folder / file, content)
    if mapping and "unlisted" not in style:
        ((folder.parent if "above" in style else folder) / "mapping.csv").write_text("".join(mapping))
    return folder


STYLES = ["ffts", "long", "long unlisted", "converted", "converted ffts", "converted long", "converted long above"]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("groups", [None, FUSED], ids=["apart", "fused"])
def test_the_right_operator_is_named(tmp_path, style, groups):
    net = conv_net()
    reference, model = save_reference(tmp_path / "cpu", net), net.save(tmp_path / "model.onnx")
    good = save_device(tmp_path / "good/0", operators(net, {}, groups), style)
    for options in ([], ["--model", model]):
        result = report("compare", reference, good, *options)
        assert (root(result)["cause"], len(result["tensors"])) == ("consistent", 1 + len(groups or net.nodes))
    bad = save_device(tmp_path / "bad/0", operators(net, {"/b.0/Conv": gain}, groups), style)
    assert blamed(report("compare", reference, bad, "--model", model)) == [FUSED[1] if groups else ["/b.0/Conv"]]
    assert first_wrong(reference, bad) == ("_b_0_Tanh" if groups else "_b_0_Conv")


def test_another_input_shows_in_the_first_operand(tmp_path):
    net = conv_net()
    reference, model = save_reference(tmp_path / "cpu", net), net.save(tmp_path / "model.onnx")
    net.x = net.x[:, ::-1]
    device = save_device(tmp_path / "npu", operators(net, {}, FUSED), "")
    for options in ([], ["--model", model]):
        assert root(report("compare", reference, device, *options))["cause"] == "input-mismatch"


def test_a_dump_of_inputs_alone(tmp_path):
    net = conv_net()
    device = save_device(tmp_path / "npu", operators(net, {"/b.0/Conv": gain}), "converted")
    for output in device.glob("*.output.*"):
        output.unlink()
    result = report("compare", save_reference(tmp_path / "cpu", net), device, "--model", net.save(tmp_path / "m.onnx"))
    assert root(result)["nodes"] == ["/b.0/Conv"]


def test_a_fusion_with_two_ends_is_not_bound(tmp_path):
    net = conv_net()
    groups = [["/stem/Conv"], ["/b.1/Add", "/b.0/Conv"], ["/fc/Gemm"]]
    device = save_device(tmp_path / "npu", operators(net, {}, groups), "")
    result = report("compare", save_reference(tmp_path / "cpu", net), device, "--model", net.save(tmp_path / "m.onnx"))
    assert (result["verdict"], len(result["tensors"])) == ("pass", 3)


def test_a_damaged_list_of_names(tmp_path):
    device = save_device(tmp_path / "npu", operators(conv_net()), "converted long")
    (device / "mapping.csv").write_text((device / "mapping.csv").read_text()[:20])
    assert "mapping.csv" in error("inspect", device)


def ndc1hwc0(x, block=16):
    n, _, d, h, w = x.shape
    return pad(x, 1, block).reshape(n, -1, block, d, h, w).transpose(0, 3, 1, 4, 5, 2).copy()


def fractal_z(x):
    _, _, h, w = x.shape
    tiles = pad(pad(x, 0, 16), 1, 16).reshape(-1, 16, (x.shape[1] + 15) // 16, 16, h, w).transpose(2, 4, 5, 0, 1, 3)
    return tiles.reshape(-1, *tiles.shape[3:]).copy()


LAYOUTS = {
    "depth like C1": ((1, 20, 2, 3, 4), ndc1hwc0, NDC1HWC0),
    "volume of bytes": ((2, 40, 3, 2, 2), lambda x: ndc1hwc0(x, 32), NDC1HWC0),
    "NDHWC at first": ((1, 2, 3, 4, 20), lambda x: ndc1hwc0(np.moveaxis(x, -1, 1)), NDC1HWC0),
    "NDHWC": ((1, 5, 2, 3, 4), lambda x: np.moveaxis(x, 1, -1).copy(), 27),
    "C0 of 64": ((1, 70, 2, 3), lambda x: vendor.nc1hwc0(x, 64), vendor.NC1HWC0),
    "C04": ((1, 3, 5, 6), lambda x: vendor.nc1hwc0(x, 4), C04),
    "weights": ((20, 18, 3, 2), fractal_z, FRACTAL_Z),
    "HWCN weights": ((3, 2, 18, 20), lambda x: fractal_z(x.transpose(3, 2, 0, 1)), FRACTAL_Z),
    "vector": ((40,), lambda x: vendor.fractal_nz(x[None]), vendor.FRACTAL_NZ),
}


def unequal(tmp_path, x, path):
    np.save(tmp_path / "expected.npy", x.astype("f8"))
    return report("compare", tmp_path / "expected.npy", path)["tensors"][0]["metrics"]["unequal_count"]


@pytest.mark.parametrize("case", LAYOUTS)
def test_layouts_that_the_header_states(tmp_path, rng, case):
    shape, pack, number = LAYOUTS[case]
    x = rng.normal(size=shape).astype("f2")
    (path := tmp_path / f"Op.a.1.{TIME}").write_bytes(ascend_file("a", [(pack(x), number, shape)]))
    assert unequal(tmp_path, x, path) == 0


def test_a_converted_volume_is_told_by_its_values(tmp_path, rng):
    x = rng.normal(size=(1, 20, 2, 3, 4)).astype("f2")
    np.save(tmp_path / "packed.npy", ndc1hwc0(x))
    assert unequal(tmp_path, x, tmp_path / "packed.npy") == 0


def test_eight_bit_floats(tmp_path, rng):
    path = tmp_path / f"Op.a.1.{TIME}"
    for kind in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2):
        x = rng.normal(size=9).astype(kind)
        path.write_bytes(ascend_file("a", [plain(x)]))
        assert unequal(tmp_path, x, path) == 0
    hifloat8 = {0: 0, 1: 2**-22, 0x08: 1, 0x0F: 1.875, 0x10: 2, 0x19: 0.5625, 0x20: 4, 0x38: 2**-3, 0x41: 20}
    hifloat8 |= {0x6E: 2**15, 0x7E: 2**-15, 0x88: -1, 0xEF: -np.inf, 0x80: np.nan}
    content = ascend_file("a", [plain(np.array(list(hifloat8), "u1").view("i1"))])
    path.write_bytes(content.replace(field(1, 3) + field(2, vendor.ND), field(1, 33) + field(2, vendor.ND)))
    assert unequal(tmp_path, np.array(list(hifloat8.values())), path) == 0


def with_slicing(content, **slicing):
    end = 8 + struct.unpack("<Q", content[:8])[0]
    header = content[8:end] + field(7, field(1, b"ffts") + field(2, json.dumps(slicing).encode()))
    return struct.pack("<Q", len(header)) + header + content[end:]


@pytest.mark.parametrize("automatic", [True, False])
def test_slices_are_joined_or_refused(tmp_path, rng, automatic):
    x = rng.normal(size=(2, 20, 5, 3)).astype("f2")
    pieces = np.split(vendor.nc1hwc0(x), [3], axis=2)
    ranges = [[[{"lower": 1, "higher": 1 + n} for n in piece.shape]] for piece in pieces]
    slicing = {"slice_instance_num": 2, "threadMode": int(automatic), "outputCutList": [[1, 1, 2, 1, 1]]}
    (device := tmp_path / "npu").mkdir()
    for i, piece in enumerate(pieces):
        name = "partition0_sgt_graph_0/conv" + ("" if automatic else f"_lxslice{i}")
        content = ascend_file(name, [(piece.ravel() if automatic else piece.copy(), vendor.NC1HWC0, x.shape)])
        path = device / f"Conv2D.{safe(name)}.2.9.{TIME - i}.4.487.{i * automatic}.0"
        path.write_bytes(with_slicing(content, **slicing, output_tensor_slice=ranges))
    assert ([row["name"] for row in report("inspect", device)["tensors"]], unequal(tmp_path, x, device)) == (
        ["conv"],
        0,
    )
    path.unlink()
    assert "slice" in error("compare", tmp_path / "expected.npy", device)
    converted = {f"Op.conv.2.9.{TIME}.4.487.{i}.0.output.0": piece for i, piece in enumerate(pieces)}
    assert "slice" in error("compare", tmp_path / "expected.npy", save_files(tmp_path / "converted", converted))
