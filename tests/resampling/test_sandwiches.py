"""The sandwiches and their sums of products, on plain arrays, against statsmodels."""

from unittest import mock

import numpy as np
import pytest
import statsmodels.api as sm

from cvboot.data.categories import Categories
from cvboot.resampling import products, sandwiches
from cvboot.resampling.products import Products
from cvboot.splits.units import Units

RNG = np.random.default_rng(0)
X, Y = sm.add_constant(RNG.normal(size=(40, 2))), RNG.normal(size=40)


@pytest.mark.parametrize("table_bytes", [0, 2**20])
def test_hc3_under_counts_is_hc3_of_the_repeated_rows(table_bytes):
    counts = RNG.poisson(1, (3, 40))
    fits = [
        sm.OLS(np.repeat(Y, own), np.repeat(X, own, axis=0)).fit(cov_type="HC3") for own in counts
    ]
    residuals = np.array([Y - X @ fit.params for fit in fits])
    with mock.patch.object(products, "_MOST_TABLE_BYTES", table_bytes):
        sums = Products(X, Units(40))
        inverse = np.linalg.inv(sums.grams(counts * 1.0))
        meat = sandwiches.hc3_meat(
            sums, counts * 1.0, lambda span: residuals[:, span].copy(), inverse, 3
        )
    assert sandwiches.standard_errors(np.eye(3), inverse, meat) == pytest.approx(
        np.array([f.bse for f in fits])
    )


def test_the_cluster_sandwich_from_sums_of_products_is_statsmodels():
    groups = np.arange(40) % 8
    units = Units(40, Categories(groups, list("abcdefgh")))
    fit = sm.OLS(Y, X).fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
    sums = Products(X, units)
    scores = units.sums(X * Y[:, None]) - sums.times(sums.table.values[None], fit.params[None])
    meat = sandwiches.cluster_meat(scores)
    assert sandwiches.standard_errors(np.eye(3), fit.normalized_cov_params[None], meat)[
        0
    ] == pytest.approx(fit.bse)
