"""`whydiff kernel` on real OpenCL drivers. PoCL takes seconds to compile, so rusticl runs what needs no double."""

import re
import shlex

import numpy as np
import pytest
from kernel_cases import DEFECTS, SKIPPED_ITEM, Case, cases
from support import ROOT, call, causes, error, report, root

POCL = "opencl:pocl"
UNFUSED = "opencl:pocl,contract=off"
RUSTICL = "opencl:rusticl"
SCALE = """
__kernel void k(__global const float* x, __global float* y, float factor) {
  const size_t i = get_global_id(0);
  y[i] = factor * x[i];
}
"""
VALUES = np.linspace(1, 2, 8, dtype="f4")
SCALE_ARGS = [{"input": VALUES}, {"output": [8]}, {"real": 0.3}]


@pytest.fixture(autouse=True)
def rusticl_has_a_device(monkeypatch):
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")


def sides(reference=RUSTICL, target=RUSTICL):
    return "--reference", reference, "--target", target


@pytest.fixture
def write(tmp_path):
    def case_file(source, args=SCALE_ARGS, size=(8,), steps=1, options=""):
        (tmp_path / "k.cl").write_text(source)
        return Case("k", list(size), steps, args).write(tmp_path, options, tmp_path / "k.cl")

    return case_file


def test_lorenz_example_is_chaos_from_contraction():
    result = report("kernel", ROOT / "examples/lorenz/lorenz.toml", *sides(UNFUSED, POCL))
    assert (causes(result), root(result)["items"]) == (["chaotic"], [4, 5, 6, 7, 8, 9])
    items = result["kernel"]["items"]
    assert [item["verdict"] for item in items] == ["consistent"] * 4 + ["chaotic"] * 6
    assert [item["item"] for item in items if item.get("transient")] == [4]
    # Linearised about its fixed points, R = 16.73 decays at 0.26 in a unit of time, which is 100 steps.
    assert items[3]["lyapunov_exponent"] == pytest.approx(-0.0027, abs=0.0005)
    assert items[5]["lyapunov_exponent"] == pytest.approx(0.009, abs=0.002)
    assert all(200 < item["float_horizon"]["steps"] < item["double_horizon"]["steps"] for item in items[4:])
    difference = result["kernel"]["first_difference"]
    assert difference["sources"] == ["contraction"]
    assert difference["agreeing"] == {"reference": UNFUSED, "target": UNFUSED}
    curve = result["kernel"]["curves"][9]
    assert curve["steps"][-1] == 10000 and curve["separations"][0] < 1e-6 < 0.1 < max(curve["separations"])


def test_printed_setting_makes_two_devices_agree(tmp_path):
    case = cases()["logistic"].write(tmp_path)
    text = call("kernel", case, *sides(POCL, RUSTICL)).stdout
    assert text.startswith("PASS") and "chaotic  items 4-7" in text
    result = report("kernel", case, *shlex.split(re.search("--reference .*", text)[0]))
    assert causes(result) == ["consistent"] and "first_difference" not in result["kernel"]


@pytest.mark.parametrize("defect", ["constant off by 1e-3", "half-precision intermediate"])
def test_chaos_does_not_hide_a_defect(tmp_path, defect):
    result = report("kernel", cases()["logistic"].write(tmp_path, DEFECTS[defect]), *sides())
    assert (causes(result), root(result)["items"]) == (["wrong-result"], list(range(8)))


def test_double_builds_show_a_defect_below_float_rounding(tmp_path):
    result = report("kernel", cases()["logistic"].write(tmp_path, "-DERROR=1e-7"), *sides(POCL, RUSTICL))
    assert causes(result) == ["wrong-result"]
    assert all(item["score"] < 4 < 1e5 < item["double_score"] for item in result["kernel"]["items"])


@pytest.mark.parametrize("name", ["heat", "oscillator"])
def test_skipped_item_is_the_only_finding(tmp_path, name):
    case = cases()[name]
    short = Case(case.name, case.size, 20, case.args)
    result = report("kernel", short.write(tmp_path, DEFECTS["skipped work item"]), *sides())
    assert (causes(result), root(result)["items"]) == (["unwritten-output"], [SKIPPED_ITEM])


