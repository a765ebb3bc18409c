"""Makes an archive of the program alone from a wheel, for people with no Python: archive.py WHEEL FOLDER."""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

# The archive's folders, by those of the wheel.
PLACES = {"*.data/scripts": "bin", "*.data/data/libexec": "libexec", "*.dist-info/licenses": "licenses"}


def main() -> None:
    wheel, folder = map(Path, sys.argv[1:])
    project, version, _, _, platform = wheel.stem.split("-")
    name = f"{project}-{version}-{platform}"
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(wheel) as members:
        for member in members.infolist():
            Path(members.extract(member, scratch)).chmod(member.external_attr >> 16 & 0o755)
        for pattern, place in PLACES.items():
            shutil.copytree(next(Path(scratch).glob(pattern)), Path(scratch, name, place))
        kind = "zip" if platform.startswith("win") else "gztar"
        shutil.make_archive(str(folder / name), kind, scratch, name, owner="root", group="root")


if __name__ == "__main__":
    main()
