"""The files of OpenVINO's debug builds, written after its source. The layers are those of its CPU plugin's graphs."""

import struct

import ml_dtypes
import numpy as np
import pytest
from compiled_cases import attention, blamed, conv_net, first_wrong, gain, garbage
from support import dump, error, report, root, save_inputs
from vendor_files import pad

# The type, the name, and the tensors that it reads and writes.
CONV_LAYERS = [
    ("Reorder", "images_abcd_acdb_/stem/Conv/WithoutBiases", "images", "images"),
    ("Convolution", "/stem/Conv/WithoutBiases", "images", "/stem/Relu_output_0"),
    ("Convolution", "/b.0/Conv/WithoutBiases", "/stem/Relu_output_0", "/b.0/Tanh_output_0"),
    ("Convolution", "/b.1/Conv/WithoutBiases", "/b.0/Tanh_output_0", "/b.1/Relu_output_0"),
    ("Reduce", "/pool/GlobalAveragePool", "/b.1/Relu_output_0", "/pool/GlobalAveragePool_output_0"),
    ("FullyConnected", "logits", "/Flatten_output_0", "logits"),
]
RESULTS = [layer[3] for layer in CONV_LAYERS[1:]]
TODAY = {"bfloat16": 2, "float16": 3, "float32": 4, "int8": 7, "int32": 9, "int64": 10, "uint8": 16}
EARLIER = {name: number + 1 for name, number in TODAY.items()}
INFERENCE_ENGINE = {"bfloat16": 12, "float16": 11, "float32": 10, "int8": 50, "int32": 70, "int64": 72, "uint8": 40}


def short_type(x):
    return x.dtype.name.replace("float", "f").replace("uint", "u").replace("int", "i")


def ieb(x, numbers=TODAY):
    extents = [*x.shape, *[0] * (7 - x.ndim)]
    head = struct.pack(
        "<4s4B7I4B4Q", b"IEB0", 0, 1, numbers[x.dtype.name], x.ndim, *extents, 255, 0, 0, 0, 72, x.nbytes, 0, 0
    )
    return head + x.tobytes()


def ieb_text(x):
    head = f"{short_type(x)} {x.ndim}D shape: {''.join(f'{n} ' for n in x.shape)}({x.size}) by address 0x0x55d0\n"
    return (head + "".join(f"{float(value):g}\n" for value in x.flat)).encode()


def save_cpu(folder, tensors, layers=CONV_LAYERS, write=ieb, iteration=""):
    folder.mkdir(exist_ok=True)
    for place, (kind, name, read, written) in enumerate(layers):
        start = f"#{4 * place + 1}_{kind}_{name.replace('/', '_')}{iteration}"
        for port, x in {"in0": tensors[read], "blb0": -tensors[read], "out0": tensors[written]}.items():
            (folder / f"{start}_{port}.ieb").write_bytes(write(x))
    return folder


