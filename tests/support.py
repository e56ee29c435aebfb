"""Run cvboot as a user would, in this process or in its own."""

import io
import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from jsonschema import Draft202012Validator
from scipy.signal import lfilter

from cvboot.cli.commands import run

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
SCHEMA = Draft202012Validator(json.loads((ROOT / "docs/result.schema.json").read_text()))
PROGRAM = [sys.executable, "-m", "cvboot"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def documents(self):
        """Strict JSON, one document a line, each held to the published schema."""
        documents = [json.loads(line, parse_constant=_not_json) for line in self.out.splitlines()]
        for document in documents:
            SCHEMA.validate(document)
        return documents


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")


def _words(command):
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]


def as_bytes(data):
    if isinstance(data, dict | pd.DataFrame):
        data = pd.DataFrame(data).to_csv(index=False)
    return data.encode() if isinstance(data, str) else data


def cvboot(command, data=b""):
    """`data` is standard input: bytes, text, or columns."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace") for _ in range(2))
    stdin = io.TextIOWrapper(io.BytesIO(as_bytes(data)))
    with mock.patch.multiple(sys, stdin=stdin, stdout=out, stderr=err):
        status = run(_words(command))
    return Outcome(status, *(stream.detach().getvalue().decode() for stream in (out, err)))


def answer(command, data=b"", status=0):
    outcome = cvboot([*_words(command), "--json"], data)
    assert outcome.status == status, outcome.err
    (document,) = outcome.documents
    return document


def refusal(command, data=b"", status=1):
    """The message and the hint of a run that must fail."""
    error = answer(command, data, status)["error"]
    assert error["hint"]
    return f"{error['message']} {error['hint']}"


def estimates(command, data=b""):
    return [model["estimate"] for model in answer(command, data)["models"]]


def warnings_of(document):
    return {warning["code"]: warning["message"] for warning in document["warnings"]}


def written(command, option, data=b""):
    """The CSV file that an option writes."""
    with tempfile.TemporaryDirectory() as folder:
        answer([*_words(command), option, f"{folder}/out.csv"], data)
        return pd.read_csv(f"{folder}/out.csv")


def predictions(command, data=b""):
    return written(command, "--predictions", data)


def replicates(command, data=b""):
    return written(command, "--replicates", data)


def process(command, data=b"", **options):
    done = subprocess.run(
        [*PROGRAM, *_words(command)],
        input=as_bytes(data),
        capture_output=True,
        timeout=120,
        **options,
    )
    return Outcome(
        done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    )


def close_to(value, **tolerances):
    """Equal to a JSON value, but for its fractional numbers, which need only be near."""
    if isinstance(value, dict):
        return {key: close_to(item, **tolerances) for key, item in value.items()}
    if isinstance(value, list):
        return [close_to(item, **tolerances) for item in value]
    return pytest.approx(value, **tolerances) if isinstance(value, float) else value


def mixed_data(seed=0, n=60):
    """Numbers, a category, groups and folds, with a response for each family."""
    rng = np.random.default_rng(seed)
    x, z, w = rng.normal(size=(3, n))
    arm = rng.permutation(np.resize(["a", "b", "c"], n))
    y = 1 + x - 0.5 * x**2 + 0.5 * z + (arm == "b") + rng.normal(size=n)
    columns = {"y": y, "x": x, "z": z, "w": w, "arm": arm, "fold": np.arange(n) % 4 + 1}
    columns["site"] = rng.permutation(np.arange(n) % 12)
    columns["sick"] = (rng.logistic(size=n) < 0.5 * x).astype(int)
    columns["visits"] = rng.poisson(np.exp(0.5 + 0.3 * x))
    return pd.DataFrame(columns)


def ar_series(seed=0, n=80, rho=0.6):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, n))
    y = 5 + 0.7 * x + lfilter([1], [1, -rho], noise)
    return pd.DataFrame({"t": np.arange(n) + 1900, "y": y, "x": x})
