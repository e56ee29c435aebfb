"""Counts of the distinct rows give what counts of all the rows give."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

from cvboot.data.categories import Categories
from cvboot.resampling import distinct_rows as module
from cvboot.resampling.distinct_rows import distinct_rows
from cvboot.resampling.schemes import Pairs
from cvboot.splits.units import Units
from tests.support import answer, close_to

N = 800
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RNG.choice([0, 1, 2, 7], N, p=[0.3, 0.3, 0.3, 0.1]),
        "arm": ["rare"] * 2 + list(RNG.choice(["a", "b"], N - 2)),
        "w": RNG.choice([1, 2.5], N),
    }
)
MOMENTS = "--stat \"mean(y[arm == 'b']) / mean(y[arm == 'a'])\" --stat mean(y) --stat cor(y,w)"
RANKS = "--stat quantile(y,0.9) --stat 'mean(y[y > mean(y)])' --stat \"sum(w[arm != 'a'])\""


@pytest.mark.parametrize(
    "options",
    [
        MOMENTS,
        f"{MOMENTS} --ci bca --weights w --stratify arm",
        f"{RANKS} --weights w",
        f"{RANKS} --stratify arm",
        "'y ~ arm + w' --at arm=b,w=2",
        "'y ~ arm' --weights w --ci student",
        "'y ~ arm + w' --ci bca --stat median(y) --stratify arm",
        "'I(y > 1) ~ arm + w' --family binomial --ci student --stat mean(y)",
        "'y ~ arm + offset(log(w))' --family poisson --ci bca",
        "'y ~ arm + w' --refit",
    ],
)
def test_the_same_draws_give_the_same_answer(options):
    labels = DATA.groupby(list(DATA), sort=False).ngroup().to_numpy()

    def counts_of_rows(scheme, rng, size, copies):
        assert copies.tolist() == np.bincount(labels).tolist()
        strata = None if scheme.units.strata is None else scheme.units.strata[labels]
        counts = Pairs(Units(N, strata=strata), np.arange(N)).draw(rng, size).counts
        return counts @ np.eye(len(copies))[labels]

    command = f"bootstrap - {options} -B 30 --level 0.5"
    expected = answer(command, DATA)
    with (
        mock.patch.object(module, "_FEWEST_ROWS", 0),
        mock.patch.object(Pairs, "_counts_of_copies", autospec=True) as draw,
    ):
        draw.side_effect = counts_of_rows
        assert answer(command, DATA) == close_to(expected, rel=1e-6)
    assert draw.called


def test_counts_are_multinomial_within_strata_and_small_ones_are_rescaled():
    copies, strata = np.array([300, 2, 700, 1, 1, 5]), np.array([0, 2, 0, 2, 3, 4])
    scheme = Pairs(Units(6, strata=strata, copies=copies), np.arange(6))
    counts = scheme.draw(np.random.default_rng(0), 20_000).counts
    assert np.allclose(counts @ np.eye(5)[strata], np.bincount(strata, copies))
    assert counts.mean(axis=0) == pytest.approx(copies, rel=0.02)
    assert counts.var(axis=0) == pytest.approx([210, 1, 210, 1, 0, 0], rel=0.05)


def test_rows_are_equal_only_if_every_column_is():
    columns = [np.array([1, np.nan, 1, np.nan, 1]), Categories(np.array([0, 0, 1, 0, 0]), "ab")]
    rows, copies = distinct_rows(columns, 3)
    assert (rows.tolist(), copies.tolist()) == ([0, 1, 2], [2, 2, 1])
    assert distinct_rows(columns, 2) is None
    with mock.patch.object(module, "row_keys", return_value=np.zeros(5, np.uint64)):
        assert distinct_rows(columns, 3) is None


@pytest.mark.parametrize("zeros", [0, 0.9])
def test_a_sample_shows_that_rows_are_not_few(zeros):
    values = np.maximum(np.linspace(0, 1, 100_000) - zeros, 0)
    with mock.patch.object(module, "row_keys", wraps=module.row_keys) as keys:
        assert distinct_rows([values], 3_000) is None
    assert keys.call_count == 1