def test_atomic_sums_may_vary_within_rounding(tmp_path):
    assert causes(report("kernel", cases()["atomic_sum"].write(tmp_path), *sides())) == ["consistent"]


def test_kernel_without_real_is_judged_and_says_what_was_skipped(write):
    source = SCALE.replace("factor *", "factor * GAIN *").replace(
        "__kernel", "#ifndef GAIN\n#define GAIN 1\n#endif\n__kernel"
    )
    result = report("kernel", write(source, options="-DGAIN=(i==3?1.001f:1)"), *sides())
    assert (causes(result), root(result)["items"]) == (["wrong-result"], [3])
    assert len(result["kernel"]["skipped"]) == 1 and "smallest_double_defect" not in result["kernel"]


def test_fast_math_is_blamed_only_if_the_build_without_it_passes(write):
    lossy = "#ifdef __FAST_RELAXED_MATH__\ny[i] *= 1.001f;\n#endif\n#ifdef WRONG\nif (i == 2) y[i] += 1;\n#endif\n}"
    case = write(SCALE.replace("}", lossy), options="-cl-fast-relaxed-math -DWRONG")
    wrong, fast = report("kernel", case, *sides())["findings"]
    assert (wrong["cause"], wrong["items"]) == ("wrong-result", [2])
    assert (fast["cause"], fast["items"], fast["confirmed"]) == ("fast-math", [0, 1, 3, 4, 5, 6, 7], True)


def test_results_that_change_between_launches_are_nondeterministic(write):
    # Local memory is not cleared, so each launch reads what the last one left.
    source = """__kernel void k(__global float* y) {
      volatile __local uint launches[8];
      y[get_global_id(0)] = launches[get_local_id(0)]++ % 1021;
    }"""
    result = report("kernel", write(source, [{"output": [8]}]), *sides(POCL, POCL))
    assert (root(result)["cause"], root(result)["wrong_side"]) == ("nondeterministic", "both")


def test_glitch_that_does_not_recur_is_no_tipped_branch(write, monkeypatch):
    # With one thread, local memory remembers that the glitch has happened.
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "1")
    source = """__kernel void k(__global float* x) {
      volatile __local uint mark[1];
      x[0] += 1;
    #ifdef GLITCH
      if (x[0] == 7 && mark[0] != 0x5eed) { mark[0] = 0x5eed; x[0] = 100; }
    #endif
    }"""
    result = report("kernel", write(source, [{"state": np.zeros(1, "f4")}], [1], 20, "-DGLITCH"), *sides(POCL, POCL))
    assert (causes(result), root(result)["evidence"]["step"]) == (["nondeterministic"], 7)
    assert result["kernel"]["first_difference"]["sources"] == []


@pytest.mark.parametrize(("shift", "verdict"), [("1e-7f", "pass"), ("1e-3f", "fail")])
def test_branch_may_flip_only_at_its_boundary(write, shift, verdict):
    source = """#ifndef SHIFT
    #define SHIFT 0
    #endif
    __kernel void k(__global const float* x, __global int* y) {
      y[get_global_id(0)] = x[get_global_id(0)] > 0.5f - SHIFT;
    }"""
    args = [{"input": np.array([0.5, 0.4995, 0.1, 0.9], "f4")}, {"output": [4]}]
    assert report("kernel", write(source, args, [4], options=f"-DSHIFT={shift}"), *sides())["verdict"] == verdict


def test_floats_inside_a_kernel_of_integers_may_be_fused(write):
    source = """__kernel void k(__global int* rounds) {
      const float rate = 3.7f + 0.01f * get_global_id(0);
      int count = 0;
      for (float x = 0.3f; count < 500 && fabs(x - 0.5f) > 0.002f; ++count) x = rate * (x - x * x);
      rounds[get_global_id(0)] = count;
    }"""
    result = report("kernel", write(source, [{"output": [8]}]), *sides(POCL, RUSTICL))
    assert result["verdict"] == "pass" and result["kernel"]["first_difference"]["sources"] == ["contraction"]


