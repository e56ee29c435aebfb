"""Sparse elimination solves what whole matrices do, and so serves seasons of many levels."""

import numpy as np
import pytest

from cvboot.models.sparse_grams import Pattern, outer_products
from tests.models.test_running import assert_same, refits_of
from tests.support import ar_series, predictions


def test_elimination_gives_least_squares():
    rng = np.random.default_rng(0)
    levels = np.eye(12)[np.arange(60) % 12].T
    z = np.vstack([levels - 0.5 * np.roll(levels, 1, axis=0), rng.normal(size=(2, 60))])
    pattern = Pattern.of(np.abs(z) @ np.abs(z).T > 0)
    found = pattern.eliminate(outer_products(z, pattern).sum(axis=-1, keepdims=True))
    x, point = z[:-1].T, rng.normal(size=13)
    beta, rss = np.linalg.lstsq(x, z[-1])[:2]
    assert len(pattern.left) < 14 * 15 / 2
    assert found.pivots[-1] == pytest.approx(rss)
    assert -found.residual_weights(np.array([[13]]))[:-1, 0, 0] == pytest.approx(beta)
    assert found.leverages(point[:, None]) == pytest.approx(point @ np.linalg.solve(x.T @ x, point))


@pytest.mark.parametrize(
    "options",
    [
        "--ar 0 --window 70 --horizon 3 --last 6",
        "--ar 1 --weights w --horizon 3 --last 2",
        "--ar 2 --last 1",
    ],
)
def test_a_season_with_holes_agrees_with_refits(options):
    data = ar_series(n=130).drop([60, 80, 81, 127]).assign(w=lambda d: 1 + d.index % 5)
    command = f'lfo - "y ~ season(16) + x + offset(w)" --time t {options}'
    assert refits_of(command, data) == 0
    assert_same(predictions(command, data), predictions(f"{command} --refit", data), 1e-5)


def test_origins_that_lack_levels_or_the_baseline_forecast_only_what_refits_do():
    data = ar_series(n=60)
    data["g"] = list("bcd" * 10 + "bea" * 10)
    command = 'lfo - "y ~ g + x" --ar 0 --min-train 20'
    found = predictions(command, data)
    assert refits_of(command, data) == 0
    assert not {32, 33} & set(found.row)
    assert_same(found, predictions(f"{command} --refit", data), 1e-9)
