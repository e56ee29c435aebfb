"""Settings for `cvboot bootstrap`. Each judges the last statistic of the result."""

import warnings
from functools import partial

import numpy as np
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

from coverage_settings import Setting, judge

RESAMPLES = 1000
Z = stats.norm.ppf(0.975)
EQUAL, ONE_LARGE = [10] * 12, [100, *[8] * 11]


def setting(name, make, options, truth, for_scipy=None):
    """Beside SciPy's BCa of the function `for_scipy`, or else the estimate ± 1.96 classical SEs."""

    def ours(result, _):
        ci = result["statistics"][-1]["ci"]
        return judge(ci["lower"], ci["upper"], truth)

    def classical(result, _):
        last = result["statistics"][-1]
        half = Z * last["classical_se"]
        return judge(last["estimate"] - half, last["estimate"] + half, truth)

    def scipy(_, data):
        """It resamples single rows, whatever their dependence."""
        columns = [data[name] for name in ("x", "y") if name in data]
        with warnings.catch_warnings(action="ignore"):
            found = stats.bootstrap(columns, for_scipy, paired=True, n_resamples=RESAMPLES, rng=0)
        return judge(*found.confidence_interval, truth)

    other = (scipy, "SciPy") if for_scipy else (classical, "classical")
    return Setting(name, make, f"bootstrap - {options} -B {RESAMPLES}", ours, *other)


def new_observation(name, make, options, outcomes, model_ends):
    """`outcomes` are many true ones at the point; `model_ends` takes the model at its word."""

    def ours(result, _):
        ends = result["statistics"][-1]["prediction"]
        return judge(ends["lower"], ends["upper"], outcomes)

    def classical(result, data):
        return judge(*model_ends(result["statistics"][-1], data), outcomes)

    return Setting(
        name, make, f"bootstrap - {options} -B {RESAMPLES}", ours, classical, "classical"
    )


def even_noise_ends(at, data):
    residuals = data["y"] - np.polyval(np.polyfit(data["x"], data["y"], 1), data["x"])
    scale = np.hypot(residuals.std(ddof=2), at["classical_se"])
    return stats.t.interval(0.95, len(residuals) - 2, at["estimate"], scale)


def poisson_ends(at, _):
    return stats.poisson.interval(0.95, at["estimate"])


def slope(x, y, axis):
    x = x - x.mean(axis, keepdims=True)
    return (x * y).sum(axis) / (x * x).sum(axis)


def correlation(x, y, axis):
    return slope(x, y, axis) * x.std(axis) / y.std(axis)


def ratio(x, y, axis):
    return y.mean(axis) / x.mean(axis)


def risk_ratio(x, y, axis):
    return ratio(x, x * y, axis) / ratio(1 - x, (1 - x) * y, axis)


def clustered(rng, sizes):
    """Each row's cluster, and two standard normals that owe half their variance to it."""
    g = np.repeat(np.arange(len(sizes)), sizes)
    return g, *(rng.normal(size=(2, len(sizes)))[:, g] + rng.normal(size=(2, len(g)))) / np.sqrt(2)


def clustered_line(rng, sizes):
    g, x, noise = clustered(rng, sizes)
    return {"g": g, "x": x, "y": x + noise}


def treated_clusters(rng, count, treated):
    g, _, noise = clustered(rng, [10] * count)
    return {"g": g, "x": 1.0 * (g < treated), "y": (g < treated) + noise}


def own_slopes(rng):
    g, x, noise = clustered(rng, rng.integers(4, 20, 12))
    return {"g": g, "x": x, "y": x * rng.normal(1, 0.5, 12)[g] + noise}


