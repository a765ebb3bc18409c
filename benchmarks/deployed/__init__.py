"""The rows of deployed_models.py: models in the forms that people ship."""

import sys
from pathlib import Path

# For graph_builder.
sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
