"""What the terminal reports and the figures say."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest

import cvboot as api
from cvboot.report.estimates import score_intervals
from cvboot.report.figures import _render
from cvboot.report.layout import TableColumn
from cvboot.report.names import abridged
from cvboot.report.reports import write_report
from cvboot.report.terminal import Page
from cvboot.resampling.results import Band
from cvboot.validation.results import Difference, Forecast, NewRows
from tests.support import answer, cvboot, mixed_data

LONG = "the weight of the parcel in kg"
DATA = mixed_data(n=120).assign(
    **{LONG: lambda d: d.x * 1e-7},
    arm=lambda d: d.arm + " rather long name of a treatment arm",
    t=range(120),
)
WIDE = f"'y ~ `{LONG}` * arm + z + w + I(z^2) + I(w^2) + z:w + factor(site)'"
RISK = 'birthwt.csv "low ~ age + lwt + smoke" --family binomial'


def prose(text):
    return " ".join(text.split())


def report_of(findings):
    text = io.StringIO()
    write_report(Page(text, 80), [{"checks": []}], findings, False)
    return text.getvalue()


def drawn(findings):
    return re.findall(r"<!-- (.*) -->", _render(findings, "svg").decode())


@pytest.mark.parametrize(
    "command",
    [
        f"cv - {WIDE} 'y ~ x' --nested -k 3 --per-fold",
        f"loocv - {WIDE} --group arm --by fold".replace(" * arm", ""),
        f"lfo - {WIDE} 'y ~ lag(y)' --time t --horizon 2 --min-train 110 --metric mse",
        "lfo - 'y ~ x + z + w + I(z^2)' 'y ~ lag(y)' --by arm --check 'rmse < 9'",
        f"bootstrap - {WIDE} -B 50 --stat 'median(`{LONG}`)'",
        f"bootstrap - 'y ~ `{LONG}`' -B 50 --by arm",
        f"bootstrap - 'sick ~ `{LONG}` + arm' -B 50 --family binomial",
    ],
)
def test_a_report_fits_80_columns_and_breaks_no_name(command):
    outcome = cvboot(command, DATA)
    assert outcome.status == 0, outcome.err
    assert max(map(len, outcome.out.splitlines())) <= 80
    assert outcome.out.count("the weight") == outcome.out.count(LONG)
    assert outcome.out.count("rather") == outcome.out.count("rather long name of a treatment arm")


def test_columns_that_do_not_fit_go_on_below():
    text = io.StringIO()
    numbers = [TableColumn(name, ["123456789"]) for name in "ab"]
    Page(text, 20).table([TableColumn("Name", ["x"], True), *numbers])
    assert text.getvalue().count("x     123456789\n") == 2


def test_long_formulas_get_letters():
    out = cvboot(f"cv - {WIDE} 'y ~ x'", DATA).out
    assert re.search(r"^B +\d", out, re.M)
    assert "\nB: y ~ x\n" in out


def test_coefficients_that_are_left_out_are_counted():
    formula = 'grunfeld.csv "invest ~ value + firm + factor(year)"'
    for command in (f"cv {formula}", f"bootstrap {formula} -B 50"):
        assert "10 levels of firm, 19 levels of factor(year)" in prose(cvboot(command).out)
    shown, rest = abridged((f"x{at}" for at in range(5000)), 12)
    assert (len(shown), rest) == (12, "4,988 other coefficients")


def test_one_row_has_a_squared_error():
    assert "Row  Squared error" in cvboot('loocv auto.csv "mpg ~ weight"').out


def test_a_risk_model_shows_its_own_metrics_in_sample_too():
    out = cvboot(f"cv {RISK}").out
    assert re.search(r"^AUC +0\.5929 +0\.6531$", out, re.M)
    assert not re.search("MAE|R²", out)


def test_odds_ratios_share_a_line_with_their_intervals():
    command = f"bootstrap {RISK} -B 200"
    smoke, out = answer(command)["statistics"][-1], cvboot(command).out
    shown = re.findall(r"^smoke +(\S+) +(\S+) to +(\S+)", out, re.M)
    values = np.array([smoke["estimate"], smoke["ci"]["lower"], smoke["ci"]["upper"]])
    assert np.array(shown, float) == pytest.approx(np.array([values, np.exp(values)]), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("'y ~ x'", ["x"]),
        ("'y ~ x + z'", []),
        ("'y ~ x + z' --stat 'sd(y)'", ["sd(y)"]),
        ("'y ~ 1' --ar 1", ["Intercept"]),
    ],
)
def test_no_slope_is_headlined_for_coming_first(options, names):
    out = cvboot(f"bootstrap - {options} -B 100", DATA).out
    assert re.findall(r"Replicates of (\S+)", out) == names


def test_lfo_names_months_and_orders():
    out = cvboot(
        "lfo air_passengers.csv 'passengers ~ 1' 'passengers ~ lag(passengers)' --time month"
    ).out
    assert re.search(r" 19\d\d-\d\d ", out)
    assert ", AR(1)  " in out
    assert ", AR(0)  " in out


def test_lfo_admits_a_better_benchmark_and_ends_with_the_forecast(tmp_path):
    found = api.lfo(
        "air_passengers.csv", "passengers ~ 1", ar="0-1", time="month", plot=tmp_path / "p.svg"
    )._findings
    season = replace(found.future.last_value, label="last season", difference=Difference(-1, 0.1))
    times, mean = np.array(["1961-01-01", "1961-02-01"], "M8[us]"), np.array([440.0, 450.0])
    forecast = Forecast(np.array([144, 145]), times, mean, mean - 50, mean + 50)
    found = replace(found, future=replace(found.future, last_season=season, forecast=forecast))
    out = report_of(found)
    assert "the last season does better." in prose(out)
    assert prose(out).endswith("2 1961-02 450.0 400.0 to 500.0")
    assert {"Last season", "Forecast, 90% interval", "Paired gaps in log score"} <= set(
        drawn(found)
    )
    without = replace(found, future=replace(found.future, forecast="There is no x."))
    assert report_of(without).endswith("\n\nThere is no x.\n")


def test_by_ends_with_mean_scores_and_wins():
    command = "lfo grunfeld.csv 'invest ~ value' --time year --by firm --min-train 12"
    groups = cvboot(f"{command} --json").documents
    naive, own = np.array(
        [(g["last_value"]["estimate"], g["models"][0]["estimate"]) for g in groups]
    ).T
    mean, wins = re.search(r"^last value +(\S+) +(\d+)$", cvboot(command).out, re.M).groups()
    assert (float(mean), int(wins)) == (pytest.approx(naive.mean(), rel=1e-3), sum(naive < own))


def test_new_rows_excluded_rows_remarks_and_fixed_effects_are_shown():
    found, mean = api.cv(DATA, "y ~ x")._findings, np.arange(8.0)
    (model,) = found.models
    found = replace(
        found,
        rows=replace(found.rows, read=127, excluded=7),
        remarks=["Mind the scale."],
        new_rows=NewRows(np.arange(1, 9), mean, mean - 2, mean + 2, 0.95),
        models=[replace(model, summary=replace(model.summary, fixed_effects={"firm": 48}))],
    )
    out = prose(report_of(found))
    expected = ["(7 excluded)", "Mind the scale.", "and 48 levels of firm", "8 new rows by y ~ x"]
    assert [each for each in expected if each not in out] == []
    assert "5 4.000 2.000 to 6.000 And 3 more rows" in out


def test_the_bootstrap_draws_a_band_or_else_a_forest():
    found, grid = api.bootstrap(DATA, "y ~ x", resamples=50)._findings, np.arange(3.0)
    assert "Estimate and 95% interval" in drawn(replace(found, band=None))
    band = Band("x", DATA.x.to_numpy(), grid, grid, grid - 1, grid + 1, is_dates=True)
    assert "95% pointwise interval" in drawn(replace(found, band=band))


def test_a_narrow_interval_gets_the_digits_that_show_its_width():
    assert score_intervals([1.0162], [1.0224], 0.95).cells == ["1.016 to 1.022"]
    assert score_intervals([20.81], [28.62], 0.95).cells == ["20.8 to 28.6"]
