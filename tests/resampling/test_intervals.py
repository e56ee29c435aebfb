import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from tests.support import answer, ar_series, mixed_data, replicates, warnings_of

DATA = mixed_data()


def methods(options, data=DATA):
    return [
        each["ci"]["method"] for each in answer(f"bootstrap - {options} -B 500", data)["statistics"]
    ]


def test_auto_picks_the_interval_that_suits_each_statistic():
    stat = "--stat 'mean(y)' --stat 'median(y)' --stat 'mean(sick)'"
    assert methods(f"'y ~ x' {stat}") == ["student", "student", "student", "bca", "bca"]
    assert methods(f"{stat} --group site") == ["student", "percentile", "percentile"]
    assert methods(f"{stat} --method block") == ["student", "percentile", "percentile"]
    assert methods("'y ~ 1' --ar 1") == ["student", "student"]


def test_an_infinite_t_falls_back_to_bca():
    assert methods("--stat 'mean(x)'", {"x": [1, 2, 4]}) == ["bca"]


@pytest.mark.parametrize(
    ("options", "statistic"),
    [
        ("--stat 'sd(y)'", lambda x, y: y.std(ddof=1)),
        ("--stat 'cor(x, y)'", lambda x, y: np.corrcoef(x, y)[0, 1]),
        ("--stat 'quantile(y, 0.33) / mean(y)'", lambda x, y: np.quantile(y, 0.33) / y.mean()),
        ("'y ~ x'", lambda x, y: np.polyfit(x, y, 1)[0]),
    ],
)
def test_bca_matches_scipy_on_the_same_replicates(options, statistic):
    command = f"bootstrap - {options} --ci bca -B 2000"
    drawn = type(
        "Earlier", (), {"bootstrap_distribution": replicates(command, DATA).iloc[:, -1].to_numpy()}
    )
    expected = stats.bootstrap(
        (DATA.x, DATA.y), statistic, paired=True, n_resamples=0, bootstrap_result=drawn
    )
    interval = answer(command, DATA)["statistics"][-1]["ci"]
    assert (interval["lower"], interval["upper"]) == pytest.approx(
        expected.confidence_interval, rel=1e-6
    )


def test_bca_works_with_far_fewer_resamples_than_rows():
    data = {"x": np.random.default_rng(0).lognormal(size=200_000).round(4)}
    result = answer("bootstrap - --stat 'sd(x)' --stat 'median(x)' --ci bca -B 200", data)
    for each in result["statistics"]:
        assert each["ci"]["method"] == "bca"
        assert each["ci"]["upper"] - each["ci"]["lower"] == pytest.approx(
            3.92 * each["se"], rel=0.3
        )


def test_constant_data_has_an_interval_of_no_width():
    (each,) = answer("bootstrap - --stat 'mean(x)' --ci bca", {"x": [0.1] * 3000})["statistics"]
    assert (each["se"], each["ci"]["lower"], each["ci"]["upper"]) == (0, 0.1, 0.1)


def test_the_monte_carlo_error_is_how_far_seeds_differ():
    runs = [
        answer(f"bootstrap - --stat 'mean(y)' -B 300 --seed {seed}", DATA)["statistics"][0]
        for seed in range(60)
    ]
    assert np.std([each["se"] for each in runs]) == pytest.approx(runs[0]["se_error"], rel=0.3)


def test_at_gives_the_fitted_mean_and_a_wider_interval_for_a_new_row():
    data = mixed_data(n=600)
    point = answer("bootstrap - 'y ~ x + I(x^2) + z + arm' --at 'x=0.5, z=1,arm=b'", data)[
        "statistics"
    ][-1]
    x = np.column_stack([np.ones(600), data.x, data.x**2, data.z, data.arm == "b", data.arm == "c"])
    expected = (
        sm.OLS(data.y, x).fit().get_prediction([1, 0.5, 0.25, 1, 1, 0]).summary_frame().iloc[0]
    )
    assert (point["estimate"], point["classical_se"]) == pytest.approx(
        (expected["mean"], expected.mean_se)
    )
    ends = (point["prediction"]["lower"], point["prediction"]["upper"])
    assert ends == pytest.approx((expected.obs_ci_lower, expected.obs_ci_upper), abs=0.25)


def test_at_takes_factors_splines_and_dates():
    # The expected value is from R's predict().
    formula = "'mpg ~ factor(origin) + ns(weight, 3)'"
    result = answer(f"bootstrap auto.csv {formula} --at origin=2.0,weight=3000 -B 200")
    assert result["statistics"][-1]["estimate"] == pytest.approx(22.4075788552, rel=1e-9)
    data = {"day": [f"2020-01-{n:02}" for n in range(1, 9)], "y": [1, 2, 3, 4, 5, 6, 7, 8]}
    assert answer("bootstrap - 'y ~ day' --at day=2020-01-20", data)["statistics"][-1][
        "estimate"
    ] == pytest.approx(20)


def test_a_new_observation_under_uneven_noise_needs_the_wild_bootstrap():
    x = np.linspace(1, 10, 500)
    data = {"x": x, "y": 3 * x + x * np.random.default_rng(0).normal(size=500)}
    command = "bootstrap - 'y ~ x' --at x=2 -B 2000"
    assert "uneven_noise" in warnings_of(answer(command, data))
    ends = answer(f"{command} --method wild", data)["statistics"][-1]["prediction"]
    assert ends["upper"] - ends["lower"] == pytest.approx(2 * 3.92, rel=0.3)


def test_the_interval_of_rho_stays_stationary():
    rho = answer("bootstrap - 'y ~ 1' --ar 1 -B 500", ar_series().eval("y = y.cumsum()"))[
        "statistics"
    ][1]
    assert rho["ci"]["upper"] == 1


def test_statistics_come_as_coefficients_then_rho_then_stat_then_at():
    result = answer(
        "bootstrap - 'y ~ x' --ar 1 --at x=1 --stat 'half = log(0.5) / log(coef(rho))' -B 200",
        ar_series(),
    )
    assert [each["name"] for each in result["statistics"]] == [
        "Intercept",
        "x",
        "rho",
        "half",
        "at x=1",
    ]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("'I(9 * visits) ~ x' --family poisson", "overdispersion"),
        ("--stat 'max(y)'", "extreme_statistic"),
        ("--stat 'mean(y)' --group arm", "few_clusters"),
        ("--stat 'mean(y)' --method block --block-length 10", "few_blocks"),
        ("--stat 'mean(y[x > 1.6])'", "rare_levels"),
        ("--stat 'mean(y)' -B 50", "few_resamples"),
        ("--stat 'mean(y)' --stat 'sd(y)' --ci student", "other_interval"),
    ],
)
def test_a_known_weakness_is_warned_of(options, code):
    assert code in warnings_of(answer(f"bootstrap - {options}", DATA))


def test_serial_dependence_is_noticed_only_where_it_was_ignored():
    series = ar_series(n=300)
    assert "serial_dependence" in warnings_of(answer("bootstrap - 'y ~ x' -B 200", series))
    assert answer("bootstrap - 'y ~ x' -B 200 --method stationary", series)["warnings"] == []
    assert (
        answer("bootstrap - 'y ~ x' -B 200", series.sample(frac=1, random_state=0))["warnings"]
        == []
    )
