"""Real faults of PyTorch, which are found in the releases that have them and pass in the others."""

import torch
from helpers import line_of, run_script
from whydiff.torch import diagnose


def test_compiled_argmin_of_a_transposed_tensor(tmp_path):
    """Issue 163929 of PyTorch."""

    def function(x):
        scale = x.abs().mean()
        x.tan_()
        x = x.t()
        return x.argmin(), scale

    x = torch.randn(4, 6)
    is_wrong = not torch.equal(torch.compile(function)(x.clone())[0], function(x.clone())[0])
    assert is_wrong or torch.__version__ > "2.8.0"
    report = diagnose(function, (x,), compile=True, repro=tmp_path / "repro")
    assert bool(report) != is_wrong, report
    if is_wrong:
        finding = report.findings[0]
        assert (finding.passes[0], line_of(finding.evidence["source"])) == ("inductor", "return x.argmin(), scale")
        assert len(finding.nodes) <= 3
        assert "FAIL" in run_script(tmp_path / "repro").stderr
