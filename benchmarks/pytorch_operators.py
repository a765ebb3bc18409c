"""`whydiff.torch.diagnose` on the sample inputs with which PyTorch tests its own operators."""

import argparse
import itertools
import json
import re
import warnings
from collections import Counter

import torch
from torch.testing._internal.common_methods_invocations import op_db
from whydiff.torch import diagnose

# These give garbage or no tensor, or compile CUDA code.
LEFT_OUT = re.compile("empty|broadcast_shapes|jiterator")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", default="", help="a regular expression")
    parser.add_argument("--types", nargs="+", default=["float32", "bfloat16", "float16"])
    parser.add_argument("--samples", type=int, default=3, help="the most for each operator and type")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--backward", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    outcomes: Counter[str] = Counter()
    chosen = [one for one in op_db if re.search(given.names, one.full_name) and not LEFT_OUT.search(one.name)]
    for operator, dtype in itertools.product(chosen, (getattr(torch, name) for name in given.types)):
        types = operator.supported_backward_dtypes if given.backward else operator.supported_dtypes
        if dtype not in types(given.device) or (given.backward and not operator.supports_autograd):
            continue
        torch.manual_seed(0)
        samples = list(operator.sample_inputs(given.device, dtype, requires_grad=given.backward))
        for sample in samples[:: len(samples) // given.samples + 1]:
            try:
                report = diagnose(operator.op, (sample.input, *sample.args), sample.kwargs, backward=given.backward)
            except Exception as error:
                outcomes["raised"] += 1
                print(operator.full_name, dtype, "raised", type(error).__name__, str(error)[:150])
                continue
            cause = report.findings[0].cause
            outcomes["pass" if report else f"{report.verdict}: {cause}"] += 1
            outcomes["with unchecked calls"] += bool(json.loads(report.to_json()).get("unchecked"))
            if not report:
                print(operator.full_name, dtype, cause, report if given.verbose else report.findings[0].summary)
    print(dict(outcomes))


if __name__ == "__main__":
    main()
