"""Writes tensors as the vendors' tools do: with the tool where PyPI has it, else from the format's description."""

import re
import struct

import numpy as np
import onnx
from polygraphy.comparator import RunResults

ASCEND_TYPES = {"float32": 1, "float16": 2, "int8": 3, "int32": 7, "int64": 8, "bfloat16": 27}
ASCEND_TYPES |= {"float8_e5m2": 34, "float8_e4m3fn": 35}
NCHW, NHWC, ND, NC1HWC0, FRACTAL_NZ = 0, 1, 2, 3, 29
TIME = 1_700_000_000_000_000


def pad(x, axis, multiple, value=0):
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, -x.shape[axis] % multiple)
    return np.pad(x, widths, constant_values=value)


def nhwc(x):
    return np.ascontiguousarray(np.moveaxis(x, 1, -1)) if x.ndim == 4 else x


def nc1hwc0(x, block=16):
    if x.ndim != 4:
        return x
    n, _, h, w = x.shape
    return pad(x, 1, block).reshape(n, -1, block, h, w).transpose(0, 1, 3, 4, 2).copy()


def fractal_nz(x):
    x = pad(pad(x, -1, 16), -2, 16)
    *batch, rows, columns = x.shape
    return np.moveaxis(x.reshape(*batch, rows // 16, 16, columns // 16, 16), -2, -4).copy()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def ascend_file(op, outputs, inputs=(), original=None):
    """Each tensor is (stored array, format, original shape)."""

    def describe(stored, layout, shape, size_field):
        shapes = [field(1, b"".join(map(varint, extents))) for extents in (stored.shape, shape)]
        kind = field(1, ASCEND_TYPES[stored.dtype.name]) + field(2, layout)
        return kind + field(3, shapes[0]) + field(size_field, stored.nbytes) + field(size_field + 1, shapes[1])

    source = field(4, field(1, original.encode())) if original else b""
    header = field(1, b"2.0") + field(2, TIME)
    header += b"".join(field(3, describe(*tensor, 6) + source) for tensor in outputs)
    header += b"".join(field(4, describe(*tensor, 5)) for tensor in inputs) + field(6, op.encode())
    return struct.pack("<Q", len(header)) + header + b"".join(tensor[0].tobytes() for tensor in (*inputs, *outputs))


def trtexec_json(tensors):
    items = (
        f'{{ "name" : "{name}"\n  , "dimensions" : "{"x".join(map(str, x.shape))}"\n'
        f'  , "values" : [ {", ".join(f"{value:g}" for value in x.flat)} ]\n  }}\n'
        for name, x in tensors.items()
    )
    return "[\n  " + ", ".join(items) + "]\n"


def save_polygraphy(path, runners):
    """`runners` gives each one's iterations."""
    results = RunResults()
    for name, iterations in runners.items():
        results.add(iterations, runtime=0.001, runner_name=name)
    results.save(str(path))
    return path


def save_files(folder, tensors, extension=".npy"):
    """A file for each tensor. A slash in a name makes a subfolder."""
    for name, x in tensors.items():
        path = folder / f"{name}{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if extension == ".npy":
            np.save(path, x)
        elif extension in (".pb", ".tensorproto"):
            onnx.save_tensor(onnx.numpy_helper.from_array(x), path)
        elif extension in (".txt", ".csv"):
            np.savetxt(path, x.reshape(-1, x.shape[-1]), delimiter="," if extension == ".csv" else " ")
        else:
            x.tofile(path)
    return folder


def save_snapshot(folder, **sides):
    """As rknn-toolkit2 does."""
    files = {name: re.sub(r"[/.#]", "_", name) for name in sides["golden"]}
    for side, tensors in sides.items():
        (folder / side / "npy").mkdir(parents=True)
        for name, x in tensors.items():
            np.savetxt(folder / side / f"{files[name]}.txt", x.ravel(), "%f")
            np.save(folder / side / "npy" / f"{files[name]}.npy", x)
    lines = [
        f"{'layer_name':44}{'file_name':44}",
        "-" * 88,
        *(f"{name:44}{file + '.txt':44}" for name, file in files.items()),
    ]
    (folder / "map_name_to_file.txt").write_text("\n".join(lines) + "\n")
    return folder
