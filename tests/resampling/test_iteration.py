"""Iterated replicates are those that Gram matrices give, to a small share of an SE."""

from unittest import mock

import numpy as np
import pytest

from cvboot.resampling import iteration
from cvboot.resampling.iteration import Iteration
from tests.support import mixed_data, replicates

DATA = mixed_data(n=1000)
ROW = np.arange(len(DATA))
LOGISTIC = "'sick ~ x + z + arm' --family binomial"
LINEAR = "'y ~ x + z + arm'"


def iterated(options, data):
    """The replicates, and how many batches were iterated."""
    with (
        mock.patch.multiple(iteration, _FEWEST_ROWS=0, _FEWEST_COLUMNS=0, _LEAST_WORK=0),
        mock.patch.object(
            Iteration, "shortcut", autospec=True, side_effect=Iteration.shortcut
        ) as spy,
    ):
        return replicates(f"bootstrap - {options} -B 40", data), spy.call_count


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        (f"{LINEAR} --weights v --stratify arm", {"v": np.exp(DATA.w)}),
        (f"{LINEAR} --group g", {"g": ROW // 3, "y": 1e-60 * DATA.y}),
        (LINEAR, {"z": np.exp(3 * DATA.z), "arm": np.where(ROW < 1, "r", DATA.arm)}),
        # The first row's leverage hides that of the next.
        (LINEAR, {"z": (ROW < 2) + 100.0 * (ROW < 1)}),
        (f"{LOGISTIC} --at x=1,z=0,arm=a", {}),
        # A resample that lacks the category's one event has no maximum.
        (LOGISTIC, {"arm": ROW < 200, "sick": np.where(ROW < 200, ROW < 1, DATA.sick)}),
        ("'visits ~ x + offset(z)' --family poisson --group g", {"g": ROW // 2, "z": DATA.z / 9}),
    ],
)
def test_iteration_and_gram_matrices_agree(options, columns):
    data = DATA.assign(**columns)
    (found, batches), exact = (
        iterated(options, data),
        replicates(f"bootstrap - {options} -B 40", data),
    )
    assert batches
    assert found.isna().equals(exact.isna())
    assert ((found - exact).abs() / exact.std()).max().max() < 0.005


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        (f"{LINEAR} --group site", {}),
        (f"{LINEAR} --ci student", {}),
        (f"{LINEAR} --method block --ci percentile", {}),
        (LINEAR, {"y": DATA.x}),
        ("'y ~ arm'", {"y": np.where(DATA.arm == "a", 1e-6, 1) * DATA.y}),
    ],
)
def test_what_iteration_cannot_vouch_for_is_solved_exactly(options, columns):
    assert not iterated(options, DATA.assign(**columns))[1]


def test_a_job_that_is_quick_without_iteration_is_solved_exactly():
    with mock.patch.object(Iteration, "shortcut", side_effect=AssertionError):
        assert len(replicates(f"bootstrap - {LOGISTIC} -B 20", mixed_data(n=6000))) == 20
