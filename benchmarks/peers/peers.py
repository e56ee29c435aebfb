"""The benchmark's jobs in Python's libraries. Usage: python peers.py JOB FILE

Each imports only what it needs, and prints the numbers that cvboot's answer is checked against.
"""

import sys

import numpy as np
import pandas as pd


def read(path):
    data = pd.read_csv(path, engine="pyarrow")
    return data, data.filter(regex="^x").to_numpy(), data["y"].to_numpy()


def least_squares():
    from sklearn.linear_model import Ridge

    return Ridge(1e-12, solver="cholesky")


def score(model, x, y, folds, scoring="neg_mean_squared_error", **options):
    from sklearn.model_selection import PredefinedSplit, cross_val_score

    folds = PredefinedSplit(folds) if isinstance(folds, pd.Series) else folds
    return -cross_val_score(model, x, y, cv=folds, scoring=scoring, **options).mean()


def k_fold(path):
    data, x, y = read(path)
    return [score(least_squares(), x, y, data["fold"])]


def repeated_curve(path):
    from sklearn.model_selection import RepeatedKFold

    _, x, y = read(path)
    basis = np.polynomial.legendre.legvander(x[:, 0] / np.abs(x).max(), 10)
    folds = list(RepeatedKFold(n_splits=10, n_repeats=10, random_state=0).split(x))
    return [score(least_squares(), basis[:, 1 : d + 1].copy(), y, folds) for d in range(1, 11)]


def groups(path):
    data, x, y = read(path)
    return [score(least_squares(), x, y, data["g"], n_jobs=2)]


def lasso(path):
    from sklearn.linear_model import LassoCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    data, x, y = read(path)
    return [score(make_pipeline(StandardScaler(), LassoCV(cv=10)), x, y, data["fold"])]


def logistic(path):
    from sklearn.linear_model import LogisticRegression

    data, x, y = read(path)
    model = LogisticRegression(C=np.inf, solver="newton-cholesky")
    return [score(model, x, y, data["fold"], "neg_log_loss")]


def poisson(path):
    from sklearn.linear_model import PoissonRegressor

    data, x, y = read(path)
    return [score(PoissonRegressor(alpha=0, solver="newton-cholesky"), x, y, data["fold"])]


def panel(path):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoRegressive

    data = pd.read_csv(path, engine="pyarrow").rename(columns={"g": "unique_id", "t": "ds"})
    forecaster = StatsForecast([AutoRegressive(1)], freq=1, n_jobs=2)
    found = forecaster.cross_validation(df=data[data["unique_id"] <= 500], h=1, n_windows=12)
    return [np.mean((found["y"] - found["AutoRegressive"]) ** 2)]


def ratio(path):
    from scipy import stats

    def of_means(a, b, axis):
        return b.mean(axis) / a.mean(axis)

    arms = [y.to_numpy() for _, y in pd.read_csv(path, engine="pyarrow").groupby("arm")["y"]]
    options = {"n_resamples": 500, "batch": 5, "method": "percentile", "rng": 0}
    return [stats.bootstrap(arms, of_means, **options).standard_error]


def bootstrap(path, statistic):
    from scipy import stats

    x = pd.read_csv(path)["x"].to_numpy()
    options = {"n_resamples": 10_000, "batch": 50, "method": "percentile", "rng": 0}
    return [stats.bootstrap((x,), statistic, **options).standard_error]


def mean(path):
    return bootstrap(path, np.mean)


def median(path):
    return bootstrap(path, np.median)


if __name__ == "__main__":
    print(*globals()[sys.argv[1]](sys.argv[2]))