def test_iteration_that_wanders_from_a_pole_is_no_defect(write):
    source = """__kernel void k(__global REAL* roots, REAL spacing) {
      REAL x = (get_global_id(0) + 1) * spacing;
      for (int i = 0; i < 40 && fabs(sin(x)) > 1e-5f; ++i) x -= tan(x);
      roots[get_global_id(0)] = x;
    }"""
    case = write(source, [{"output": [256]}, {"real": 0.0123}], [256])
    assert report("kernel", case, *sides(POCL, RUSTICL))["verdict"] == "pass"


def test_result_that_is_all_noise_does_not_excuse_a_defect(write):
    residual = "fma(x[i] * factor, 1 / factor, -x[i] * GAIN)"
    source = "#ifndef GAIN\n#define GAIN 1\n#endif\n" + SCALE.replace("factor * x[i]", residual)
    finding = root(report("kernel", write(source, options="-DGAIN=1.0001f"), *sides()))
    assert (finding["cause"], finding["items"]) == ("wrong-result", list(range(8)))


def test_kernel_need_not_survive_more_steps_than_the_case_has(write):
    source = """__kernel void k(__global float* x, __global int* step) {
      x[0] = 3.9f * (x[0] - x[0] * x[0]);
      if (++step[0] > 100) ((volatile __global float*)x)[1L << 44] = 1;
    }"""
    case = write(source, [{"state": np.array([0.3], "f4")}, {"state": np.zeros(1, "i4")}], [1], steps=100)
    result = report("kernel", case, *sides(POCL, RUSTICL))
    assert causes(result) == ["chaotic"] and "SIGSEGV" in result["kernel"]["skipped"][-1]


def test_defect_at_one_step_of_the_run_is_found(write):
    source = """__kernel void k(__global ulong* s) {
      s[0] += 1;
      s[1] = s[1] * 6364136223846793005UL + 1;
    #ifdef RARE
      if (s[0] == 177) s[1] ^= 1;
    #endif
    }"""
    case = write(source, [{"state": np.array([[0, 2**63]], "u8")}], [1], steps=300, options="-DRARE")
    finding = root(report("kernel", case, *sides()))
    assert (finding["cause"], finding["evidence"]["step"]) == ("wrong-result", 177)


def test_nan_everywhere_is_no_pass(write):
    assert causes(report("kernel", write(SCALE.replace("factor * x[i]", "sqrt(-x[i])")), *sides())) == ["unmeasured"]


def test_crash_is_a_finding(write):
    source = SCALE.replace("}", "#ifdef FAULT\n((volatile __global float*)y)[1L << 44] = 1;\n#endif\n}")
    # With a state and two devices, the reference's experiments are under way when the target dies.
    case = write(source, [{"state": VALUES}, {"next": 0}, {"real": 0.3}], steps=9, options="-DFAULT")
    (finding,) = report("kernel", case, *sides(POCL, RUSTICL))["findings"]
    assert (finding["cause"], finding["wrong_side"]) == ("crash", "target")


def test_hang_is_a_finding(write):
    source = SCALE.replace("}", "while (((volatile __global float*)y)[i] > 0) {}\n}")
    finding = root(report("kernel", write(source), *sides(POCL, RUSTICL), "--timeout", 2))
    assert (finding["cause"], finding["wrong_side"]) == ("hang", "reference")


