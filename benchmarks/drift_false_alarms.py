"""How often `drift_p` is small when both files come from one process, and when they do not.

Usage: python benchmarks/drift_false_alarms.py [PAIRS OF FILES FOR EACH SETTING] [WORD IN ITS NAME]
"""

import sys
from functools import partial

import numpy as np
import pyarrow as pa
from timing import print_header, print_row

import cvboot

LINE = "y ~ x + z + arm"


def predictors(rng, n):
    x, z = rng.normal(size=(2, n))
    return {"x": x, "z": z, "arm": rng.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1])}


# Each takes the number of rows, and how far the slope of x has moved.
def line(rng, n, moved, noise=lambda rng, x: rng.normal(size=len(x))):
    data = predictors(rng, n)
    signal = (1 + moved) * data["x"] + 0.3 * data["z"] + (data["arm"] == "b")
    return data | {"y": signal + noise(rng, data["x"])}


skewed = partial(line, noise=lambda rng, x: rng.lognormal(size=len(x)) / 2)
heavy = partial(line, noise=lambda rng, x: rng.standard_t(3, len(x)) / 1.7)
uneven = partial(line, noise=lambda rng, x: x * rng.normal(size=len(x)))


def weighted(rng, n, moved):
    weights = rng.lognormal(size=n)
    data = line(rng, n, moved, lambda rng, x: rng.normal(size=n) / np.sqrt(weights))
    return data | {"w": weights, "y": data["y"] + 3 * weights}


def positive(rng, n, moved):
    data = line(rng, n, moved)
    return data | {"y": np.exp(data["y"] / 2)}


def ratings(rng, n, moved):
    data = predictors(rng, n)
    return data | {"y": rng.binomial(4, np.where(data["arm"] == "a", 0.9 - moved / 4, 0.6))}


def yes_or_no(rng, n, moved, base=0.0, most=1):
    data, trials = predictors(rng, n), rng.integers(1, most + 1, n)
    yes = rng.binomial(trials, 1 / (1 + np.exp(-base - (1 + 2 * moved) * data["x"])))
    return data | {"y": yes, "no": trials - yes}


def counts(rng, n, moved, shape=1e9, base=0.0):
    data, exposure = predictors(rng, n), rng.uniform(1, 5, n)
    mean = exposure * np.exp(base + (0.3 + moved) * data["x"]) * rng.gamma(shape, 1 / shape, n)
    return data | {"y": rng.poisson(mean), "t": exposure}


def grouped(rng, n, moved, size=10, unequal=0.0, is_shared=False):
    count = n // size
    shares = rng.lognormal(sigma=unequal, size=count)
    codes = rng.choice(count, n, p=shares / shares.sum())
    # Shared groups keep their effects from one file to the next.
    effects, x = (np.random.default_rng(1) if is_shared else rng).normal(size=(2, count))[:, codes]
    data = line(rng, n, 0)
    data["x"] = data["x"] + x
    y = data["y"] + x + moved * data["x"] + effects
    return data | {"y": y, "g": codes + (0 if is_shared else rng.integers(10**9))}


def wide(rng, n, moved, width=30):
    x = rng.normal(size=(width, n))
    y = (1 + moved) * x[0] + 0.3 * x[1:6].sum(axis=0) + rng.normal(size=n)
    return {f"x{at}": column for at, column in enumerate(x)} | {"y": y}


BINOMIAL, POISSON, GROUP = {"family": "binomial"}, {"family": "poisson"}, {"group": "g"}
RATE = "y ~ x + arm + offset(log(t))"
# The name, the process, the rows of DATA and of the test file, the formula, and other options.
SETTINGS = [
    ("Normal noise", line, 200, 200, LINE, {}),
    ("Small files", line, 20, 10, "y ~ x", {}),
    ("Skewed noise, small test file", skewed, 2000, 100, LINE, {}),
    ("Skewed noise, small DATA", skewed, 100, 2000, LINE, {}),
    ("Heavy tails", heavy, 200, 200, LINE, {}),
    ("Uneven noise", uneven, 200, 200, LINE, {}),
    ("Two folds", line, 100, 1000, LINE, {"folds": 2}),
    ("Weights and an offset", weighted, 200, 200, f"{LINE} + offset(3 * w)", {"weights": "w"}),
    ("y beside log(y)", positive, 200, 200, [LINE, "log(y) ~ x + z + arm"], {}),
    ("Ties: ratings by category", ratings, 2000, 2000, "y ~ arm", {}),
    ("30 predictors", wide, 100, 100, "y ~ .", {}),
    ("Logistic", yes_or_no, 500, 500, LINE, BINOMIAL),
    ("Logistic, rare", partial(yes_or_no, base=-3.5), 2000, 200, LINE, BINOMIAL),
    (
        "Logistic, out of totals",
        partial(yes_or_no, most=30),
        200,
        200,
        "cbind(y, no) ~ x",
        BINOMIAL,
    ),
    ("Poisson rates", counts, 200, 200, RATE, POISSON),
    ("Poisson, overdispersed", partial(counts, shape=2, base=4), 200, 200, RATE, POISSON),
    ("50 groups", grouped, 500, 500, LINE, GROUP),
    ("10 groups", partial(grouped, size=50), 500, 500, LINE, GROUP),
    ("Unequal groups", partial(grouped, size=20, unequal=1), 600, 200, LINE, GROUP),
    ("The same groups again", partial(grouped, is_shared=True), 500, 500, LINE, GROUP),
    ("Forward selection", wide, 200, 200, "y ~ .", {"select": "forward"}),
    ("Ridge", wide, 100, 500, "y ~ .", {"penalty": "ridge"}),
    ("Lasso", wide, 200, 200, "y ~ .", {"penalty": "lasso"}),
    ("Lasso, 120 predictors", partial(wide, width=120), 80, 80, "y ~ .", {"penalty": "lasso"}),
]


def p_values(process, n, m, formula, options, moved, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        data, test = pa.table(process(rng, n, 0)), pa.table(process(rng, m, moved))
        result = cvboot.cv(data, formula, test=test, jobs=1, **options).to_dict()
        yield np.nan if result["drift_p"] is None else result["drift_p"]


def main(count="500", word=""):
    print_header("Setting", "Rows", "Under 0.05", "Under 0.01", "Under 0.001", "A moved slope")
    for name, *setting in SETTINGS:
        if word in name:
            null = np.array(list(p_values(*setting, 0, int(count))))
            moved = np.array(list(p_values(*setting, 0.5, int(count) // 10)))
            # A null value fails a check, so it counts as an alarm.
            shares = [1 - np.mean(null > level) for level in (0.05, 0.01, 0.001)]
            shares.append(1 - np.mean(moved > 0.001))
            print_row(name, f"{setting[1]:,} and {setting[2]:,}", *(f"{s:.1%}" for s in shares))


if __name__ == "__main__":
    main(*sys.argv[1:])
