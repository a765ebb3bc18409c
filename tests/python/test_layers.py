"""The direction of includes: each folder of src uses only those before it in CMakeLists.txt."""

import re

import pytest
from support import ROOT

FOLDERS = re.search(r"set\(folders ([^)]+)\)", (ROOT / "CMakeLists.txt").read_text())[1].split()
FRONTS = ["delivery", "cli", "api", "python"]
ORDER = list(dict.fromkeys(FOLDERS + FRONTS))


def folder_of(path):
    """Of a path as it is included."""
    parts = path.split("/")
    return "/".join(parts[:2]) if parts[0] == "commands" or parts[:2] == ["platform", "machine"] else parts[0]


def sources():
    for base, top in ((ROOT / "src", ROOT / "src"), (ROOT, ROOT / "python")):
        for path in sorted(top.rglob("*")):
            if path.suffix in (".h", ".cpp", ".in"):
                yield path, path.relative_to(base).as_posix()


def includes():
    """Each file with each header of src that it includes, however it spells the path."""
    for path, name in sources():
        for spelled in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE):
            for header in ((path.parent / spelled).resolve(), (ROOT / "src" / spelled).resolve()):
                if header.is_file() and header.is_relative_to(ROOT / "src"):
                    yield name, header.relative_to(ROOT / "src").as_posix()


def objection(file, header):
    user, used = folder_of(file), folder_of(header)
    if user == used:
        return None
    if used == "render" and user not in FRONTS:
        return "only the fronts make sentences"
    if ORDER.index(used) > ORDER.index(user):
        return "it is of a later folder"
    if user.startswith("commands/") and used.startswith("commands/"):
        return "what commands share belongs below them"
    return None


def test_every_folder_is_a_target():
    assert {folder_of(name) for _, name in sources()} == set(ORDER)
    for folder in set(ORDER) - {"python"}:
        recipe = (ROOT / "src" / folder / "CMakeLists.txt").read_text()
        assert re.search(r"^(whydiff_library|add_library|whydiff_program)\(", recipe, re.MULTILINE), folder


def test_includes_point_downwards():
    found = list(includes())
    assert ("cli/main.cpp", "cli/printing.h") in found and ("platform/file.cpp", "platform/storage.h") in found
    assert [(file, header, why) for file, header in found if (why := objection(file, header))] == []


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("core/text.cpp", "platform/file.h"),
        ("commands/fix/fix.cpp", "commands/run/run.h"),
        ("commands/kernel/kernel.cpp", "render/text.h"),
        ("render/text.cpp", "cli/terminal.h"),
    ],
)
def test_a_wrong_include_is_seen(file, header):
    assert objection(file, header)
