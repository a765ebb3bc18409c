"""Files as NumPy writes them, and files that whydiff must refuse."""

import gzip
import io
import pickle
import resource
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
from support import call, error, report

VALUES = np.arange(24).reshape(2, 3, 4)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def npy_with_header(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def zipped(members, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def equal_tensors(reference, target, **options):
    """The names of the tensors, which must all be equal."""
    result = report("compare", reference, target, **options)
    assert result["verdict"] == "pass"
    assert all(tensor["metrics"]["unequal_count"] == 0 for tensor in result["tensors"])
    return [tensor["name"] for tensor in result["tensors"]]


def check_reads_as(folder, content, expected):
    np.save(folder / "plain.npy", np.array(expected, "f8", order="C"))
    (folder / "file.bin").write_bytes(content)
    assert len(equal_tensors(folder / "plain.npy", folder / "file.bin")) == 1


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", ["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "b1"])
def test_every_type_in_both_byte_orders(tmp_path, order, code):
    array = (VALUES * (5 if code[0] == "u" else -5)).astype(order + code)
    check_reads_as(tmp_path, npy(array), array)


def test_bfloat16(tmp_path):
    array = (VALUES / 7).astype(ml_dtypes.bfloat16)
    check_reads_as(tmp_path, npy(array), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version(tmp_path, version):
    check_reads_as(tmp_path, npy(VALUES, version), VALUES)


@pytest.mark.parametrize(
    "array",
    [np.asfortranarray(VALUES, ">f4"), np.asfortranarray(VALUES[:, :1]), np.float32(2.5), np.ones((1,) * 30 + (2, 2))],
    ids=["fortran", "fortran-unit-axis", "scalar", "rank-32"],
)
def test_layouts(tmp_path, array):
    check_reads_as(tmp_path, npy(array), array)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_members_of_any_size_keep_their_order(tmp_path, save):
    arrays = {
        "z": VALUES,
        "none": np.ones((0, 3)),
        "large": np.arange(2_200_000),
        "a/b": np.arange(70_000.0).reshape(7, -1).T,
    }
    save(tmp_path / "dump.npz", **arrays)
    (tmp_path / "folder").mkdir()
    for name, array in arrays.items():
        np.save(tmp_path / "folder" / name.replace("/", "_"), np.ascontiguousarray(array))
    assert equal_tensors(tmp_path / "dump.npz", tmp_path / "folder") == list(arrays)


def test_npz_with_zip64_records(tmp_path, monkeypatch):
    arrays = {"a": np.arange(20_000), "b": np.arange(30_000)}
    np.savez_compressed(tmp_path / "plain.npz", **arrays)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    np.savez(tmp_path / "wide.npz", **arrays)
    assert b"PK\6\6" in (tmp_path / "wide.npz").read_bytes()
    assert equal_tensors(tmp_path / "plain.npz", tmp_path / "wide.npz") == ["a", "b"]


def test_folder_ignores_stray_files(tmp_path):
    for name in ("a.npy", "b.NPY"):
        (tmp_path / name).write_bytes(npy(VALUES))
    for name in ("notes.txt", "._a.npy", ".DS_Store"):
        (tmp_path / name).write_text("not a tensor")
    (tmp_path / "old.npy").mkdir()
    assert equal_tensors(tmp_path, tmp_path) == ["a", "b"]


def test_folder_may_have_more_files_than_descriptors(tmp_path):
    for number in range(300):
        np.save(tmp_path / f"layer{number}.npy", VALUES)
    names = equal_tensors(tmp_path, tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200)))
    assert names == [f"layer{number}" for number in range(300)]


BAD_FILES = {
    "empty": (b"", "is empty"),
    "cut-magic": (npy(VALUES)[:3], "truncated"),
    "cut-header": (npy(VALUES)[:40], "truncated"),
    "cut-data": (npy(VALUES)[:-1], "truncated"),
    "two-arrays": (npy(VALUES) * 2, "one array to each file"),
    "foreign": (b"1.0, 2.0, 3.0\n", "numpy.save"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
    "gzip": (gzip.compress(npy(VALUES)), "Unpack"),
    "pickle": (pickle.dumps(VALUES), "pickle"),
    "objects": (npy(np.array([{}, 1], object)), "pickled"),
    "structured": (npy(np.zeros(2, [("a", "f4"), ("b", "i4")])), "structured"),
    "strings": (npy(["a"]), "strings"),
    "complex": (npy([1j]), "complex"),
    "dates": (npy(np.zeros(1, "M8[s]")), "float32"),
    "version": (b"\x93NUMPY\4\0" + bytes(64), "version 4"),
    "long-header": (b"\x93NUMPY\2\0\xff\xff\xff\xff" + bytes(64), "above the limit"),
    "rank": (npy_with_header((1,) * 65), "more than 64 dimensions"),
    "overflow": (npy_with_header((2**40, 2**40)), "no tensor can have the shape"),
    "negative": (npy_with_header((-1,)), "no tensor can have the shape"),
    "vast": (npy_with_header((2**50,)), "truncated"),
    "code": (npy_with_header("print(1)"), "damaged npy header"),
    "cut-npz": (zipped({"a.npy": npy(VALUES)})[:-30], "truncated"),
    "empty-npz": (zipped({}), "no npy arrays"),
    "torch": (zipped({"archive/data.pkl": pickle.dumps(1)}), "torch.save"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_file_is_named_with_its_remedy(tmp_path, case):
    content, words = BAD_FILES[case]
    np.save(tmp_path / "good.npy", VALUES)
    (tmp_path / "bad.npy").write_bytes(content)
    message = error("compare", tmp_path / "good.npy", tmp_path / "bad.npy")
    assert message.startswith(str(tmp_path / "bad.npy"))
    assert words in message.removeprefix(str(tmp_path))


def test_missing_path_and_folder_without_tensors(tmp_path):
    assert "absent: No such file" in error("compare", tmp_path / "absent", tmp_path)
    assert f"{tmp_path} has no npy files" in error("compare", tmp_path, tmp_path)
    (tmp_path / "cpu").mkdir()
    assert f"{tmp_path} has no npy files" in error("compare", tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (zipped({"a.npy": npy(VALUES)}).replace(struct.pack("<q", 23), struct.pack("<q", 99)), "checksum"),
        (zipped({"a.npy": npy(np.array([{}], object))}, zipfile.ZIP_DEFLATED), "pickled"),
        (zipped({"a.npy": npy(np.arange(20_000))[:-8]}), "truncated"),
    ],
    ids=["corrupt", "objects", "cut"],
)
def test_bad_npz_member_is_named_and_never_passes(tmp_path, content, words):
    (tmp_path / "bad.npz").write_bytes(content)
    done = call("compare", "bad.npz", "bad.npz", "--json", "-", cwd=tmp_path)
    assert done.returncode == 2
    assert "a in bad.npz" in done.stdout
    assert words in done.stdout


def test_bad_file_in_a_folder_is_named_and_never_passes(tmp_path):
    np.save(tmp_path / "layer2.npy", VALUES)
    (tmp_path / "layer1.npy").write_bytes(npy(VALUES)[:-1])
    done = call("compare", tmp_path, tmp_path, "--json", "-")
    assert done.returncode == 2
    assert "layer1.npy is truncated" in done.stdout
