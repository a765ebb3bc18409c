"""`--input` in every format and layout."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from graph_builder import GraphBuilder
from PIL import Image
from support import causes, dump, error, report
from vendor_files import nc1hwc0, nhwc, pad, save_files


@pytest.fixture
def model_for(tmp_path):
    def make(shape, dtype=np.float32):
        graph = GraphBuilder()
        return graph.save(tmp_path / "m.onnx", graph.node("Cast", graph.input("x", shape, dtype), to=1))

    return make


@pytest.fixture
def fed(tmp_path):
    """The value that a model gets for its input."""
    return lambda model, *options: dump(model, tmp_path / "dump", "exact", "--input", *options)["x"]


@pytest.mark.parametrize(
    ("pack", "extension", "options"),
    [
        (nhwc, ".npy", []),
        (lambda x: x[0], ".npy", []),
        (lambda x: nhwc(x)[0], ".pb", []),
        (lambda x: x, ".raw", []),
        (lambda x: x, ".csv", []),
        (nc1hwc0, ".npy", []),
        (nhwc, ".bin", ["--input-layout", "NHWC"]),
        (lambda x: x.astype("f2"), ".raw", ["--input-dtype", "f16", "--input-layout", "NCHW"]),
    ],
)
def test_files_get_the_models_shape_and_layout(tmp_path, model_for, fed, pack, extension, options):
    x = np.arange(3 * 5 * 7, dtype="f4").reshape(1, 3, 5, 7)
    save_files(tmp_path, {"given": pack(x)}, extension)
    assert np.array_equal(fed(model_for(["n", 3, 5, 7]), tmp_path / f"given{extension}", *options), x)


def test_dynamic_axes_of_a_flat_file_come_from_shape(tmp_path, model_for, fed):
    model = model_for([1, "h", "w"], np.int64)
    np.arange(6).tofile(tmp_path / "x.raw")
    assert "--shape" in error("run", model, "--input", tmp_path / "x.raw")
    assert fed(model, tmp_path / "x.raw", "--shape", "x=1x2x3").tolist() == [[[0, 1, 2], [3, 4, 5]]]


def test_a_wider_image_is_not_cropped(tmp_path, model_for):
    np.save(tmp_path / "x.npy", np.ones((1, 3, 6, 8), "f4"))
    assert "1x3x6x8" in error("run", model_for([1, 3, 6, 6]), "--input", tmp_path / "x.npy")


def test_dynamic_axes_are_not_cropped_as_padding(tmp_path, model_for, fed):
    x = np.arange(3 * 8 * 16, dtype="f4").reshape(1, 3, 8, 16)
    np.save(tmp_path / "x.npy", nhwc(x)[0])
    assert np.array_equal(fed(model_for(["n", 3, "h", "w"]), tmp_path / "x.npy"), x)


@pytest.mark.parametrize("shape", [(1, 4, 8, 8), (1, 8, 8, 16), (1, 1, 32, 32)])
def test_channels_with_values_are_not_padding(tmp_path, model_for, rng, shape):
    np.save(tmp_path / "x.npy", rng.normal(size=shape))
    assert "takes" in error("run", model_for(["n", 3, "h", "w"]), "--input", tmp_path / "x.npy")


def test_an_opaque_alpha_channel_is_padding(tmp_path, model_for, fed, rng):
    x = rng.normal(size=(1, 3, 5, 7)).astype("f4")
    np.save(tmp_path / "x.npy", pad(nhwc(x), -1, 4, 255))
    assert np.array_equal(fed(model_for([1, 3, 5, 7]), tmp_path / "x.npy"), x)


def test_samples_in_subfolders_keep_their_own_names(tmp_path, tiny_model):
    folder = save_files(tmp_path / "in", dict.fromkeys(["cat/a", "cat/b", "dog/a"], np.ones((2, 3), "f4")))
    result = report("run", tiny_model, "--target", "emulate:f16", "--input", folder)
    assert [sample["name"] for sample in result["samples"]["results"]] == ["cat/a", "cat/b", "dog"]


def test_safetensors_by_name(tmp_path, model_for, fed):
    safetensors.numpy.save_file({"x": np.float32([1, 2]), "labels": np.ones(3)}, tmp_path / "in.safetensors")
    assert fed(model_for([2]), tmp_path / "in.safetensors").tolist() == [1, 2]


def test_onnxs_test_data_is_bound_by_position(tmp_path):
    case = Path(os.environ["ONNX_TEST_DATA"], "node/test_sub")
    assert causes(report("run", case / "model.onnx", "--input", case)) == ["consistent"]
    x, y = np.random.default_rng(0).normal(size=(2, 3, 4, 5)).astype("f4")
    for side, z in (("a", x - y), ("b", y - x)):
        save_files(tmp_path / side / "test_data_set_0", {"input_0": x, "input_1": y, "output_0": z}, ".pb")
    result = report("compare", tmp_path / "a", tmp_path / "b", "--model", case / "model.onnx")
    assert [(finding["cause"], finding["wrong_side"]) for finding in result["findings"]] == [
        ("wrong-operator", "target")
    ]
    assert [row["name"] for row in report("compare", case, tmp_path / "a")["tensors"]] == ["x", "y", "z"]


@pytest.fixture
def pixels(tmp_path, rng):
    values = rng.integers(0, 256, (5, 7, 3), "u1")
    Image.fromarray(values).save(tmp_path / "photo.png")
    return values


def test_an_image_with_mean_scale_and_channel_order(tmp_path, model_for, fed, pixels):
    options = "--mean", "10, 20, 30", "--scale", "1/2,1/4,2", "--channel-order", "bgr"
    expected = ((pixels[..., ::-1] - [10, 20, 30]) * [0.5, 0.25, 2]).transpose(2, 0, 1)[None]
    assert np.array_equal(fed(model_for(["n", 3, "h", "w"]), tmp_path / "photo.png", *options), expected)


def test_an_image_for_a_model_that_takes_bytes_with_channels_last(tmp_path, model_for, fed, pixels):
    assert np.array_equal(fed(model_for([1, 5, 7, 3], np.uint8), f"x={tmp_path}/photo.png"), pixels[None])


def test_a_jpeg_is_made_grey_and_resized(tmp_path, model_for, fed):
    Image.new("RGB", (40, 30), (200, 100, 50)).save(tmp_path / "photo.JPG", quality=95)
    x = fed(model_for([1, 1, 8, 8]), tmp_path / "photo.JPG")
    assert (x.shape, np.abs(x - Image.open(tmp_path / "photo.JPG").convert("L").getpixel((0, 0))).max() <= 2) == (
        (1, 1, 8, 8),
        True,
    )


def test_a_folder_of_images_holds_samples(tmp_path, model_for, pixels):
    Image.fromarray(pixels).convert("P").save(tmp_path / "second.png")
    result = report("run", model_for([1, 3, 5, 7]), "--input", tmp_path, "--scale", "1/255")
    assert (result["samples"]["count"], "(pixel - 0) * 1/255" in result["notes"][0]) == (2, True)


def test_files_that_are_left_out_of_a_folder_are_named(tmp_path, model_for, pixels):
    x = np.ones((1, 3, 5, 7), "f4")
    save_files(tmp_path / "sample_2", {"x": x}, ".npy")
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "more.npz", x=x)
    notes = " ".join(report("run", model_for([1, 3, 5, 7]), "--input", tmp_path)["notes"])
    assert [name for name in ("photo.png", "more.npz", "sample_2/") if name not in notes] == []


def test_bad_images_and_options(tmp_path, model_for, pixels):
    model, photo = model_for([1, 3, 5, 7]), tmp_path / "photo.png"
    assert "--mean has 2 values" in error("run", model, "--input", photo, "--mean", "1,2")
    assert '"1/0"' in error("run", model, "--input", photo, "--scale", "1/0")
    assert "gives none" in error("run", model, "--scale", "2")
    assert "no axis of 1, 3 or 4 colours" in error("run", model_for([2, 3]), "--input", photo)
    whole, model = photo.read_bytes(), model_for([1, 3, 5, 7])
    for content, words in (
        (whole[:60], "damaged"),
        (whole[:16] + struct.pack(">II", 16000, 16000) + whole[24:], "limit"),
    ):
        photo.write_bytes(content)
        assert words in error("run", model, "--input", photo)