def in_format(x, name):
    n, c, h, w = x.shape
    return {
        "bfyx": lambda: x,
        "byxf": lambda: x.transpose(0, 2, 3, 1),
        "yxfb": lambda: x.transpose(2, 3, 1, 0),
        "b_fs_yx_fsv16": lambda: pad(x, 1, 16).reshape(n, -1, 16, h, w).transpose(0, 1, 3, 4, 2),
        "fs_b_yx_fsv32": lambda: pad(x, 1, 32).reshape(n, -1, 32, h, w).transpose(1, 0, 3, 4, 2),
        "bs_fs_yx_bsv4_fsv2": lambda: (
            pad(pad(x, 0, 4), 1, 2).reshape(-1, 4, (c + 1) // 2, 2, h, w).transpose(0, 2, 4, 5, 1, 3)
        ),
    }[name]()


def gpu_file(folder, start, x, layout, style):
    x = x.reshape(*x.shape, *[1] * (4 - x.ndim))
    if style == "binary":
        path = folder / f"{start}__{short_type(x)}__{'_'.join(map(str, x.shape))}__{layout}.bin"
        path.write_bytes(in_format(x, layout).tobytes())
        return path
    head = "shape: [b:{0}, f:{1}, x:{3}, y:{2}, z:1, w:1, g:1]".format(*x.shape)
    head += f" (count: {x.size}, addr: 0xffff8000, original format: {layout}){' raw data' * (style == 'raw')}\n"
    values = in_format(x, layout) if style == "raw" else x
    (path := folder / f"{start}.txt").write_text(head + "".join(f"{float(value):.6f}\n" for value in values.flat))
    return path


def save_gpu(folder, tensors, style, iteration=0):
    folder.mkdir(exist_ok=True)
    ends = [("Parameter", "images", "images", "images"), ("Result", "logits/sink_port_0", "logits", "logits")]
    for kind, name, read, written in CONV_LAYERS + ends:
        start = f"program1_network1_{iteration}_{kind.lower()}_{name.replace('/', '_')}"
        for port, tensor in (("src0", read), ("dst0", written)):
            gpu_file(folder, f"{start}_{port}", tensors[tensor].astype("f2"), "b_fs_yx_fsv16", style)
    gpu_file(folder, "program2_network0_0_multiply_Multiply_7_dst0", tensors["logits"], "bfyx", style)
    return folder


def reference_of(net, tmp_path):
    model = net.save(tmp_path / "model.onnx")
    dump(model, tmp_path / "onnx", "exact", "--input", save_inputs(tmp_path / "x.npz", **{net.input: net.x}))
    return tmp_path / "onnx", model


def read_back(path, x, tmp_path):
    np.save(tmp_path / "expected.npy", x.astype("f8"))
    return report("compare", tmp_path / "expected.npy", path)["tensors"][0]["metrics"]["unequal_count"] == 0


@pytest.mark.parametrize("style", ["ieb", "binary", "text", "raw"])
@pytest.mark.parametrize("fault", [None, gain, garbage])
def test_a_fused_layer_holds_its_last_operators_result(tmp_path, style, fault):
    net = conv_net()
    reference, model = reference_of(net, tmp_path)
    tensors = net.run(fault and {"/b.0/Conv": fault})
    target = save_cpu(tmp_path / "ov", tensors) if style == "ieb" else save_gpu(tmp_path / "ov", tensors, style)
    result = report("compare", reference, target, "--model", model)
    assert blamed(result) == ([["/b.0/Conv", "/b.0/Tanh"]] if fault else "pass")
    assert first_wrong(reference, target).startswith("/b.0/" if fault else "pass")
    if not fault:
        for each in (result, report("compare", reference, target), report("compare", target, reference)):
            assert [row["name"] for row in each["tensors"] if row["name"] != "images"] == RESULTS


def test_the_input_is_what_the_first_layer_read(tmp_path):
    net = conv_net()
    sides = save_cpu(tmp_path / "a", net.run()), save_cpu(tmp_path / "b", net.run({"/stem/Conv": gain}))
    assert blamed(report("compare", *sides, "--model", net.save(tmp_path / "m.onnx"))) == [["/stem/Conv", "/stem/Relu"]]


def test_the_cpus_dump_is_a_reference_for_the_gpus(tmp_path):
    net = conv_net()
    cpu = save_cpu(tmp_path / "cpu", net.run(), write=ieb_text)
    assert first_wrong(cpu, save_gpu(tmp_path / "good", net.run(), "text")) == "pass"
    assert "b.1" in first_wrong(cpu, save_gpu(tmp_path / "bad", net.run({"/b.1/Conv": gain}), "text"))


def test_layers_bind_to_an_ir(tmp_path):
    import openvino

    net = conv_net()
    reference, model = reference_of(net, tmp_path)
    openvino.save_model(openvino.Core().read_model(model), ir := tmp_path / "model.xml", compress_to_fp16=False)
    assert blamed(report("compare", reference, save_cpu(tmp_path / "good", net.run()), "--model", ir)) == "pass"
    bad = save_cpu(tmp_path / "bad", net.run({"/b.0/Conv": gain}))
    assert ["/b.0/Conv" in nodes for nodes in blamed(report("compare", reference, bad, "--model", ir))] == [True]


@pytest.mark.parametrize("faulty", [None, "/k/Add", "/att/Softmax", "/v/Add"])
def test_a_folded_scale_is_no_fault_and_a_nameless_layer_goes_by_its_values(tmp_path, faulty):
    net = attention()
    reference, model = reference_of(net, tmp_path)
    tensors = net.run({faulty: gain})
    tensors["scaled"] = tensors["/k/Add_output_0"] / np.float32(8**0.5)
    layers = [
        ("FullyConnected", "Multiply_3788", "x", "/q/Add_output_0"),
        ("FullyConnected", "/k/Add", "x", "scaled"),
        ("FullyConnected", "/v/Add", "x", "/v/Add_output_0"),
        ("Subgraph", "/ctx/Transpose", "scaled", "/ctx/Transpose_output_0"),
        ("FullyConnected", "y", "/ctx/Reshape_output_0", "y"),
    ]
    result = report("compare", reference, save_cpu(tmp_path / "ov", tensors, layers), "--model", model)
    assert faulty in root(result)["nodes"] if faulty else blamed(result) == "pass"
    assert "/q/Add_output_0" in [row["name"] for row in result["tensors"]]
    assert ("_k_Add" in result["unpaired"]["target"]) == (faulty != "/k/Add")


def test_inferences_are_runs(tmp_path):
    net = conv_net()
    for number, faults in enumerate([{}, {"/fc/Gemm": gain}]):
        save_cpu(tmp_path / "cpu", net.run(), iteration=f"_iter{number}")
        save_gpu(tmp_path / "gpu", net.run(faults), "binary", number)
    assert first_wrong(tmp_path / "cpu", tmp_path / "gpu") == "iteration_1/logits"


@pytest.mark.parametrize("numbers", [TODAY, EARLIER, INFERENCE_ENGINE, None])
def test_each_release_numbers_its_types_in_its_own_way(tmp_path, numbers):
    values = np.arange(12).reshape(3, 4)
    for place, name in enumerate(TODAY):
        x = values.astype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
        (tmp_path / f"#{place}_Eltwise_{name}_out0.ieb").write_bytes(ieb(x, numbers) if numbers else ieb_text(x))
    rows = report("inspect", tmp_path)["tensors"]
    assert [row["dtype"] for row in rows] == ["bf16", "f16", "f32", "i8", "i32", "i64", "u8"]


def test_a_type_that_only_the_values_tell(tmp_path, rng):
    x = rng.normal(size=(3, 40))
    for values, numbers in ((x.astype("f2"), TODAY), (x.astype(ml_dtypes.bfloat16), EARLIER)):
        (tmp_path / "x.ieb").write_bytes(ieb(values, numbers))
        assert read_back(tmp_path / "x.ieb", values, tmp_path)


@pytest.mark.parametrize("layout", ["bfyx", "byxf", "yxfb", "b_fs_yx_fsv16", "fs_b_yx_fsv32", "bs_fs_yx_bsv4_fsv2"])
def test_the_gpus_formats(tmp_path, rng, layout):
    x = (rng.integers(-999, 999, (3, 19, 2, 5)) / 256).astype("f2")
    for style in ("binary", "raw", "text"):
        assert read_back(gpu_file(tmp_path, "program1_network1_0_relu_x_dst0", x, layout, style), x, tmp_path)


def test_a_buffer_with_unstated_padding_is_left_out(tmp_path):
    net = conv_net()
    reference, model = reference_of(net, tmp_path)
    padded = next(save_gpu(tmp_path / "gpu", net.run(), "binary").glob("*convolution__b.0*dst0*"))
    padded.write_bytes(bytes(64) + padded.read_bytes())
    result = report("compare", reference, tmp_path / "gpu", "--model", model)
    assert (result["verdict"], any(padded.name in note for note in result["notes"])) == ("pass", True)
    assert "padding" in error("inspect", padded)


X = np.ones((2, 3), "f4")
GPU_HEAD = b"shape: [b:1, f:2, x:1, y:1, z:1, w:1, g:1] (count: 2, original format: bfyx"
BAD = {
    "short.ieb": (ieb(X)[:30], "truncated"),
    "cut.ieb": (ieb(X)[:-1], "truncated"),
    "version.ieb": (ieb(X).replace(b"IEB0\0\1", b"IEB0\2\1"), "version"),
    "rank.ieb": (ieb(X)[:7] + b"\x09" + ieb(X)[8:], "damaged"),
    "huge.ieb": (ieb(X)[:7] + b"\x07" + b"\xff" * 28 + ieb(X)[36:], "damaged"),
    "type.ieb": (ieb(X, {"float32": 99}), "element type 99"),
    "lines.ieb": (ieb_text(X)[:-2], "5 of 6"),
    "word.ieb": (ieb_text(X) + b"oops\n", "line 8"),
    "other.ieb": (b"hello\n", "neither"),
    "network1_a_b_dst0.txt": (GPU_HEAD + b")\n1.0\n", "1 of 2"),
    "network1_a_c_dst0.txt": (GPU_HEAD + b", original shape: [b:2])\n1.0\n2.0\n", "batch"),
    "network1_a_d_dst0.txt": (b"1.0\n2.0\n", "shape"),
    "network1_a_e_dst0__f32__1_2_1_1__bfyx.bin": (bytes(7), "truncated"),
    "network1_a_f_dst0__f32__1_2_1_1__nv12.bin": (bytes(8), "nv12"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(BAD[name][0])
    message = error("inspect", tmp_path / name)
    assert (name in message, BAD[name][1] in message) == (True, True), message


def test_a_damaged_layer_prevents_a_pass(tmp_path):
    net = conv_net()
    reference, model = reference_of(net, tmp_path)
    damaged = next(save_cpu(tmp_path / "ov", net.run()).glob("*b.0*out0*"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    for options in ([], ["--model", model]):
        assert report("compare", reference, tmp_path / "ov", *options)["verdict"] == "inconclusive"


def test_lost_decimals_are_not_the_gpus_underflow(tmp_path, rng):
    x = (rng.normal(size=(1, 40)) * 1e-7).astype("f4")
    np.save(tmp_path / "x.npy", x)
    text = gpu_file(tmp_path, "program1_network1_0_relu_x_dst0", x, "bfyx", "text")
    assert root(report("compare", tmp_path / "x.npy", text))["cause"] == "unmeasured"


@pytest.mark.parametrize("faults", [{}, {"/b.0/Conv": gain}])
def test_a_dump_of_inputs_alone_is_not_taken_for_results(tmp_path, faults):
    net = conv_net()
    reference, model = reference_of(net, tmp_path)
    for output in save_cpu(tmp_path / "ov", net.run(faults)).glob("*_out0.ieb"):
        output.unlink()
    for options in ([], ["--model", model]):
        assert report("compare", reference, tmp_path / "ov", *options)["verdict"] == "inconclusive"
