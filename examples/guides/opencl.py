"""Writes the files for docs/guides/opencl.md: a folder of OpenCL drivers that are registered wrongly."""

from pathlib import Path

vendors = Path("vendors")
vendors.mkdir(exist_ok=True)
# Left behind by a driver that was removed.
(vendors / "old-gpu.icd").write_bytes(b"/opt/old-gpu/lib/libOldGpuOpenCL.so\n")
# Saved by an editor on Windows.
(vendors / "pocl.icd").write_bytes(b"libpocl.so.2\r\n")
print("Wrote vendors/old-gpu.icd and vendors/pocl.icd")
