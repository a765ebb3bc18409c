"""Rules for the source as a whole."""

import re
from pathlib import Path

import onnx.defs

SOURCE = Path(__file__).parents[2] / "src"
# The evaluator's tables and the importers.
MAY_NAME_OPERATORS = ("exact/", "ir/ggml/", "ir/onnx/", "ir/openvino/")
# A heading of Ascend's tables.
HEADINGS = {"Shape": ("formats/result_table.cpp", "render/csv.cpp")}
TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|(?<!\w)'(?:\\.|[^'\\])+'|"((?:\\.|[^"\\])*)\"""", re.S)


def operator_names():
    """ONNX's own, and those that the tables describe for vendors."""
    tables = [SOURCE / "exact/operators/foreign.cpp", *(SOURCE / "exact/operators/microsoft").glob("*.cpp")]
    described = [name for path in tables for name in re.findall(r'^    \{"([A-Z]\w+)",', path.read_text(), re.M)]
    return {schema.name for schema in onnx.defs.get_all_schemas_with_history()} | set(described)


def named_in(code, operators):
    """Strings that are a name or a list of names, or are matched against part of one. A sentence may mention one."""
    strings = [match[2] for match in TOKEN.finditer(code) if match[2] and match[2].strip() == match[2]]
    parts = re.findall(r'op_type(?:\(\))?\.(?:starts_with|ends_with|find|contains)\("([^"]*)"', code)
    return [text for text in strings if set(text.split()) <= operators] + parts


def test_names_are_told_from_sentences_and_comments():
    code = """is("Add"); // "Mul"\n say("Add a mask", '"', "Add Mul"); node.op_type.starts_with("QLinear");"""
    assert named_in(code, {"Add", "Mul"}) == ["Add", "Add Mul", "QLinear"]


def test_only_the_evaluator_and_the_importers_name_operators():
    operators = operator_names()
    assert {"MatMul", "QGemm", "GroupQueryAttention"} <= operators
    files = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*") if path.suffix in (".cpp", ".h")}
    assert "judge/judge.cpp" in files
    named = [
        f"{file}: {name}"
        for file, path in sorted(files.items())
        if not file.startswith(MAY_NAME_OPERATORS)
        for name in named_in(path.read_text(), operators)
        if file not in HEADINGS.get(name, ())
    ]
    assert not named, "ask exact/traits.h instead:\n" + "\n".join(named)


def test_only_platform_knows_the_system():
    system = re.compile(
        r"#include <(sys/\w+|windows|unistd|fcntl|dlfcn|dirent|link|poll|pthread|sched|strings|elf)\.h>"
        r'|\b(getenv|long double|__builtin_\w+|_WIN32)\b|"/(proc|sys)/'
        r"|\b(fs|filesystem)::(absolute|canonical|weakly_canonical)\b"
    )
    files = [path for top in ("src", "workers", "python") for path in (SOURCE.parent / top).rglob("*.[ch]*")]
    found = {
        path.relative_to(SOURCE.parent).as_posix()
        for path in files
        if path.suffix in (".cpp", ".h") and system.search(re.sub("//.*", "", path.read_text()))
    }
    assert "src/platform/posix/file.cpp" in found
    assert [file for file in found if not file.startswith("src/platform/")] == []
