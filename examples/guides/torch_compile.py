"""Writes the input for docs/guides/torch-compile.md: the distances from 4 depots to 6 shops."""

import torch

torch.manual_seed(0)
torch.save(400 * torch.rand(4, 6), "distances.pt")
print("Wrote distances.pt")
