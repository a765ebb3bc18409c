"""What each release wrote still opens, and what it accepted and reported still holds. See freeze_release.py."""

import json
import pickle
import shlex
import shutil

import numpy as np
import pytest
import whydiff
from freeze_release import RELEASES, flags_of, python_api
from support import call, report

PROMISES = {path.parent.name: json.loads(path.read_text()) for path in sorted(RELEASES.glob("*/promises.json"))}
each_release = pytest.mark.parametrize("release", ["0.1.0", *sorted(PROMISES.keys() - {"0.1.0"})])


def each(kind):
    return pytest.mark.parametrize(
        ("release", "name"), [(one, name) for one in PROMISES for name in PROMISES[one][kind]]
    )


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASES / release, tmp_path / release))
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")
    return tmp_path / release


def typed_keys(value, path=""):
    """The path and type of everything in a JSON document."""
    if isinstance(value, dict):
        return {f"{path}: object"}.union(*(typed_keys(member, f"{path}.{key}") for key, member in value.items()))
    if isinstance(value, list):
        return {f"{path}: list"}.union(*(typed_keys(member, f"{path}[]") for member in value))
    is_number = type(value) in (int, float) or value in ("nan", "inf", "-inf")
    return {f"{path}: {'number' if is_number else type(value).__name__}"}


def diagnosis(result):
    root = result.get("findings") or [{}]
    return [result.get("schema"), result.get("verdict"), root[0].get("cause"), root[0].get("tensor")]


@each("commands")
def test_a_command_gives_the_same_answer_under_the_same_keys(stored, release, name):
    promise, then = PROMISES[release]["commands"][name], json.loads((stored / f"reports/{name}.json").read_text())
    done = call(*shlex.split(promise["line"]), "--json", "-")
    now = json.loads(done.stdout)
    assert (done.returncode, diagnosis(now)) == (promise["status"], diagnosis(then)), done.stderr
    # A report with nothing to note has no `notes`.
    assert typed_keys(then) - typed_keys({"notes": [""]} | now) == set()


@each("flags")
def test_a_command_still_has_its_flags(release, name):
    assert set(PROMISES[release]["flags"][name]) - set(flags_of(name)) == set()


@each("python")
def test_the_python_api_keeps_its_names_and_defaults(release, name):
    assert set(PROMISES[release]["python"][name]) - set(python_api()[name]) == set()


@each_release
def test_a_stored_dump_opens_whole(stored):
    assert report("inspect", "cpu")["tensors"] == json.loads((stored / "reports/inspect.json").read_text())["tensors"]
    values = dict(np.load("cpu-values.npz"))
    compared = whydiff.compare("cpu", values).tensors
    assert {tensor.name: tensor.metrics.unequal_count for tensor in compared} == dict.fromkeys(values, 0)


@each_release
def test_a_stored_map_restores_the_values(stored):
    (tensor,) = whydiff.compare("cpu/out_0000__x.npy", "quantized.npy", map_file="map.toml").tensors
    assert (tensor.shape, tensor.metrics.unequal_count) == ((2, 4), 0)


@each_release
def test_a_pickled_report_opens_whole(stored):
    opened = pickle.loads((stored / "report.pickle").read_bytes())
    then = json.loads((stored / "reports/compare-model.json").read_text())
    assert (opened.verdict, bool(opened), json.loads(opened.to_json())) == ("fail", False, then)
    assert [(each.cause, each.nodes) for each in opened.findings] == [("overflow", ["square_Pow"])]
    assert [(each.name, each.metrics.count) for each in opened.tensors] == [
        (each["name"], each["metrics"]["count"]) for each in then["tensors"]
    ]
    assert (opened.notes, opened.unpaired) == (then.get("notes", []), then["unpaired"])
    assert all("square_Pow" in text for text in (repr(opened), opened.to_text(verbose=True), opened.to_html()))
    assert pickle.loads(pickle.dumps(opened)).findings == opened.findings
