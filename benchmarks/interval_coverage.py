"""How often the default 95% interval holds the true value, beside SciPy's default (BCa).

Usage: python benchmarks/interval_coverage.py [DATA SETS FOR EACH SETTING]
"""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter
from timing import cvboot, print_header, print_row

MEAN, SLOPE = '--stat "mean(y)"', '"y ~ x"'


def normal(rng):
    return {"y": 1 + rng.normal(size=10)}


def exponential(rng):
    return {"y": rng.exponential(size=20)}


def line(rng):
    x, noise = rng.normal(size=(2, 20))
    return {"x": x, "y": x + noise}


def fanning_line(rng):
    x, noise = rng.normal(size=(2, 30))
    return {"x": x, "y": x + np.abs(x) * noise}


def clustered_line(rng):
    group = np.arange(200) // 10
    x, noise = rng.normal(size=(2, 20))[:, group] + rng.normal(size=(2, 200))
    return {"x": x, "y": x + noise, "g": group}


def autoregression(rng):
    return {"y": 1 + lfilter([1], [1, -0.7], rng.normal(size=300))[200:]}


# The true value is 1 in each.
INDEPENDENT = [
    ("Mean of 10 normal values", normal, MEAN),
    ("Mean of 20 exponential values", exponential, MEAN),
    ("Slope, 20 rows", line, SLOPE),
    ("Slope, 30 rows, noise proportional to abs(x)", fanning_line, SLOPE),
]
DEPENDENT = [
    ("Slope, 20 clusters of 10, `--group`", clustered_line, f"{SLOPE} --group g"),
    ("The same, `--method wild`", clustered_line, f"{SLOPE} --group g --method wild"),
    ("Mean of 100 AR(1) values, ρ = 0.7, `--ar 1`", autoregression, '"y ~ 1" --ar 1'),
    ("The same, `--method block`", autoregression, f"{MEAN} --method block"),
    ("The same, `--method stationary`", autoregression, f"{MEAN} --method stationary"),
]


def slope(x, y, axis):
    x = x - x.mean(axis, keepdims=True)
    return (x * y).sum(axis) / (x * x).sum(axis)


def scipy_covers(data, rng):
    """SciPy resamples single rows, whatever their dependence."""
    samples, statistic = ((data["x"], data["y"]), slope) if "x" in data else ((data["y"],), np.mean)
    low, high = stats.bootstrap(samples, statistic, paired=True, rng=rng).confidence_interval
    return low <= 1 <= high


def coverages(make, options, count):
    rng = np.random.default_rng(0)
    sets = [make(rng) for _ in range(count)]
    table = pd.concat(pd.DataFrame(data).assign(set=at) for at, data in enumerate(sets))
    command = cvboot(f"bootstrap - {options} --by set --json", None)
    done = subprocess.run(
        command, input=table.to_csv(index=False), capture_output=True, text=True, check=True
    )
    found = [json.loads(row)["statistics"][int("x" in table)] for row in done.stdout.splitlines()]
    own = [
        [s[kind]["lower"] <= 1 <= s[kind]["upper"] for s in found] for kind in ("ci", "percentile")
    ]
    return np.mean([*own, [scipy_covers(data, rng) for data in sets]], axis=1)


def show(name, shares):
    print_row(name, *(f"{share:.1%}" for share in shares))
    return shares


def main(count=2000):
    print_header("Setting", "cvboot's default", "Percentile", "SciPy's default")
    shares = [show(name, coverages(*setting, count)) for name, *setting in INDEPENDENT]
    show("**Mean of these four**", np.mean(shares, axis=0))
    for name, *setting in DEPENDENT:
        show(name, coverages(*setting, count))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
