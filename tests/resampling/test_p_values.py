"""P-values, and intervals that are carried through a function."""

import numpy as np
import pytest

from tests.support import answer, cvboot, mixed_data

DATA = mixed_data()


def last(options, data=DATA):
    return answer(f"bootstrap - {options} -B 1000", data)["statistics"][-1]


@pytest.mark.parametrize(
    "options",
    [
        "'y ~ x + w'",
        "'y ~ x + w' --ci bca",
        "'y ~ x + w' --ci normal",
        "'y ~ x + w' --ci percentile",
        "'y ~ x + w' --method block",
        "'y ~ x + w' --stat 'exp(coef(w)) - 1.05'",
        "--stat 'cor(x, w)'",
        "--stat 'mean(sick) - 0.45'",
        "--stat 'median(w)' --group site",
    ],
)
def test_the_interval_lets_go_of_zero_at_the_level_of_the_p_value(options):
    p = last(options)["p_value"]
    for alpha, excludes in ((p * 0.999, False), (p * 1.001, True)):
        found = last(f"{options} --level {1 - alpha}")
        assert (found["ci"]["lower"] > 0 or found["ci"]["upper"] < 0) == excludes
        assert found["p_value"] == pytest.approx(p)


def test_replicates_cannot_show_a_p_value_below_their_resolution():
    assert last("--stat 'mean(x + 100)'")["p_value"] == 2 / 1001


def test_a_constant_is_certainly_zero_or_certainly_not():
    data = {"x": [2.0] * 9}
    assert last("--stat 'mean(x) - 2'", data)["p_value"] == 1
    assert last("--stat 'mean(x)' --ci normal", data)["p_value"] == 0


@pytest.mark.parametrize("options", ["", "--group site", "--method block", "--ci normal"])
def test_a_monotone_function_of_a_coefficient_gets_that_function_of_its_interval(options):
    command = f"bootstrap - 'y ~ x + w' --stat '1 - exp(coef(w))' -B 300 {options}"
    *_, slope, mapped = answer(command, DATA)["statistics"]
    expected = 1 - np.exp([slope["ci"]["upper"], slope["ci"]["lower"]])
    assert [mapped["ci"]["lower"], mapped["ci"]["upper"]] == pytest.approx(expected)
    assert mapped["p_value"] == pytest.approx(slope["p_value"])


def test_a_function_that_turns_within_the_interval_is_not_read_off_its_ends():
    found = last("'y ~ x + w' --stat 'abs(coef(w))'")
    assert found["ci"]["method"] == "bca"
    assert 0 <= found["ci"]["lower"] <= found["estimate"]


def test_the_report_gives_no_p_for_a_ratio_whose_null_is_1():
    report = cvboot(
        """bootstrap - "y ~ w" --stat "ratio = exp(coef(w))" -B 200""", mixed_data()
    ).out
    assert " p " in report
    assert "<0.001" not in next(line for line in report.splitlines() if line.startswith("ratio"))
