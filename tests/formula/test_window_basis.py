"""In lfo, each window learns its own knots, medians and rare levels."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

from cvboot.formula.splines import spline_columns
from tests.models.test_running import assert_same, refits_of
from tests.support import answer, ar_series, predictions


def series(n=70):
    data, rng = ar_series(n=n).drop([33, 34]), np.random.default_rng(1)
    data["g"] = rng.choice(list("abcd"), len(data), p=[0.1, 0.4, 0.4, 0.1])
    is_known = rng.random(len(data)) > 0.2
    return data.assign(m=data.x.where(is_known), c=data.g.where(is_known), w=1 + data.index % 3)


@pytest.mark.parametrize("degree", [2, 3, 5])
def test_splines_are_scipys_for_each_set_of_knots(degree):
    knots = np.array([[0, 0.2, 0.2, 0.7, 1], [-1, 0, 0.1, 0.5, 2]])
    x = np.tile(np.linspace(-2, 3, 51), (2, 1))
    for own, found in zip(knots, spline_columns(x, knots, degree, False), strict=True):
        expected = BSpline(np.pad(own, degree, "edge"), np.eye(4 + degree)[:, 1:], degree)(x[0])
        assert found == pytest.approx(expected.T)


@pytest.mark.parametrize(
    "model",
    [
        '"y ~ ns(x, df=4) + offset(w)" --weights w --last 4',
        '"y ~ bs(t, df=4) + lag(y)" --ar 0 --window 30 --horizon 3 --last 8',
        '"y ~ bs(pmax(x, 0), df=5) + ns(impute(m^3), df=2)" --ar 0 --last 8',
        '"y ~ lump(g, 3)" --ar 0 --window 25 --last 25',
        '"y ~ impute(c)" --ar 0 --window 25 --last 25',
    ],
)
def test_learned_terms_agree_with_refits_and_need_none(model):
    data, command = series(), f"lfo - {model} --time t"
    assert refits_of(command, data) == 0
    assert_same(predictions(command, data), predictions(f"{command} --refit", data), 1e-6)


def test_later_predictors_move_no_knot_median_or_level():
    data, command = series(), 'lfo - "y ~ ns(x, df=3) + impute(m) + lump(g, 4)" --ar 0 --time t'
    before = predictions(f"{command} --min-train 30", data)
    data.loc[55:, ["x", "m", "g"]] = [3.1, -2.7, "a"]
    after = predictions(f"{command} --min-train 30", data)
    assert_same(after[after.time < 1955], before[before.time < 1955], 1e-9)


@pytest.mark.parametrize("options", ["--ar 0 --weights w", "--ar 1"])
def test_each_origin_is_listed_as_a_refit_lists_it(options):
    command = f'lfo - "y ~ lump(g, 2) + x" --time t --last 2 --per-fold --metric mae {options}'
    fast, slow = (answer(command + more, series())["models"][0] for more in ("", " --refit"))
    for found, expected in zip(fast["folds"], slow["folds"], strict=True):
        assert found.pop("parameters") == pytest.approx(expected.pop("parameters"), abs=1e-5)
        assert found == pytest.approx(expected, abs=1e-5)
