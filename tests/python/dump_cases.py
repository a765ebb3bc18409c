"""Tensors, their packings, and views of a report, for the tests of alignment."""

import numpy as np
import vendor_files as vendor
from support import report, root
from vendor_files import nc1hwc0, nhwc, pad, save_files

SHAPES = {"input": (1, 3, 6, 10), "conv": (1, 20, 6, 10), "cube": (1, 6, 6, 6), "pool": (1, 5, 3, 7), "logits": (1, 9)}
PACKINGS = {
    "batchless": (lambda x: x[0], "axes of size 1"),
    "nhwc": (nhwc, "NHWC"),
    "hwc": (lambda x: nhwc(x)[0], "NHWC"),
    "padded": (lambda x: pad(x, 1, 8), "padding"),
    "padded-nhwc": (lambda x: pad(nhwc(x), -1, 16, 77) if x.ndim == 4 else x, "NHWC and stripped of padding"),
    "nc1hwc0": (nc1hwc0, "NC1HWC0"),
    "fractal": (vendor.fractal_nz, "FRACTAL_NZ"),
}


def random_tensors(rng):
    return {name: rng.normal(size=shape).astype("f4") for name, shape in SHAPES.items()}


def numbered(tensors, pack=lambda x: x, suffix=""):
    return {f"{i:03d}_{name}{suffix}": pack(x) for i, (name, x) in enumerate(tensors.items())}


def spoiled(tensors, first):
    """Unrelated values from this tensor on."""
    rng, names = np.random.default_rng(1), list(tensors)
    later = names[names.index(first) :]
    return {**tensors, **{name: rng.normal(size=tensors[name].shape).astype("f4") for name in later}}


def notes(result):
    return " ".join(result.get("notes", []))


def unequal(result):
    return [row.get("metrics", {}).get("unequal_count") for row in result["tensors"]]


def located(result):
    return result["verdict"], root(result)["cause"], root(result).get("tensor")


def compared(tmp_path, reference, target, *options):
    return report("compare", save_files(tmp_path / "a", reference), save_files(tmp_path / "b", target), *options)
