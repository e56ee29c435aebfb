"""Seeded inputs for the benchmarks, written once to benchmarks/data."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.signal import lfilter

FOLDER = Path(__file__).parent / "data"


def linear(rng, rows, columns):
    """Half of the predictors matter."""
    x = rng.normal(size=(rows, columns))
    slopes = rng.normal(size=columns) * (np.arange(columns) % 2 == 0)
    return {"y": x @ slopes + rng.normal(size=rows)} | {f"x{j + 1}": c for j, c in enumerate(x.T)}


def folded(rng, rows, columns):
    return linear(rng, rows, columns) | {"fold": rng.permutation(rows) % 10 + 1}


def grouped(rng, rows, columns, groups):
    data, group = linear(rng, rows, columns), np.arange(rows) * groups // rows
    return data | {"y": data["y"] + rng.normal(size=groups)[group], "g": group + 1}


def sparse(rng, rows, columns):
    """Ten of the predictors matter."""
    data = folded(rng, rows, columns)
    return data | {"y": sum(data[f"x{j + 1}"] for j in range(10)) + rng.normal(size=rows)}


def levels(rng, rows, columns, count):
    """With a category that is scattered over the rows, and related to x1."""
    data, level = folded(rng, rows, columns), rng.integers(0, count, rows)
    effect = rng.normal(size=count)[level]
    labels = np.char.add("s", level.astype(str))
    return data | {"y": data["y"] + effect, "x1": data["x1"] + effect / 2, "g": labels}


def binary(rng, rows, columns):
    data = folded(rng, rows, columns)
    return data | {"y": (data["y"] + 2 * rng.logistic(size=rows) > 0).astype(int)}


def counts(rng, rows, columns):
    data = folded(rng, rows, columns)
    return data | {"y": rng.poisson(np.exp(data["y"] / (2 * data["y"].std())))}


def arms(rng, rows):
    """Ratings from 1 to 5 in an A/B test."""
    is_b = rng.random(rows) < 0.5
    return {"y": 1 + rng.binomial(4, 0.6 + 0.01 * is_b), "arm": np.where(is_b, "B", "A")}


def cubic(rng, rows):
    x = rng.uniform(-2, 2, rows)
    y = x**3 - 5 * x**2 + 1 + rng.normal(0, 2, rows)
    return {"x": x, "y": y, "fold": rng.permutation(rows) % 10 + 1}


def series(rng, rows):
    return {"y": 10 + lfilter([1], [1, -0.7], rng.normal(size=rows))}


def holed(rng, rows):
    """With one hole, near the start."""
    return {
        name: np.delete(v, 50) for name, v in (series(rng, rows) | {"t": np.arange(rows)}).items()
    }


def panel(rng, count, length):
    y = 10 + lfilter([1], [1, -0.7], rng.normal(size=(count, length)))
    g, t = np.indices(y.shape) + 1
    return {"g": g.ravel(), "t": t.ravel(), "y": y.ravel()}


def skewed(rng, rows):
    return {"x": rng.lognormal(size=rows)}


def export(rng, rows):
    """As a database writes it: times, text, a 500-level code, gaps and a column of notes."""
    data = binary(rng, rows, 5)
    shop = rng.integers(0, 500, rows)
    sales = data["x1"] * 2 + np.sin(shop) + lfilter([1], [1, -0.5], rng.normal(size=rows))
    return data | {
        "sales": sales,
        "visits": rng.poisson(np.exp(0.3 * data["x1"])),
        "gappy": np.where(rng.random(rows) < 0.03, np.nan, rng.normal(size=rows)),
        "time": pd.date_range("2001-01-01", periods=rows, freq="h", unit="s"),
        "shop": np.char.add("shop ", shop.astype(str)),
        "region": rng.choice(["North", "South", "East", "West", "Zürich"], rows),
        "note": np.char.add("order, no. ", rng.integers(0, 10**9, rows).astype(str)),
        "size": rng.integers(1, 50, rows),
    }


def unlabelled(rng, rows):
    return {f"x{j + 1}": column for j, column in enumerate(rng.normal(size=(3, rows)))}


KINDS = {
    kind.__name__: kind
    for kind in (
        *(linear, folded, grouped, sparse, levels, binary, counts, arms, cubic),
        *(series, holed, panel, skewed, export, unlabelled),
    )
}


def path_of(name):
    """The file for a name such as linear-20000-10.csv, .ssv (semicolons), .csv.gz or .parquet."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        draft = path.with_suffix(".part")
        _write(name, draft)
        draft.rename(path)
    return path


def _write(name, path):
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path_of(name.removesuffix(".gz")).read_bytes(), 6))
        return
    kind, *sizes = name.split(".")[0].split("-")
    frame = pd.DataFrame(KINDS[kind](np.random.default_rng(1), *map(int, sizes)))
    frame = frame.round(dict.fromkeys(frame.select_dtypes("float"), 6))
    if name.endswith(".ssv"):
        frame.to_csv(path, sep=";", decimal=",", index=False)
    elif name.endswith(".parquet"):
        frame.to_parquet(path, index=False)
    else:
        csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path)
