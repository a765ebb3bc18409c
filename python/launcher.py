#!python
"""Becomes the program, which a wheel keeps inside the package so that it finds the libraries bundled there."""

import importlib.util
import os
import signal
import sys

# Importing the package would load the extension module for nothing.
package = importlib.util.find_spec("whydiff")
folders = [
    folder
    for folder in (package and package.submodule_search_locations) or []
    if os.path.isfile(f"{folder}/bin/whydiff")
]
if not folders:
    print("whydiff: its package is missing, or is hidden by another of that name on PYTHONPATH.", file=sys.stderr)
    sys.exit(2)
# Python ignores these, and the program would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(f"{folders[0]}/bin/whydiff", sys.argv)
