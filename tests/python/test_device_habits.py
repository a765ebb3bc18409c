"""A seeded sample of `benchmarks/planted_faults.py`, which can run a failing case alone with `--only` and `--keep`."""

import pytest
from simulated.cases import cases
from simulated.scoring import judge


def sample(section, every):
    return pytest.mark.parametrize("case", cases(section)[::every], ids=lambda case: case.label)


# Known to go wrong, as docs/method.md says of the arithmetic. A case that is mended must leave its list.
MISDESCRIBED = ["healthy-204"]
UNSEEN = ["small-000", "small-009", "small-012", "small-072", "small-081", "small-111", "small-189", "small-216"]


def missed(outcomes):
    return [one.case.label for one in outcomes if one.miss]


def test_healthy_devices_are_neither_blamed_nor_misdescribed():
    outcomes = [judge(case) for case in cases("healthy")[::4]]
    assert missed(outcomes) == []
    # f16 operands have the digits of tf32.
    wrong = [one for one in outcomes if set(one.wrong_fields) - {"operands is f16, not tf32"}]
    assert [one.case.label for one in wrong] == MISDESCRIBED


@pytest.mark.parametrize("storage", ["f32", "f16", "bf16", "i8"])
def test_a_product_shows_the_storage(storage):
    case = next(case for case in cases("healthy") if f":transformer:{storage}," in case.name)
    assert judge(case).arithmetic["storage"] == (storage, storage), case.name


def test_faults_as_small_as_the_rounding_are_named():
    # The step shares no factor with the cycle of kinds and types.
    chosen = [case for case in cases("small") if "x1" in case.groups][::3]
    assert missed(map(judge, chosen)) == UNSEEN


@pytest.mark.parametrize(
    ("seed", "label"),
    [
        (2, "healthy-028"),  # Cuts that only their mean shows, in fused groups.
        (2, "healthy-061"),  # Cuts beside weights that were rounded on the host.
        (3, "healthy-036"),  # Sums that are cut in lanes.
        (2, "healthy-119"),  # Rows of equal pixels, whose f16 sums round alike.
        (2, "healthy-207"),  # A grid that turns small probabilities into zeros.
        (2, "healthy-241"),  # Four sums, whose grid only their input shows.
        (3, "small-056"),  # A gain that more than makes up for the cuts.
        (3, "small-112"),  # A gain that a fusion would have too, but with more scatter.
        (2, "small-062"),  # A lost term under the scatter of f16 sums.
    ],
)
def test_a_habit_and_a_fault_that_look_alike_are_told_apart(seed, label):
    case = next(case for case in cases(label.partition("-")[0], seed) if case.label == label)
    assert judge(case).miss == "", case.name


@sample("blocks", 4)
def test_a_fault_is_found_from_one_tensor_for_each_block(case):
    assert judge(case).miss == "", case.name


@sample("kernels", 5)
def test_a_wrong_kernel_is_one_finding(case):
    assert judge(case).miss == "", case.name


@sample("causes", 3)
def test_legal_arithmetic_that_ruins_an_output_is_named(case):
    assert judge(case).miss == "", case.name
