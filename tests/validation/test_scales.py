"""y beside log(y) or sqrt(y), all scored on the scale of y."""

import numpy as np
import pytest
from scipy import stats

from tests.support import answer, close_to, estimates, mixed_data, predictions, refusal

DATA = mixed_data(2, 80)
DATA["y"] = np.exp(1 + 0.8 * DATA.x + 0.3 * DATA.w)


def beside_y(response, options=""):
    """A transformed model's predictions when alone, and when beside the plain one."""
    alone = predictions(f'cv - "{response} ~ x" {options}', DATA)
    both = predictions(f'cv - "y ~ x" "{response} ~ x" {options}', DATA)
    return alone, both[80:].reset_index()


@pytest.mark.parametrize(
    ("response", "unit", "shift"),
    [("log(y)", 1, 0), ("log10(y)", np.log(10), 0), ("log1p(y)", 1, 1), ("log(y + 2)", 1, 2)],
)
def test_a_logarithm_is_carried_back_as_a_lognormal(response, unit, shift):
    alone, carried = beside_y(response)
    lognormal = stats.lognorm(alone.sd * unit, -shift, np.exp(alone.predicted * unit))
    assert carried.observed.to_numpy() == pytest.approx(DATA.y)
    assert carried.predicted.to_numpy() == pytest.approx(lognormal.mean())
    assert carried.sd.to_numpy() == pytest.approx(lognormal.std())
    assert carried.log_score.to_numpy() == pytest.approx(-lognormal.logpdf(DATA.y))
    mae = estimates(f'cv - "y ~ x" "{response} ~ x" --metric mae', DATA)[1]
    assert mae == pytest.approx(np.abs(DATA.y - lognormal.median()).mean())


def test_a_square_root_is_carried_back():
    alone, carried = beside_y("sqrt(y)")
    assert carried.predicted.to_numpy() == pytest.approx(alone.predicted**2 + alone.sd**2)
    assert carried.log_score.to_numpy() == pytest.approx(alone.log_score + np.log(2 * DATA.y**0.5))


@pytest.mark.parametrize(
    "options", ["cv", "loocv --metric mae", "cv --predictive t --metric log-score", "cv --nested"]
)
def test_the_shortcut_agrees_with_refits(options):
    command = f'{options} - "log(y) ~ x" "sqrt(y) ~ x" --degree 1-2 --weights fold --per-fold'
    found, expected = answer(command, DATA), answer(f"{command} --refit", DATA)
    assert found == close_to(expected, rel=1e-7, abs=1e-10)
    assert found["response"]["name"] == "y"
    assert found["remarks"] == ["All models are scored on the scale of y."]


def test_the_score_in_sample_is_on_the_same_scale():
    slope, intercept = np.polyfit(DATA.x, np.log(DATA.y), 1)
    fitted = intercept + slope * DATA.x
    means = np.exp(fitted + np.var(np.log(DATA.y) - fitted) / 2)
    model = answer('cv - "y ~ x" "log(y) ~ x"', DATA)["models"][1]
    assert model["in_sample"] == pytest.approx(np.mean((DATA.y - means) ** 2))


def test_the_nested_choice_takes_each_winner_on_its_own_scale():
    result = answer('cv - "y ~ 1" "log(y) ~ x" --nested', DATA)
    assert result["nested"]["wins"] == [0, 10]
    assert result["nested"]["metrics"] == pytest.approx(result["models"][1]["metrics"])


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ('"y ~ x" "log(z^2) ~ x"', 2, "differ"),
        ('"y ~ x" "I(y^2) ~ x"', 2, "differ"),
        ('"visits ~ x" "sqrt(visits) ~ x" --family poisson', 2, "Only gaussian"),
        ('"visits ~ x" "sqrt(visits) ~ x" --metric log-score', 1, "where visits is 0"),
        ('"visits ~ x" "log(visits) ~ x"', 1, "where visits is 0"),
    ],
)
def test_scales_that_cannot_be_compared_are_refused(arguments, status, says):
    assert says in refusal(f"cv - {arguments}", DATA, status)
