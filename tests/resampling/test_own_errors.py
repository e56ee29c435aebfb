"""Wilson's interval, and the SEs that studentize moments and series, against plain calculations."""

import numpy as np
import pytest
from scipy import fft, stats

from cvboot.models.long_run import MOST_STEPS, long_run_se
from cvboot.resampling.draws import BlockDraw, CountDraw, UnitValues
from cvboot.resampling.moment_errors import MomentErrors
from cvboot.resampling.moments import Sample
from cvboot.resampling.statistics import parse_stat
from cvboot.splits.units import Units
from tests.support import answer, ar_series, warnings_of


def ends(options, data):
    ci = answer(f"bootstrap - {options} -B 500", data)["statistics"][-1]["ci"]
    return ci["lower"], ci["upper"]


def wilson(events, n):
    return np.array(stats.binomtest(events, n).proportion_ci(method="wilson"))


@pytest.mark.parametrize("events", [0, 3, 43])
def test_a_proportion_gets_wilsons_interval(events):
    data = {"z": 1 * (np.arange(43) < events)}
    assert ends("--stat 'mean(z)'", data) == pytest.approx(wilson(events, 43))
    assert ends("--stat '100 * mean(z > 0)'", data) == pytest.approx(100 * wilson(events, 43))


def test_weighted_rows_count_for_their_effective_number():
    # (Σw)²/Σw² is 16 for ten weights of 1 and ten of 3.
    data = {"z": [1] * 10 + [0] * 10, "w": [1] * 10 + [3] * 10}
    assert ends("--stat 'mean(z)' --weights w", data) == pytest.approx(wilson(4, 16))


def test_groups_without_events_count_once_each():
    data = {"z": [0] * 60, "g": np.arange(60) // 5}
    assert ends("--stat 'mean(z)' --group g", data) == pytest.approx(wilson(0, 12))


def test_copies_within_groups_do_not_narrow_a_proportion():
    z, g = 1 * (np.arange(20) < 5), np.arange(20)
    copied = {"z": np.repeat(z, 10), "g": np.repeat(g, 10)}
    command = "--stat 'mean(z)' --group g"
    assert ends(command, copied) == pytest.approx(ends(command, {"z": z, "g": g}))


@pytest.mark.parametrize(("n", "tolerance"), [(15, 1e-9), (400, 0.02)])
def test_a_resamples_se_is_the_jackknifes_of_its_repeated_rows(n, tolerance):
    rng, units, stat = np.random.default_rng(0), Units(n), parse_stat("log(cor(x, y))")
    values, counts = rng.normal(size=(n, 2)) @ [[1, 1], [0, 0.5]], rng.poisson(1, (1, n))
    sample = Sample(units, values[None], np.ones((1, n), bool))
    rows = np.repeat(values, counts[0], axis=0)
    without = [np.corrcoef(np.delete(rows, at, axis=0).T)[0, 1] for at in range(len(rows))]
    with np.errstate(all="ignore"):
        errors = MomentErrors({stat.leaves[0]: sample}, stat.value)
        (found,) = errors.standard_errors(CountDraw(units, counts))
    expected = np.linalg.norm(np.log(without / np.corrcoef(rows.T)[0, 1]))
    assert found == pytest.approx(expected, rel=tolerance)


def test_an_interval_stays_within_the_statistics_range():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=11), 9)
    data = {"x": x, "y": x + rng.normal(size=12)}
    assert ends("--stat 'var(x)'", data)[0] == 0
    assert -1 <= min(found := ends("--stat 'cor(x, y)'", data)) < max(found) <= 1


def test_a_ratio_reaches_at_least_as_far_as_its_percentiles():
    data = {"a": 1 * (np.arange(50) < 12), "b": 1 * (np.arange(50) % 8 == 0)}
    (found,) = answer("bootstrap - --stat 'mean(a) / mean(b)' -B 2000", data)["statistics"]
    assert found["ci"]["method"] == "student"
    assert found["ci"]["upper"] == pytest.approx(found["percentile"]["upper"])
    assert found["ci"]["lower"] <= found["percentile"]["lower"]


def test_a_median_allows_for_the_dependence_that_short_blocks_lose():
    command = "bootstrap - --stat 'median(y)' --method block --block-length 2 -B 500"
    (found,) = answer(command, ar_series(n=400, rho=0.8))["statistics"]
    widths = [found[kind]["upper"] - found[kind]["lower"] for kind in ("ci", "percentile")]
    # The long-run variance is 9 times the plain one, of which blocks of 2 keep 1.8.
    assert widths[0] / widths[1] == pytest.approx(np.sqrt(9 / 1.8), rel=0.3)


def test_the_long_run_se_follows_its_definition():
    z = ar_series(n=100).y.to_numpy()
    z = z - z.mean()
    r = z[1:] @ z[:-1] / (z[:-1] @ z[:-1])
    r += (1 + 3 * r) / 100
    waves = fft.dct(z[1:] - r * z[:-1], norm="ortho")[1:9]
    assert long_run_se(z + 5) == pytest.approx(np.sqrt(np.mean(waves**2) / 100) / (1 - r))


def test_the_long_run_se_of_long_series_is_the_true_one_on_average():
    noise = np.random.default_rng(0).normal(size=(200, 5001))
    found = long_run_se(noise[:, 1:] + noise[:, :-1])
    assert found.mean() == pytest.approx(2 / np.sqrt(5000), rel=0.04)


@pytest.mark.parametrize("n", [30, 3 * MOST_STEPS])
def test_the_parts_of_blocks_are_the_resampled_series_in_order(n):
    values = np.random.default_rng(0).normal(size=(2, n, 1))
    starts = np.array([[n - 4, 7, 2], [5, 0, n - 1]])
    stops = starts + np.array([[10, 0, n - 10], [1, n - 3, 2]])
    rows = [
        np.concatenate(list(map(np.arange, *own))) % n for own in zip(starts, stops, strict=True)
    ]
    draw = BlockDraw(Units(n), starts, stops)

    def in_runs(series):
        return np.reshape(series, (2, draw.n_parts, -1)).sum(axis=2, keepdims=True)

    assert draw.parts(UnitValues(values[0]))[0] == pytest.approx(in_runs(values[0][rows]))
    own = [values[0][rows[0]], values[1][rows[1]]]
    assert draw.own_parts(values)[0] == pytest.approx(in_runs(own))


@pytest.mark.parametrize("n", [80, 20_000])
def test_blocks_give_a_mean_and_a_constant_model_one_symmetric_interval(n):
    data, blocks = ar_series(n=n), "--method block --block-length 40"
    found = ends(f"--stat 'mean(y)' {blocks}", data)
    assert np.mean(found) == pytest.approx(data.y.mean())
    assert ends(f"'y ~ 1' {blocks}", data) == pytest.approx(found)


def test_a_series_that_is_worth_few_values_is_warned_of():
    command = "bootstrap - --stat 'mean(y)' --method block -B 200"
    assert "short_series" in warnings_of(answer(command, ar_series().eval("y = (y - 5).cumsum()")))
    assert "short_series" not in warnings_of(answer(command, ar_series()))
