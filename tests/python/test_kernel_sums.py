"""`whydiff kernel` on sums in another order, and on small results beside large ones."""

import numpy as np
import pytest
from kernel_cases import Case
from support import causes, report, root

ROWS = 2
# The reference adds in pairs. The target's options choose its order and its defect.
SUMS = """
#ifndef TERM
#define TERM(i) x[i]
#endif
#define HALF(v) as_float((as_uint((float)(v)) + 0x1000) & 0xffffe000)

__kernel void k(__global const TYPE* x, __global const TYPE* y, __global TYPE* sums, int n) {
  const int first = get_global_id(0) * n;
  TYPE sum = 0, lost = 0, partial[32];
  for (int i = 0; i < n; ++i) {
    TYPE term = TERM(first + i);
#ifdef DROP
    if (first > 0 && i == 7) term = 0;
#endif
#ifdef TWICE
    if (first > 0 && i == n - 1) term *= 2;
#endif
#ifdef HALF_TERMS
    term = HALF(term);
#endif
#if defined(SERIAL)
    sum += term;
#elif defined(KAHAN)
    const TYPE next = sum + (term - lost);
    lost = (next - sum) - (term - lost);
    sum = next;
#else
    int level = 0;
    for (; i >> level & 1; ++level) term += partial[level];
    partial[level] = term;
    if (i == n - 1) {
      for (level = 0; n >> level; ++level) sum += n >> level & 1 ? partial[level] : 0;
    }
#endif
#ifdef HALF_SUM
    sum = HALF(sum);
#endif
  }
  sums[get_global_id(0)] = sum;
}
"""
DATA = {
    "positive": lambda rng, n: rng.uniform(0.5, 1, (ROWS, n)),
    "equal": lambda rng, n: np.full((ROWS, n), 0.1),
    "signed": lambda rng, n: rng.normal(size=(ROWS, n)),
    "cancelling": lambda rng, n: np.hstack([half := rng.uniform(0.5, 1, (ROWS, n // 2)), -half]),
}
TERMS = {"sum": "x[i]", "dot": "x[i] * y[i]", "exp": "exp(x[i])"}


@pytest.fixture
def judge(tmp_path):
    def run(source, args, size, options, steps=1):
        (tmp_path / "k.cl").write_text(source)
        case = Case("k", [size], steps, args).write(tmp_path, options, tmp_path / "k.cl")
        return report("kernel", case, "--reference", "opencl:pocl", "--target", "opencl:pocl")

    return run


@pytest.fixture
def judge_sum(judge, rng):
    def run(options, data="positive", length=1024, term="sum", real="float"):
        x, y = (DATA[kind](rng, length).astype("f4") for kind in (data, "positive"))
        args = [{"input": x}, {"input": y}, {"output": [ROWS]}, {"int": length}]
        source = f"#define TYPE {real}\n#define TERM(i) {TERMS[term]}\n{SUMS}"
        return judge(
            source,
            args,
            ROWS,
            options,
        )

    return run


@pytest.mark.parametrize(
    ("data", "length", "term", "real"),
    [
        ("positive", 1024, "sum", "REAL"),
        ("positive", 10000, "dot", "float"),
        ("equal", 4096, "sum", "float"),
        ("cancelling", 4096, "sum", "float"),
        ("signed", 5000, "exp", "float"),
    ],
)
def test_serial_sum_is_another_order(judge_sum, data, length, term, real):
    result = judge_sum("-DSERIAL", data, length, term, real)
    assert causes(result) == ["consistent"]
    assert length / 3 < root(result)["evidence"]["sum_terms"] < 6 * length


def test_compensated_sum_is_another_order(judge_sum):
    assert causes(judge_sum("-DKAHAN", "cancelling")) == ["consistent"]


@pytest.mark.parametrize(
    ("defect", "data", "length", "real", "items"),
    [
        ("DROP", "positive", 1024, "REAL", [1]),
        ("DROP", "positive", 10000, "float", [1]),
        ("TWICE", "cancelling", 8192, "float", [1]),
        ("HALF_SUM", "signed", 4096, "float", [0, 1]),
        ("HALF_TERMS", "positive", 4096, "float", [0, 1]),
    ],
)
def test_order_excuses_no_wrong_term(judge_sum, defect, data, length, real, items):
    finding = root(judge_sum(f"-DSERIAL -D{defect}", data, length, real=real))
    assert (finding["cause"], finding["items"]) == ("wrong-result", items)


VARIANCE = """
__kernel void k(__global const float* x, __global float* variance) {
  float mean = 0, squares = 0;
  for (int pass = 0; pass < 2; ++pass) {
    float total = 0;
    for (int block = 0; block < 64; ++block) {
      float part = 0;
      for (int i = 64 * block; i < 64 * block + 64; ++i) {
        const float term = pass ? (x[i] - mean) * (x[i] - mean) : x[i];
#ifdef SERIAL
        total += term;
#else
        part += term;
#endif
      }
      total += part;
    }
    if (pass) squares = total; else mean = total / 4096;
  }
  *variance = squares / 4096;
}
"""


def test_sum_of_terms_that_zeros_do_not_remove(judge, rng):
    args = [{"input": rng.uniform(0, 1, 4096).astype("f4")}, {"output": [1]}]
    assert root(judge(VARIANCE, args, 1, "-DSERIAL"))["evidence"]["sum_terms"] > 1000


WEATHER = """
__kernel void k(__global float2* air, __global int* steps) {
  const int i = get_global_id(0);
  const int step = ++steps[i];
#ifdef TARGET
  air[i].x = air[i].x * 0.3f + air[i].x * 0.7f + sin((float)step);
  if (step >= FIRST && step <= LAST) air[i].y *= GAIN;
#else
  air[i].x += sin((float)step);
#endif
  air[i].y = 0.9f * air[i].y + 1e-6f;
}
"""


@pytest.mark.parametrize(("first", "last", "gain"), [(1, 300, 1), (1, 300, 1.001), (177, 177, 0)])
def test_small_component_is_judged_at_its_own_scale(judge, rng, first, last, gain):
    air = (rng.uniform(0.9, 1.1, (4, 2)) * [101325, 1e-5]).astype("f4")
    options = f"-DTARGET -DFIRST={first} -DLAST={last} -DGAIN={float(gain)}f"
    finding = root(judge(WEATHER, [{"state": air}, {"state": np.zeros(4, "i4")}], 4, options, steps=300))
    assert finding["cause"] == ("consistent" if gain == 1 else "wrong-result")
    if gain != 1:
        assert finding["evidence"]["variable"][1] == 1 and first <= finding["evidence"]["step"] <= last
