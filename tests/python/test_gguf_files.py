"""`inspect` on GGUF files, and the limits on what a header may claim."""

import struct

import gguf
import numpy as np
import pytest
from decoders.gguf_models import finish
from support import error, report


def text(word):
    return struct.pack("<Q", len(word)) + word


def header(tensors, keys, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


def tensor(shape, kind=0, offset=0):
    return text(b"w") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)


def test_the_parts_of_a_file_are_listed_with_their_types(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama", split_max_tensors=1)
    writer.add_tensor("norm", np.ones(64, "f4"))
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("größe", gguf.quantize(np.ones((3, 64), "f4"), kind), raw_dtype=kind)
    finish(writer)
    listed = report("inspect", tmp_path / "m-00001-of-00002.gguf")["tensors"]
    assert [(item["name"], item["dtype"], item["shape"]) for item in listed] == [
        ("norm", "f32", "64"),
        ("größe", "q8_0", "3x64"),
    ]


DAMAGE = {
    "not a GGUF file": b"",
    "big-endian": header(0, 0, 3 << 24),
    "tensors, above the limit": header(1 << 60, 0),
    "keys, above the limit": header(0, 1 << 60),
    "text, above the limit": header(0, 1) + struct.pack("<Q", 1 << 63),
    "lists, above the limit": header(0, 1) + text(b"k") + struct.pack("<IIQ", 9, 10, 1 << 61),
    "type 9": header(0, 1) + text(b"k") + struct.pack("<IIQ", 9, 9, 1),
    "ends inside its header": header(1, 0),
    "axes, above the limit": header(1, 0) + tensor([1] * 5),
    "ends before the data": header(1, 0) + tensor([2**31 - 1] * 4) + bytes(64),
    "whole number of q4_0": header(1, 0) + tensor([33], 2) + bytes(128),
    "does not know": header(1, 0) + tensor([1], 200) + bytes(64),
    "not aligned": header(1, 0) + tensor([1], offset=2) + bytes(64),
    "no power of two": header(0, 1) + text(b"general.alignment") + struct.pack("<II", 4, 0),
    "stands twice": header(2, 0) + 2 * tensor([1]) + bytes(64),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_header_that_claims_too_much(tmp_path, message):
    (tmp_path / "m.gguf").write_bytes(DAMAGE[message])
    assert message in error("inspect", tmp_path / "m.gguf")
