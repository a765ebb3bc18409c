"""Runs the one ggml node of case.json, and fails if its result is wrong: python reproduce.py FOLDER

FOLDER holds llama.cpp's libraries, such as build/bin. The script needs NumPy.
"""

import ctypes
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
TYPES = {"f32": "f4", "f16": "f2", "i32": "i4", "i64": "i8", "i16": "i2", "i8": "i1", "f64": "f8", "bf16": "u2"}
POINTER, SIZE, INT, LONG = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int64
MOST_OPERATIONS = 256


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", INT),
        ("buffer", POINTER),
        ("ne", LONG * 4),
        ("nb", SIZE * 4),
        ("op", INT),
        ("op_params", ctypes.c_int32 * 16),
        ("flags", ctypes.c_int32),
        ("src", POINTER * 10),
    )


class Room(ctypes.Structure):
    _fields_ = (("bytes", SIZE), ("memory", POINTER), ("no_alloc", ctypes.c_bool))


class Ggml:
    def __init__(self, folder: Path) -> None:
        names = ("ggml-base.dll", "ggml.dll") if sys.platform == "win32" else ("libggml-base.so*", "libggml.so*")
        self.libraries = [ctypes.CDLL(str(min(folder.glob(name)))) for name in names]
        self.call("ggml_backend_load_all_from_path", None, bytes(folder))
        self.context = self.handle("ggml_init", Room(1 << 24, None, True))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        function = next(getattr(library, name) for library in self.libraries if hasattr(library, name))
        function.restype = result
        return function(*arguments)

    def handle(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        made = self.call(name, POINTER, *arguments)
        if not made:
            sys.exit(f"{name} failed")
        return POINTER(made)

    def tensor(self, layout: dict[str, Any]) -> Tensor:
        made = self.handle("ggml_new_tensor", self.context, layout["type_number"], 4, (LONG * 4)(*layout["ne"]))
        tensor = ctypes.cast(made, ctypes.POINTER(Tensor)).contents
        tensor.nb[:] = layout["nb"]
        return tensor

    def set_operation(self, node: Tensor, name: str) -> None:
        """Their numbers differ between builds."""
        family = "GLU" if "GLU" in name else "UNARY"
        for node.op in range(MOST_OPERATIONS):
            own = self.call("ggml_op_name", ctypes.c_char_p, node.op).decode()
            if own == family:
                own = self.call("ggml_op_desc", ctypes.c_char_p, ctypes.byref(node)).decode()
            if own == name:
                return

    def rows(self, tensor: Tensor, memory: Any) -> Any:
        """The tensor's bytes within its memory, with a block or a value on the last axis."""
        block = self.call("ggml_blck_size", LONG, tensor.type)
        shape = (*tensor.ne[:0:-1], tensor.ne[0] // block, self.call("ggml_type_size", SIZE, tensor.type))
        return np.lib.stride_tricks.as_strided(memory, shape, (*tensor.nb[::-1], 1))

    def memory(self, tensor: Tensor) -> Any:
        return np.zeros(self.call("ggml_nbytes", SIZE, ctypes.byref(tensor)), "u1")

    def fill(self, tensor: Tensor, file: str) -> None:
        memory = self.memory(tensor)
        rows = self.rows(tensor, memory)
        rows[...] = np.fromfile(HERE / file, "u1").reshape(rows.shape)
        self.call("ggml_backend_tensor_set", None, ctypes.byref(tensor), memory.ctypes, SIZE(0), SIZE(memory.size))

    def read(self, tensor: Tensor, type_name: str) -> Any:
        memory = self.memory(tensor)
        self.call("ggml_backend_tensor_get", None, ctypes.byref(tensor), memory.ctypes, SIZE(0), SIZE(memory.size))
        values = self.rows(tensor, memory).flatten().view(TYPES[type_name])
        return (values.astype("u4") << 16).view("f4") if type_name == "bf16" else values


def compute(ggml: Ggml, case: dict[str, Any]) -> Any:
    node = ggml.tensor(case)
    node.op_params[:] = case["parameters"]
    ggml.set_operation(node, case["operation"])
    files = [(node, case["before"]["file"])] if "before" in case else []
    for place, source in enumerate(case["sources"]):
        if source is not None:
            tensor = ggml.tensor(case if source == "result" else source)
            node.src[place] = ctypes.addressof(tensor)
            files += [] if source == "result" else [(tensor, source["file"])]
    graph = ggml.handle("ggml_new_graph", ggml.context)
    ggml.call("ggml_build_forward_expand", None, graph, ctypes.byref(node))
    backend = ggml.handle("ggml_backend_init_by_name", case["device"].encode(), None)
    ggml.handle("ggml_backend_alloc_ctx_tensors", ggml.context, backend)
    for tensor, file in files:
        ggml.fill(tensor, file)
    if ggml.call("ggml_backend_graph_compute", INT, backend, graph) != 0:
        sys.exit("ggml_backend_graph_compute failed")
    return ggml.read(node, case["type"]).astype("f8")


def main() -> None:
    if len(sys.argv) != 2:
        print(__doc__)
        sys.exit(2)
    case = json.loads((HERE / "case.json").read_bytes())
    got = compute(Ggml(Path(sys.argv[1]).resolve()), case)
    expected = np.fromfile(HERE / "expected.bin", "f8")
    finite = np.isfinite(expected)
    error = np.linalg.norm((got - expected)[finite]) / (np.linalg.norm(expected[finite]) or 1)
    is_right = error <= case["limit"]
    print(
        f"{'PASS' if is_right else 'FAIL'}: {case['operation']} on {case['device']} has a relative error of {error:.3g}"
    )
    sys.exit(0 if is_right else 1)


if __name__ == "__main__":
    main()
