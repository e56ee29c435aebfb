"""Values from closed forms, or from R 4.2: lm, glm, arima, step, boot, sandwich and glmnet."""

import json
from pathlib import Path

import pytest

from tests.support import close_to, cvboot

CASES = json.loads(Path(__file__).with_name("reference_cases.json").read_text())


def follow(value, path):
    for at, step in enumerate(path):
        if step == "*":
            return [follow(item, path[at + 1 :]) for item in value]
        value = value[int(step) if step.isdigit() else step]
    return value


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_agrees_with_the_reference(case):
    outcome = cvboot([*case["args"], "--json"], case.get("stdin", ""))
    assert outcome.status in case.get("exit", [0]), outcome.err
    (document,) = outcome.documents
    assert all(word in outcome.err for word in case.get("says", []))
    for path, expected, tolerance in case.get("expect", []):
        assert follow(document, path.split(".")) == close_to(expected, rel=tolerance, abs=1e-15)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_terminal_report_fits_80_columns(case):
    outcome = cvboot(case["args"], case.get("stdin", ""))
    assert outcome.status in case.get("exit", [0])
    assert bool(outcome.out) == (outcome.status in (0, 3))
    assert all(len(line) <= 80 for line in outcome.out.splitlines())
