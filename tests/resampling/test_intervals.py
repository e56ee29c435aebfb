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


STATS = "--stat 'mean(y)' --stat 'sd(y)' --stat 'median(y)' --stat 'mean(sick)'"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (STATS, "student student bca wilson"),
        (f"{STATS} --group site", "jackknife student percentile wilson"),
        (f"{STATS} --method block", "student student percentile student"),
        (f"{STATS} --ci jackknife", "jackknife student bca jackknife"),
        ("'y ~ x' --at x=1", "jackknife jackknife jackknife"),
        ("'y ~ x' --method wild", "jackknife jackknife"),
        ("'y ~ x' --method residual", "student student"),
        ("'sick ~ x' --family binomial --at x=1", "jackknife jackknife jackknife"),
        ("'sick ~ x' --family binomial --at x=1 --method block", "student student student"),
        ("'y ~ 1'", "student"),
        ("'y ~ 1' --group site", "jackknife"),
        ("'sick ~ 1'", "wilson"),
        ("'y ~ 1' --ar 1", "student student"),
    ],
)
def test_auto_picks_the_interval_that_suits_each_statistic(options, expected):
    assert methods(options) == expected.split()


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


def new_observation(options, data):
    ends = answer(f"bootstrap - {options} -B 500", data)["statistics"][-1]["prediction"]
    return ends["lower"], ends["upper"]


@pytest.mark.parametrize("x", [2, 9])
def test_a_new_observation_has_the_noise_of_its_own_point(x):
    grid = np.linspace(1, 10, 2000)
    data = {"x": grid, "y": 3 * grid + grid * np.random.default_rng(0).normal(size=2000)}
    lower, upper = new_observation(f"'y ~ x' --at x={x}", data)
    assert upper - lower == pytest.approx(3.92 * x, rel=0.15)


def test_noise_may_follow_a_predictor_that_leaves_the_mean_alone():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    is_noisy = np.arange(1000) % 2
    data = {"x": x, "d": is_noisy, "y": x + noise * (1 + 4 * is_noisy)}
    widths = [np.ptp(new_observation(f"'y ~ x + d' --at x=0,d={d}", data)) for d in (0, 1)]
    assert widths == pytest.approx([3.92, 5 * 3.92], rel=0.15)


def test_a_new_count_is_as_dispersed_as_the_data():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=2000), "y": rng.negative_binomial(2, 2 / 52, 2000)}
    assert new_observation("'y ~ x' --family poisson --at x=0", data) == pytest.approx(
        stats.nbinom.interval(0.95, 2, 2 / 52), rel=0.1, abs=1
    )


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
        ("--stat 'quantile(y, 0.97)'", "extreme_quantile"),
        ("'y ~ x' --group arm", "few_df"),
        ("--stat 'max(y)'", "extreme_statistic"),
        ("--stat 'mean(y)' --group arm", "few_clusters"),
        ("--stat 'mean(y)' --method block --block-length 10", "few_blocks"),
        ("--stat 'mean(y[x > 1.6])'", "rare_levels"),
        ("--stat 'mean(y)' -B 50", "few_resamples"),
        ("--stat 'mean(y)' --stat 'median(y)' --ci student", "other_interval"),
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