def test_build_error_shows_the_log_with_the_files_own_lines(write):
    done = call("kernel", write(SCALE.replace("factor * x", "missing * absent")), *sides())
    assert done.returncode == 2
    assert "k.cl:4:" in done.stderr and "missing" in done.stdout and "absent" in done.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (SCALE_ARGS[:2], "k(float* x, float* y, float factor) takes 3 arguments, but the case's args has 2"),
        ([*SCALE_ARGS[:2], {"int": 3}], "`float factor`, but the case gives `int`"),
        ([{"real": 1.0}, *SCALE_ARGS[1:]], "`float* x`, but the case gives `real`"),
        ([{"input": np.arange(8)}, *SCALE_ARGS[1:]], "holds i64. Save it as f32"),
        ([SCALE_ARGS[0], {"output": [4]}, SCALE_ARGS[2]], "writes past the end of y"),
        ([SCALE_ARGS[0], {"next": 0}, SCALE_ARGS[2]], "line 7: next = 0 must give the position, from 0, of a state"),
        ([SCALE_ARGS[0], SCALE_ARGS[0], SCALE_ARGS[2]], "no state and no output"),
    ],
)
def test_arguments_that_do_not_fit(write, args, message):
    assert message in error("kernel", write(SCALE, args), *sides())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"k"', '"other"', 'has no kernel "other". It has k.'),
        ('"k"', '["k", "other"]', "--time-axis"),
        ("steps = 1", "step = 1", 'line 4: a case has no key "step"'),
        ("steps = 1", "version = 2", "only version 1"),
        ("steps = 1", "local = [3]", "must divide global"),
        ("steps = 1", "steps = 5", "no state"),
        ("[8]", "[8", "not valid TOML"),
    ],
)
def test_bad_case_files(write, old, new, message):
    case = write(SCALE)
    case.write_text(case.read_text().replace(old, new, 1))
    assert message in error("kernel", case, *sides())


def test_more_local_memory_than_the_device_has_is_no_crash(write):
    case = write(SCALE.replace("factor)", "factor, __local float* tile)"), [*SCALE_ARGS, {"local": 10**8}])
    assert "need 400000000 bytes of local memory" in error("kernel", case, *sides(POCL, POCL))


def test_files_saved_on_windows_and_in_numpys_default_type(write):
    case = write(SCALE, [{"input": VALUES.astype("f8")}, *SCALE_ARGS[1:]])
    for path, start in ((case, "version = 1\n"), (case.with_suffix(".cl"), "")):
        path.write_bytes((start + path.read_text()).replace("\n", "\r\n").encode("utf-8-sig"))
    result = report("kernel", case, *sides())
    assert causes(result) == ["consistent"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [("ort", "no OpenCL device"), ("opencl:absent", "there is only"), ("opencl:pocl,contract=1", "one of: on, off")],
)
def test_bad_specs(write, spec, message):
    assert message in error("kernel", write(SCALE), *sides(RUSTICL, spec))


def test_sum_that_is_never_added_to_is_unwritten_unless_its_terms_went_elsewhere(write, tmp_path):
    source = SCALE.replace("y[i] =", "\n#ifdef SKIP\nif (i != 5)\n#endif\ny[i] +=")
    finding = root(report("kernel", write(source, options="-DSKIP"), *sides()))
    assert (finding["cause"], finding["items"]) == ("unwritten-output", [5])
    args = [{"input": np.linspace(-1, 1, 32, dtype="f4")}, {"output": [64]}, {"int": 64}]
    case = Case("histogram", [32], 1, args).write(tmp_path, "-DERROR=0.2")
    assert causes(report("kernel", case, *sides())) == ["wrong-result"]


def test_a_fault_that_spreads_is_not_taken_for_rounding(tmp_path, rng):
    source = """kernel void advance(global const REAL* u, global REAL* next) {
      int i = get_global_id(0);
      next[i] = (u[i] + u[i == 0 ? LEFT_OF_FIRST : i - 1] + u[min(i + 1, 19)]) / 3;
    }"""
    (tmp_path / "heat.cl").write_text(source.replace("LEFT_OF_FIRST", "0"))
    (tmp_path / "port.cl").write_text(source.replace("LEFT_OF_FIRST", "19"))
    np.save(tmp_path / "u.npy", (np.arange(20) + rng.uniform(1, 2, 20)).astype("f4"))
    case = tmp_path / "case.toml"
    case.write_text(
        'source = "heat.cl"\nkernel = "advance"\nglobal = [20]\nsteps = 100\n'
        'args = [{ state = "u.npy" }, { next = 0 }]\n[target]\nsource = "port.cl"\n'
    )
    command = ["kernel", case, "--reference", "opencl:pocl", "--target", "opencl:pocl"]
    first, second, *_ = report(*command)["kernel"]["items"]
    assert (first["verdict"], second["verdict"]) == ("wrong-result", "consistent")
    assert second["parting_step"] < 10 and second["float_horizon"]["steps"] == 100
    assert re.search(r"^ *1 +inherits ", call(*command, "--verbose").stdout, re.MULTILINE)
