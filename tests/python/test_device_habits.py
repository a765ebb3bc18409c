"""A seeded sample of `benchmarks/planted_faults.py`, which can run a failing case alone with `--only` and `--keep`."""

import pytest
from simulated.cases import cases
from simulated.scoring import judge


def sample(section, every):
    return pytest.mark.parametrize("case", cases(section)[::every], ids=lambda case: case.label)


def misses(chosen):
    return [f"{one.case.name}  {one.miss}" for one in map(judge, chosen) if one.miss]


@sample("healthy", 4)
def test_a_healthy_device_is_neither_blamed_nor_misdescribed(case):
    outcome = judge(case)
    assert (outcome.miss, outcome.wrong_fields) == ("", []), case.name


@pytest.mark.parametrize("storage", ["f32", "f16", "bf16", "i8"])
def test_a_product_shows_the_storage(storage):
    case = next(case for case in cases("healthy") if f":transformer:{storage}," in case.name)
    assert judge(case).arithmetic["storage"] == (storage, storage), case.name


def test_faults_as_small_as_the_rounding_are_named():
    # The step shares no factor with the cycle of kinds and types.
    chosen = [case for case in cases("small") if "x1" in case.groups][::3]
    missed = misses(chosen)
    assert len(missed) <= 0.05 * len(chosen), "\n".join(missed)


@sample("blocks", 5)
def test_a_fault_is_found_from_one_tensor_for_each_block(case):
    assert judge(case).miss == "", case.name


@sample("kernels", 5)
def test_a_wrong_kernel_is_one_finding(case):
    assert judge(case).miss == "", case.name


@sample("causes", 3)
def test_legal_arithmetic_that_ruins_an_output_is_named(case):
    assert judge(case).miss == "", case.name