def stratified_clusters(rng):
    g, _, noise = clustered(rng, [6] * 16)
    return {"g": g, "s": g // 2, "y": g // 2 - 3.5 + noise}


def clustered_events(rng):
    g, _, noise = clustered(rng, rng.integers(5, 25, 15))
    return {"g": g, "y": 1 * (noise < stats.norm.ppf(0.1))}


def clustered_amounts(rng):
    g, x, noise = clustered(rng, [8] * 20)
    return {"g": g, "x": np.exp(x / 2), "y": np.exp((x + noise) / 2 - 1 / 8)}


def clustered_values(rng):
    g, y, _ = clustered(rng, ONE_LARGE)
    return {"g": g, "y": y}


def clustered_lognormal(rng):
    g, y, _ = clustered(rng, [8] * 15)
    return {"g": g, "y": np.exp(y)}


def skewed_line(rng):
    x = rng.lognormal(size=25)
    return {"x": x, "y": x + np.sqrt(x) * rng.normal(size=25)}


def weighted_line(rng):
    """The weights are not the precisions that the model takes them for."""
    x, noise = rng.normal(size=(2, 40))
    return {"x": x, "y": x + noise, "w": rng.lognormal(0, 0.7, 40)}


def fanning_line(rng):
    x = rng.uniform(1, 10, 100)
    return {"x": x, "y": x + x * rng.normal(size=100)}


def correlated(rng):
    x, noise = rng.normal(size=(2, 20))
    return {"x": x, "y": 0.6 * x + 0.8 * noise}


def events(rng, n, share):
    return {"y": 1 * (rng.random(n) < share), "w": rng.lognormal(0, 0.7, n)}


def two_arms(rng):
    x = np.arange(100) % 2
    return {"x": x, "y": 1 * (rng.random(100) < 0.15 * (1 + x))}


def logistic(rng):
    x = rng.normal(size=60)
    return {"x": x, "y": 1 * (rng.random(60) < expit(x - 0.5))}


def clustered_logistic(rng):
    """The outcomes share their cluster's luck, and each still has the model's probability."""
    g, x, noise = clustered(rng, [12] * 15)
    return {"g": g, "x": x, "y": 1 * (stats.norm.cdf(noise) < expit(x - 0.5))}


def overdispersed(rng, means):
    return rng.poisson(means * rng.gamma(2, 1 / 2, len(means)))


def rates(rng):
    x, exposure = rng.normal(size=80), rng.uniform(1, 5, 80)
    return {"x": x, "t": exposure, "y": overdispersed(rng, exposure * np.exp(1 + x / 2))}


def clustered_counts(rng):
    g, x, _ = clustered(rng, [10] * 15)
    return {"g": g, "x": x, "y": rng.poisson(np.exp(1 + x / 2) * rng.gamma(4, 1 / 4, 15)[g])}


def autoregression(rng, n, rho):
    return lfilter([1], [1, -rho], rng.normal(size=n + 200))[200:]


def series(rng):
    return {"y": autoregression(rng, 100, 0.75)}


def two_series(rng):
    x = autoregression(rng, 120, 0.6)
    return {"x": x, "y": x + autoregression(rng, 120, 0.6)}


LINE, MEAN = "'y ~ x'", "--stat 'mean(y)'"
LOGISTIC = "'y ~ x' --family binomial"
RATES = "'y ~ x + offset(log(t))' --family poisson"
DIFFERENCE = "--stat 'mean(y[x == 1]) - mean(y[x == 0])'"
_truths = np.random.default_rng(0)

# fmt: off
SETTINGS = [
    setting("Slope, 12 clusters, one large", partial(clustered_line, sizes=ONE_LARGE),
            f"{LINE} --group g", 1, slope),
    setting("Slope, 3 treated clusters of 20, wild", partial(treated_clusters, count=20, treated=3),
            f"{LINE} --group g --method wild", 1, slope),
    setting("Slope, 12 clusters with fixed effects", own_slopes, "'y ~ x | g' --group g", 1),
    setting("Difference of means, 10 clusters", partial(treated_clusters, count=10, treated=5),
            f"{DIFFERENCE} --group g", 1, slope),
    setting("Mean, 8 strata of 2 clusters", stratified_clusters,
            f"{MEAN} --group g --stratify s", 0, np.mean),
    setting("Ratio of means, 20 clusters", clustered_amounts,
            "--stat 'mean(y) / mean(x)' --group g", 1, ratio),
    setting("Proportion of 0.1, 15 clusters", clustered_events, f"{MEAN} --group g", 0.1, np.mean),
    setting("Median, 12 clusters", lambda rng: {"g": (c := clustered(rng, EQUAL))[0], "y": c[1]},
            "--stat 'median(y)' --group g", 0, np.median),
    setting("Slope, 25 skewed x, uneven noise", skewed_line, LINE, 1, slope),
    setting("Slope, 40 weighted rows", weighted_line, f"{LINE} --weights w", 1),
    setting("Mean of 20 exponential values", lambda rng: {"y": rng.exponential(size=20)},
            MEAN, 1, np.mean),
    setting("Variance of 30 gamma(4) values", lambda rng: {"y": rng.gamma(4, size=30)},
            "--stat 'var(y)'", 4, partial(np.var, ddof=1)),
    setting("Correlation of 20 pairs", correlated, "--stat 'cor(x, y)'", 0.6, correlation),
    setting("Proportion of 0.05, 50 rows", partial(events, n=50, share=0.05), MEAN, 0.05, np.mean),
    setting("Proportion of 0.1, 60 weighted rows", partial(events, n=60, share=0.1),
            f"{MEAN} --weights w", 0.1),
    setting("Ratio of proportions, 50 rows each", two_arms,
            "--stat 'mean(y[x == 1]) / mean(y[x == 0])'", 2, risk_ratio),
    setting("Logistic slope, 60 rows", logistic, LOGISTIC, 1),
    setting("Logistic `--at`, 15 clusters", clustered_logistic,
            f"{LOGISTIC} --group g --at x=1", expit(0.5)),
    setting("Poisson slope, offset, overdispersed", rates, RATES, 0.5),
    setting("Poisson slope, 15 clusters", clustered_counts,
            f"{LINE} --family poisson --group g", 0.5),
    setting("Mean of 100 AR(1) values, ρ = 0.75, blocks", series,
            f"{MEAN} --method block", 0, np.mean),
    setting("Median of the same, blocks", series,
            "--stat 'median(y)' --method block", 0, np.median),
    setting("Mean of the same, `--ar 1`", series,
            "'y ~ 1' --ar 1 --stat 'mean = coef(Intercept)'", 0),
    setting("Slope of two AR(1) series, stationary", two_series,
            f"{LINE} --method stationary", 1, slope),
    new_observation("New observation, uneven noise", fanning_line, f"{LINE} --at x=9",
                    _truths.normal(9, 9, 20_000), even_noise_ends),
    new_observation("New count, overdispersed", rates, f"{RATES} --at x=1,t=4",
                    overdispersed(_truths, np.full(20_000, 4 * np.exp(1.5))), poisson_ends),
]
# The answer lies in a tail that most of these samples lack.
FALLING_SHORT = [
    setting("Variance of 30 exponential values", lambda rng: {"y": rng.exponential(size=30)},
            "--stat 'var(y)'", 1, partial(np.var, ddof=1)),
    setting("Mean of lognormal values, 15 clusters", clustered_lognormal,
            f"{MEAN} --group g", np.exp(0.5), np.mean),
    setting("SD, 12 clusters, one large", clustered_values,
            "--stat 'sd(y)' --group g", 1, partial(np.std, ddof=1)),
]
# fmt: on
