"""Settings for cv, loocv and lfo, beside the estimate ± 1.96 SE or the plain normal forecast."""

from functools import cache, partial

import numpy as np
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, gammaln

from coverage_settings import Setting, judge

Z = stats.norm.ppf(0.975)


def autoregression(rng, shape, rho):
    """Of variance 1, along the last axis."""
    shocks = rng.normal(size=(*shape[:-1], shape[-1] + 50))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks)[..., 50:]


def regression(rng, n, p, outcome="normal", real=None, slope=0.5, group_size=1, rho=0.0):
    """The first `real` of p predictors matter. Groups share half of all variance."""
    g = np.arange(n) // group_size
    shared = rng.normal(size=(p + 1, g[-1] + 1))[:, g] if group_size > 1 else 0
    *x, e = (autoregression(rng, (p + 1, n), rho) + shared) / np.sqrt(1 + (group_size > 1))
    linear, w = slope * np.sum(x[:real], axis=0), rng.uniform(0.2, 3, n)
    y = {
        "normal": linear + e,
        "heavy": linear + rng.standard_t(5, n),
        "uneven": linear + e * np.abs(x[0]),
        "skewed": linear + np.exp(0.7 * e),
        "weighted": linear + e / np.sqrt(w),
        "binary": (rng.logistic(size=n) < linear) * 1,
        "counts": rng.poisson(w * np.exp(1 + linear / 2) * rng.gamma(2, 0.5, n)),
    }[outcome]
    return {f"x{at}": column for at, column in enumerate(x)} | {"y": y, "g": g, "w": w}


def fitted(model, data):
    known = {name: value for name, value in model["parameters"].items() if value is not None}
    return sum(value * data.get(name, 1) for name, value in known.items()) + 0 * data["w"]


def true_score(result, model, data, new):
    """Of the fit to all of `data`, on many `new` rows."""
    linear, y, metric = fitted(model, new), new["y"], result["metric"]
    if result["family"] == "poisson":
        linear += np.log(new["w"])
        return np.mean(np.exp(linear) - y * linear + gammaln(y + 1))
    if metric == "auc":
        return stats.mannwhitneyu(linear[y == 1], linear[y == 0])[0] / y.sum() / (1 - y).sum()
    if metric == "error-rate":
        return np.mean((linear > 0) != y)
    if result["family"] == "binomial":
        return -stats.bernoulli.logpmf(y, expit(linear)).mean()
    if metric == "log-score":
        return -stats.norm.logpdf(y, linear, np.std(data["y"] - fitted(model, data))).mean()
    losses = np.abs(y - linear) ** (1 if metric == "mae" else 2)
    return np.average(losses, weights=new["w"] if result["weights"] else None)


def terms(first, last):
    return f'"y ~ {" + ".join(f"x{at}" for at in range(first, last))}"'


def scores(name, command, **design):
    """With two formulas, it judges the gap between them."""
    new_rows = cache(lambda: regression(np.random.default_rng(0), **design | {"n": 40_000}))

    def read(is_ours, result, data):
        models = result["models"]
        truths = [true_score(result, model, data, new_rows()) for model in models]
        found, truth = models[0], truths[0]
        if len(models) == 2:
            worse = 1 - result["best"]
            found, truth = models[worse]["difference"], truths[worse] - truths[1 - worse]
        if is_ours:
            return judge(found["ci"]["lower"], found["ci"]["upper"], truth)
        return judge(*(found["estimate"] + side * Z * found["se"] for side in (-1, 1)), truth)

    make = partial(regression, **design)
    return Setting(name, make, command, partial(read, True), partial(read, False), "± 1.96 SE")


def series(rng, n, rho):
    return {"y": autoregression(rng, (n,), rho), "t": np.arange(n)}


def forecasts(name, formula, n, rho, horizon):
    """The last step of the forecast, against the true distribution given the series."""

    def truth(data):
        quantiles = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
        return rho**horizon * data["y"][-1] + np.sqrt(1 - rho ** (2 * horizon)) * quantiles

    def ours(result, data):
        last = result["forecast"][-1]
        return judge(last["lower"], last["upper"], truth(data))

    def plain(result, data):
        fit, mean = result["models"][0]["parameters"], result["forecast"][-1]["mean"]
        half = Z * fit["sigma"] * np.linalg.norm(fit["rho"] ** np.arange(horizon))
        return judge(mean - half, mean + half, truth(data))

    command = f'lfo - "{formula}" --time t --horizon {horizon} --level 0.95 --last 2 --min-train 7'
    return Setting(name, partial(series, n=n, rho=rho), command, ours, plain, "plain normal")


