"""Devices simulated in NumPy. They share no code with whydiff's own simulation, which they are there to test."""

import sys
from pathlib import Path

# For graph_builder.
sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
