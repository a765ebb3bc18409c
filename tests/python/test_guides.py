"""Follows each guide from its first command to its last, in an empty folder, as its reader would.

In a `console` block, each `$ ` line is run, and must print what follows it. A block whose first line is a comment that
holds only a file's name is saved as that file. REWRITE_WORDING=1 puts the real output into the guides.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
from manual import BLOCK, GUIDES
from support import PYTHON_ENV, ROOT, python_with_pytorch

# The guide follows a fault of this release.
PYTORCH_OF = {"torch-compile": "2.8.0"}
FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")
NUMBER = re.compile(r"-?\d[\d,]*(\.\d+)?(e[-+]?\d+)?")
# How a guide shows a path or a name that depends on the machine.
STAND_INS = [
    (re.compile(re.escape(str(ROOT)) + r"/\S*?/site-packages"), "/venv"),
    (re.compile(re.escape(str(ROOT))), "/whydiff"),
    # PoCL names its device after the processor. In a table, the name keeps its column's width.
    (re.compile(r"pthread-[^\n,]*?(?=  +CPU  )"), lambda name: "pthread-cpu".ljust(len(name[0]))),
    (re.compile(r"pthread-(?!cpu )[^\n,]*"), "pthread-cpu"),
]


def wording_of(output):
    """Figures depend on the processor, and with them the places where lines break."""
    return NUMBER.sub("0", output).split()


def output_of(command, folder, env):
    shell = ["bash", "-c", f"exec 2>&1\n{command}"]
    output = subprocess.run(shell, cwd=folder, env=env, stdout=subprocess.PIPE, text=True, timeout=600).stdout
    output = output.replace(str(folder), "/project")
    for pattern, shown in STAND_INS:
        output = pattern.sub(shown, output)
    return output


@pytest.mark.parametrize("guide", GUIDES, ids=lambda page: page.stem)
def test_a_reader_gets_what_the_guide_shows(guide, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = dict(PYTHON_ENV)
    if guide.stem in PYTORCH_OF:
        env["PATH"] = f"{Path(python_with_pytorch(PYTORCH_OF[guide.stem])).parent}:{env['PATH']}"
    is_rewritten, commands = "REWRITE_WORDING" in os.environ, []

    def follow(block):
        language, text = block.groups()
        if named := FILE_NAME.match(text):
            (tmp_path / named[1]).write_text(text)
        if language != "console":
            return block[0]
        transcript = ""
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
            commands.append(command)
            output = output_of(command, tmp_path, env)
            assert is_rewritten or wording_of(output) == wording_of(shown), f"$ {command}\n{output}"
            transcript += f"$ {command}\n{output}"
        return f"```console\n{transcript}```"

    followed = BLOCK.sub(follow, guide.read_text())
    assert len(commands) >= 2
    if is_rewritten:
        guide.write_text(followed)