def backtest(name, n, rho, horizon):
    """Without AR terms, the forecast is the mean so far, whose expected error is known."""

    def expected_error(seen):
        steps = np.arange(seen)
        of_mean = np.mean(rho ** np.abs(steps - steps[:, None]))
        return 1 + of_mean - 2 * np.mean(rho ** (steps + horizon))

    truth = np.mean([expected_error(seen) for seen in range(20, n - horizon + 1)])

    def ours(result, _):
        ci = result["models"][0]["ci"]
        return judge(ci["lower"], ci["upper"], truth)

    def naive(result, _):
        model = result["models"][0]
        return judge(*(model["estimate"] + side * Z * model["se"] for side in (-1, 1)), truth)

    command = f'lfo - "y ~ 1" --ar 0 --metric mse --min-train 20 --horizon {horizon}'
    return Setting(name, partial(series, n=n, rho=rho), command, ours, naive, "± 1.96 SE")


FIVE, EIGHT, LOGISTIC = terms(0, 5), terms(0, 8), f"cv - {terms(0, 5)} --family binomial"
COUNTS = 'cv - "y ~ x0 + x1 + x2 + offset(log(w))" --family poisson'
SETTINGS = [
    scores("CV error, 50 x 5", f"cv - {FIVE}", n=50, p=5),
    scores("5-fold error, 40 x 15", f"cv - {terms(0, 15)} -k 5", n=40, p=15),
    scores("LOOCV error, 100 x 5, t noise", f"loocv - {FIVE}", n=100, p=5, outcome="heavy"),
    scores("CV error, 100 x 5, uneven noise", f"cv - {FIVE}", n=100, p=5, outcome="uneven"),
    scores("CV error, 200 x 5, lognormal noise", f"cv - {FIVE}", n=200, p=5, outcome="skewed"),
    scores("CV MAE, 50 x 8, t noise", f"cv - {EIGHT} --metric mae", n=50, p=8, outcome="heavy"),
    scores("CV log score, 100 x 5", f"cv - {FIVE} --metric log-score", n=100, p=5),
    scores("CV error, weighted", f"cv - {FIVE} --weights w", n=60, p=5, outcome="weighted"),
    scores("CV error, 30 groups of 6", f"cv - {FIVE} --group g", n=180, p=5, group_size=6),
    scores("CV error, 5 repeats", f"cv - {EIGHT} --repeats 5", n=50, p=8),
    scores("CV error, blocks, ρ = 0.7", f"cv - {FIVE} --blocked", n=200, p=5, rho=0.7),
    scores("Holdout error, 100 x 8", f"cv - {EIGHT} --holdout 0.3", n=100, p=8),
    scores("CV error, ridge", f"cv - {terms(0, 20)} --penalty ridge", n=60, p=20, slope=0.2),
    scores("CV error, forward", f"cv - {terms(0, 15)} --select forward", n=60, p=15, real=3),
    scores("CV log score, logistic", LOGISTIC, n=120, p=5, outcome="binary"),
    scores("CV AUC", f"{LOGISTIC} --metric auc", n=120, p=5, outcome="binary"),
    scores("CV error rate", f"{LOGISTIC} --metric error-rate", n=120, p=5, outcome="binary"),
    scores("CV log score, overdispersed rates", COUNTS, n=100, p=3, outcome="counts"),
    scores("Gap, 3 useless terms", f"cv - {terms(0, 5)} {EIGHT}", n=80, p=8, real=5),
    scores("Gap, 3 weak terms", f"cv - {terms(0, 2)} {FIVE}", n=100, p=5, slope=0.2),
    scores(
        "Gap, other terms, t noise",
        f"loocv - {terms(0, 2)} {terms(2, 4)}",
        n=100,
        p=4,
        slope=0.2,
        outcome="heavy",
    ),
    backtest("lfo error, 120 points, ρ = 0.6, 3 ahead", 120, 0.6, 3),
    forecasts("Forecast from 10 points, ρ = 0.5", "y ~ 1", 10, 0.5, 1),
    forecasts("Forecast from 30 points, ρ = 0.7, 6 ahead", "y ~ 1", 30, 0.7, 6),
    forecasts("Forecast from 30 points, trend, ρ = 0.5, 3 ahead", "y ~ t", 30, 0.5, 3),
]
# A trend absorbs most of so persistent a series, which then looks far less so.
FALLING_SHORT = [forecasts("Forecast from 30 points, trend, ρ = 0.9, 6 ahead", "y ~ t", 30, 0.9, 6)]
