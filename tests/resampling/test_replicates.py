"""Each shortcut gives the replicates that refits give, and each scheme draws what it should."""

from unittest import mock

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cvboot.resampling import products
from cvboot.resampling.block_length import block_length
from cvboot.resampling.counts import multinomial_counts
from cvboot.resampling.estimators import Estimator
from cvboot.resampling.schemes import CircularBlocks, Pairs, StationaryBlocks
from cvboot.splits.units import Units
from tests.support import answer, ar_series, close_to, mixed_data, refusal, replicates, warnings_of

DATA = mixed_data()
SCHEMES = [
    "",
    "--group site",
    "--stratify arm",
    "--group site:sick --stratify sick",
    "--method residual",
    "--method residual --stratify arm",
    "--method wild",
    "--method wild --group site",
    "--method block --block-length 4",
    "--method block --block-length 15",
    "--method stationary",
    "--ar 1",
]
AWKWARD = {
    "plain": lambda d: d,
    "rare categories": lambda d: d.assign(arm=["0", "0", "r", *d.arm[3:]]),
    "a rare number": lambda d: d.assign(z=(d.index < 2) * 1.0),
    "extreme scales": lambda d: d.assign(x=1e4 + d.x, z=1e-12 * d.z, y=1e6 + d.y),
}


@given(st.sampled_from(SCHEMES), st.sampled_from(sorted(AWKWARD)), st.integers(0, 99))
def test_shortcuts_and_refits_agree(scheme, awkward, seed):
    data = AWKWARD[awkward](mixed_data(seed))
    command = f'bootstrap - "y ~ x + I(x^2) + z + arm" -B 40 --level 0.5 {scheme}'
    fast, slow = (answer(command + refit, data)["statistics"] for refit in ("", " --refit"))
    assert fast == close_to(slow, rel=1e-3 if "--ar" in scheme else 1e-5, abs=1e-8)


