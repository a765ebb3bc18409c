"""These run in an interpreter that has PyTorch. tests/python/test_torch.py starts them."""

import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
