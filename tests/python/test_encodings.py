"""Every text file is read alike, however an editor or a shell has saved it."""

import json

import numpy as np
import pytest
import vendor_files as vendor
from support import dump, error, report

VALUES = np.array([[1.5, -2.25, 3], [0, 7, 0.125]], "f4")
SAVED_AS = {
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}
DUMPS = {
    "x.csv": "µ,é,📈\n1.5,-2.25,3\n0,7,0.125\n",
    "x.txt": f"x = {VALUES!r}\n",
    "x.json": f"{VALUES.tolist()}\n",
    "x.log": "1.5 -2.25 3\n0 7 0.125\n",
    "trtexec.json": vendor.trtexec_json({"é📈": VALUES}),
    "trtexec.out": vendor.trtexec_json({"x": VALUES}),
}


def saved(folder, name, content):
    folder.mkdir()
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("name", [*DUMPS, "polygraphy.json"])
def test_a_dump_gives_what_the_clean_one_does(tmp_path, name, form):
    text = DUMPS.get(name) or vendor.save_polygraphy(tmp_path / name, {"trt": [{"x": VALUES}]}).read_text()
    clean = saved(tmp_path / "clean", name, text.encode())
    other = saved(tmp_path / "other", name, SAVED_AS[form](text))
    # In a folder, only known extensions count.
    for depth in (0,) if name.endswith((".log", ".out")) else (0, 1):
        sides = (clean.parent, other.parent) if depth else (clean, other)
        expected, result = report("compare", sides[0], sides[0]), report("compare", *sides)
        assert (result["verdict"], result["tensors"]) == ("pass", expected["tensors"])
        assert max(row["metrics"]["target"]["max"] for row in result["tensors"]) == 7


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_map_and_a_manifest(tmp_path, tiny_model, form):
    y = dump(tiny_model, tmp_path / "cpu", "exact")["y"]
    [manifest] = (tmp_path / "cpu").glob("*.json")
    expected = report("inspect", tmp_path / "cpu")
    manifest.write_bytes(SAVED_AS[form](manifest.read_text()))
    assert report("inspect", tmp_path / "cpu") == expected

    np.savez(tmp_path / "a.npz", y=y)
    np.savez(tmp_path / "b.npz", y=y * 4)
    (tmp_path / "map.toml").write_bytes(SAVED_AS[form]('version = 1 # µ\n[[target]]\nname = "y"\nscale = 0.25\n'))
    assert report("compare", "a.npz", "b.npz", "--map", "map.toml", cwd=tmp_path)["verdict"] == "pass"


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_report_to_emulate(tmp_path, tiny_model, form):
    text = json.dumps({"target": {"arithmetic": {"storage": "bf16"}}}, indent=1)
    (tmp_path / "board.json").write_bytes(SAVED_AS[form](text))
    result = report("run", tiny_model, "--target", "emulate,like=board.json", cwd=tmp_path)
    assert result["target"]["precision"] == "bf16"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("# run 1\nµ,b\n1,2\n".encode("cp1252"), "line 2: the text is neither UTF-8 nor UTF-16"),
        ("a,速度\n1,2\n".encode("gbk"), "line 1: the text is neither UTF-8 nor UTF-16"),
        ("1,2\n3,4\n# é".encode()[:-1], "line 3: the text is neither"),
        ("1,2\n3,4\n".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        ("1,2\n3,4\n".encode("utf-16")[:-1], "not valid UTF-16"),
        ("1,2\n\ud800,4\n".encode("utf-16", "surrogatepass"), "not valid UTF-16 from line 2"),
        ("1,2\n\0\n3,4\n".encode("utf-16"), "not valid UTF-16 from line 2"),
    ],
)
def test_other_text_is_refused_with_the_remedy(tmp_path, content, words):
    (tmp_path / "x.csv").write_bytes(content)
    message = error("compare", "x.csv", "x.csv", cwd=tmp_path)
    assert all(part in message for part in ("x.csv", words, " UTF-8")), message