@pytest.mark.parametrize("scheme", ["", "--group site", "--method block"])
@pytest.mark.parametrize(
    "model", ["'sick ~ x + arm' --family binomial", "'visits ~ x + arm' --family poisson"]
)
@pytest.mark.parametrize("n", [20, 60])
def test_batched_newton_and_statsmodels_agree(scheme, model, n):
    command, data = f"bootstrap - {model} -B 100 --level 0.5 {scheme}", mixed_data(1, n)
    fast, slow = (answer(command + refit, data)["statistics"] for refit in ("", " --refit"))
    assert fast == close_to(slow, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("scheme", ["", "--group site", "--method wild --group site"])
def test_a_design_too_wide_for_its_products_gives_the_same(scheme):
    command = f'bootstrap - "y ~ x + arm" -B 200 {scheme}'
    expected = answer(command, DATA)
    with mock.patch.object(products, "_MOST_TABLE_BYTES", 0):
        assert answer(command, DATA) == close_to(expected, rel=1e-8)


def first_batch(size, n):
    rng = np.random.default_rng(np.random.SeedSequence(0, spawn_key=[0]))
    return [
        np.repeat(np.arange(n), counts)
        for counts in Pairs(Units(n), np.arange(n)).draw(rng, size).counts
    ]


@pytest.mark.parametrize("n", [61, 2500])
def test_statistics_match_numpy_on_the_drawn_rows(n):
    expressions = {
        "mean(y[arm == 'b']) - mean(y[arm != 'b' & x > 0])": lambda d: (
            d.y[d.arm == "b"].mean() - d.y[(d.arm != "b") & (d.x > 0)].mean()
        ),
        "median(y)": lambda d: d.y.median(),
        "quantile(y[sick == 1], 0.9)": lambda d: d.y[d.sick == 1].quantile(0.9),
        "max(x) - min(x)": lambda d: d.x.max() - d.x.min(),
        "sd(y) / sqrt(var(x))": lambda d: d.y.std() / d.x.std(),
        "cov(x, y) + cor(x, abs(z))": lambda d: d.x.cov(d.y) + d.x.corr(d.z.abs()),
        "log(sum(exp(x)))": lambda d: np.log(np.exp(d.x).sum()),
        "mean(log(x[x > 0]))": lambda d: np.log(d.x[d.x > 0]).mean(),
        "median(abs(y - median(y)))": lambda d: (d.y - d.y.median()).abs().median(),
        "mean(y[y > mean(y)])": lambda d: d.y[d.y > d.y.mean()].mean(),
    }
    data = mixed_data(n=n)
    options = [word for text in expressions for word in ("--stat", text)]
    found = replicates(["bootstrap", "-", "-B", 30, "--ci", "percentile", *options], data)
    expected = [
        [work(data.iloc[rows]) for work in expressions.values()] for rows in first_batch(30, n)
    ]
    assert found.to_numpy() == pytest.approx(np.array(expected), rel=1e-9)


def test_the_student_interval_matches_hc3_refits_by_statsmodels():
    def fit(data):
        return sm.OLS(data.y, sm.add_constant(data.x)).fit(cov_type="HC3")

    whole, fits = fit(DATA), [fit(DATA.iloc[rows]) for rows in first_batch(200, 60)]
    pivots = [(each.params.x - whole.params.x) / each.bse.x for each in fits]
    expected = whole.params.x - whole.bse.x * np.quantile(pivots, [0.975, 0.025])
    interval = answer('bootstrap - "y ~ x" -B 200 --ci student', DATA)["statistics"][1]["ci"]
    assert [interval["lower"], interval["upper"]] == pytest.approx(expected, rel=1e-9)


def test_logistic_replicates_match_statsmodels():
    found = replicates('bootstrap - "sick ~ x" --family binomial -B 20 --at x=1', DATA)
    drawn = (DATA.iloc[rows] for rows in first_batch(20, 60))
    fits = [sm.Logit(d.sick, sm.add_constant(d.x)).fit(disp=0) for d in drawn]
    expected = [[*fit.params, fit.predict([1, 1])[0]] for fit in fits]
    assert found.to_numpy() == pytest.approx(np.array(expected), abs=1e-7)


def test_a_variance_survives_the_loss_of_a_far_cluster_of_values():
    data = {"x": [1e9, 1e9, 1e9, 1, 2]}
    found = replicates('bootstrap - --stat "var(x)" -B 500 --ci percentile', data)
    expected = [np.var(np.take(data["x"], rows), ddof=1) for rows in first_batch(500, 5)]
    assert found["var(x)"].tolist() == pytest.approx(expected, rel=1e-6, abs=1e-12)


def test_a_lost_category_spoils_only_its_own_coefficient():
    result = answer('bootstrap - "y ~ x + arm" -B 1000', DATA.assign(arm=["r", *DATA.arm[1:]]))
    failed = {each["name"]: each["failed"] for each in result["statistics"]}
    assert failed.pop("arm[r]") == sum(0 not in rows for rows in first_batch(1000, 60))
    assert set(failed.values()) == {0}
    assert {"failed_resamples", "rare_levels"} <= warnings_of(result).keys()


def test_a_lost_rare_number_needs_no_refit():
    data = DATA.assign(z=(DATA.index < 2) * 1.0)
    with mock.patch.object(Estimator, "_refit", side_effect=AssertionError):
        found = answer('bootstrap - "y ~ x + z" -B 100', data)["statistics"]
    lost = sum(rows.min() >= 2 for rows in first_batch(100, 60))
    assert [each["failed"] for each in found] == [0, 0, lost]


def test_a_resample_with_one_value_of_x_gives_no_slope():
    data = {"x": [0.1, 0.7, 1.9, 2.3], "y": [1, 3, 2, 6]}
    slope = answer('bootstrap - "y ~ x" -B 1000', data)["statistics"][1]
    assert slope["failed"] == sum(len(set(rows)) == 1 for rows in first_batch(1000, 4)) > 0
    assert slope["se"] < 5


def test_separated_resamples_are_counted():
    result = answer('bootstrap - "sick ~ x" --family binomial -B 100', DATA[:9])
    assert "separation" in warnings_of(result)["failed_resamples"]


def test_fast_counts_are_multinomial():
    n, counts = 2000, multinomial_counts(np.random.default_rng(0), 2000, 2000)
    assert set(counts.sum(axis=1)) == {n}
    seen = np.bincount(np.minimum(counts, 7).ravel())
    chances = np.append(stats.binom.pmf(range(7), n, 1 / n), stats.binom.sf(6, n, 1 / n))
    assert stats.chisquare(seen, chances * counts.size).pvalue > 0.01
    assert counts[:, :1000].sum(axis=1).var() == pytest.approx(n / 4, rel=0.1)


@pytest.mark.parametrize("scheme", [CircularBlocks, StationaryBlocks])
def test_blocks_wrap_around_so_every_row_is_as_likely(scheme):
    blocks = scheme(Units(23), np.arange(23), given_block_length=5)
    counts = blocks.draw(np.random.default_rng(0), 20_000).counts
    assert set(counts.sum(axis=1)) == {23}
    assert counts.mean(axis=0) == pytest.approx(np.ones(23), abs=0.03)


@pytest.mark.parametrize("size", [20, 2000])
def test_strata_keep_their_sizes(size):
    found = replicates(
        "bootstrap - --stat \"sum(arm == 'a')\" --stratify arm -B 200", mixed_data(n=3 * size)
    )
    assert found.iloc[:, 0].tolist() == pytest.approx([size] * 200)


def test_the_block_length_is_politis_and_whites():
    # From arch.bootstrap.optimal_block_length.
    series = ar_series(n=1000).y.to_numpy()
    assert [block_length(series, flag) for flag in (True, False)] == pytest.approx(
        [13.70311457, 15.68615041], rel=1e-6
    )
    assert (
        answer('bootstrap - --stat "mean(y)" --method block', {"y": series})["block_length"] == 16
    )


@pytest.mark.parametrize(
    "options", ["-B 3000", "--method wild -B 3000", "--method stationary -B 3000"]
)
def test_the_number_of_jobs_changes_nothing(options):
    command = f'bootstrap auto.csv "mpg ~ weight" {options} --jobs'
    assert answer(f"{command} 1") == answer(f"{command} 2")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "names no column"),
        ("--stat x", "summarises nothing"),
        ("--stat 'mean(x) + z'", "whole column"),
        ("--stat 'cor(x[z > 0], y)'", "different subsets"),
        ("--stat 'quantile(x, 90)'", "0 to 1"),
        ("--stat 'mean(x)' --method wild", "needs a formula"),
        ("--stat 'median(x)' --ci student", "--ci bca"),
        ("'y ~ x' --stat 'coef(z)'", "no coefficient 'z'"),
        ("'y ~ x' --stat 'mean(x)' --method residual", "only use coef()"),
        ("'y ~ x + z' --at x=1", "no value for z"),
        ("'y ~ x' --degree 1-2", "one --degree"),
        ("'y ~ x' --block-length 3", "no effect"),
        ("'y ~ x' --method block --ci bca", "independent"),
        ("'y ~ x' -B 99999999", "10,000,000"),
    ],
)
def test_a_senseless_bootstrap_is_refused(options, words):
    assert words in refusal(f"bootstrap - {options}", DATA, status=2)
