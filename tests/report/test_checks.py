"""A check cannot pass by accident."""

import json
from pathlib import Path

import pytest

from cvboot.formula.syntax import parse
from cvboot.report.conditions import bounds_in
from tests.support import answer, cvboot, mixed_data, refusal, warnings_of

DATA = mixed_data()
CV = 'cv - "y ~ x" --degree 1-2'
STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    ("command", "check", "status"),
    [
        (CV, "rmse < 2 & r2 > 0.1 and degree == 2", 0),
        (CV, "abs(rmse^2 - mse) < 1e-9", 0),
        (CV, "rows_dropped / rows_used <= 0.01", 0),
        (CV, "mae < 0.1 | log_score < 0", 3),
        (CV, "error_rate < 1", 3),
        (CV, "!(coverage > 2)", 3),
        (CV, "rmse < 2 | coverage > 0", 3),
        ('lfo - "y ~ x"', "coverage > 0.7", 0),
        ('bootstrap - "y ~ x"', 'lower("x") > 0 & upper(x) > estimate("x") + se("x")', 0),
        ("bootstrap - --stat 'mean(y)'", 'se("mean(y)") < 0.01', 3),
    ],
)
def test_the_status_says_whether_the_check_held_and_the_result_is_still_printed(
    command, check, status
):
    result = answer(f"{command} --check '{check}'", DATA, status)
    assert [each["passed"] for each in result["checks"]] == [status == 0]
    assert result["data"]["rows_used"] == 60


def test_the_value_is_that_of_the_result():
    result = answer(f"{CV} --check '2 > rmse'", DATA)
    assert result["checks"][0]["value"] == result["models"][result["best"]]["metrics"]["rmse"]


@pytest.mark.parametrize(
    "check",
    [
        "rmse",
        "1 < 2",
        "rsme < 1",
        "rmse = 1",
        "0 < rmse < 1",
        "rmse < 9 | 1 < 2",
        "rmse < '4'",
        "se('x') < 1",
        "",
        "rmse < baseline.rmse",
    ],
)
def test_what_is_not_a_real_condition_is_wrong_usage(check):
    assert refusal(["cv", "-", "y ~ x", "--check", check], DATA, status=2)


def test_a_misspelt_statistic_is_wrong_usage():
    assert "'Intercept'" in refusal(
        "bootstrap - 'y ~ x' --check 'se(intercept) < 1'", DATA, status=2
    )


@pytest.mark.parametrize(
    ("more", "status"), [("", 3), ("rows_unscored >= 0", 3), ("rows_unscored <= 1", 0)]
)
def test_unscored_rows_fail_the_checks_unless_they_are_bounded(more, status):
    command = ["loocv", "-", "y ~ arm", "--check", "rmse < 9", *(["--check", more] if more else [])]
    checks = answer(command, DATA.assign(arm=["r", *DATA.arm[1:]]), status)["checks"]
    assert checks[-1]["passed"] == (status == 0)


def test_a_baseline_is_an_earlier_result(tmp_path):
    (tmp_path / "b.json").write_text(json.dumps(answer(CV, DATA), indent=2), "utf-16")
    command = f"{CV} --baseline {tmp_path}/b.json --check 'rmse < 1.1 * baseline.rmse'"
    assert cvboot(command, DATA).status == 0
    assert cvboot(command, DATA.assign(y=2 * DATA.y)).status == 3
    assert "its response is y" in refusal(command.replace("y ~", "z ~"), DATA)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("x,y", "not JSON"),
        ("[1]", "not a result"),
        ('{"schema_version": 99}', "newer"),
        ('{"schema_version": 1, "error": {}}', "failed"),
    ],
)
def test_a_bad_baseline_is_refused(content, words, tmp_path):
    (tmp_path / "b.json").write_text(content)
    assert words in refusal(f"{CV} --baseline {tmp_path}/b.json --check 'mse < baseline.mse'", DATA)


@pytest.mark.parametrize(
    ("name", "command", "value"),
    [
        ("cv", 'cv auto_folds.csv "mpg ~ horsepower" --degree 1-2 --fold-column fold', "rmse"),
        ("lfo", 'lfo nile.csv "volume ~ 1"', "log_score"),
        ("bootstrap", 'bootstrap auto.csv "mpg ~ horsepower"', 'estimate("horsepower")'),
        ("by", 'loocv grunfeld.csv "invest ~ value" --by firm', "mae"),
    ],
)
def test_results_stored_in_schema_version_1_still_open(name, command, value):
    check = f"abs({value} / baseline.{value} - 1) < 1e-9"
    outcome = cvboot(f"{command} --baseline {STORED}/v1_{name}.json --check '{check}' --json")
    assert {each["checks"][0]["passed"] for each in outcome.documents} == {True}


def test_by_gives_each_group_what_it_would_get_alone():
    documents = cvboot('cv - "y ~ ." --by arm --json', DATA[["y", "x", "arm"]]).documents
    assert [each.pop("by") for each in documents] == ["a", "b", "c"]
    assert (documents[1].pop("by_column"), documents[1].pop("groups_absent")) == ("arm", 0)
    assert documents[1]["data"].pop("rows_ungrouped") == 0
    assert documents[1] == answer('cv - "y ~ ."', DATA.loc[DATA.arm == "b", ["y", "x"]])


def test_by_goes_on_past_a_group_without_an_answer():
    data, command = (
        DATA.assign(arm=["0", *DATA.arm[1:]]),
        'cv - "y ~ x" --by arm --check "rmse < 0"',
    )
    outcome = cvboot(f"{command} --json", data)
    assert ["error" in each for each in outcome.documents] == [True, False, False, False]
    assert (outcome.status, cvboot(command, DATA).status) == (1, 3)
    assert "4 groups: 1 gave no answer, 3 failed a check." in cvboot(command, data).out


def test_by_counts_the_rows_that_are_in_no_group():
    documents = cvboot(
        'cv - "y ~ x" --by arm --json', DATA.assign(arm=["", *DATA.arm[1:]])
    ).documents
    assert "1 row" in warnings_of(documents[0])["ungrouped_rows"]
    command = 'cv - "y ~ x" --by arm --check "rows_dropped == 0"'
    assert cvboot(command, DATA.assign(arm=["", *DATA.arm[1:]])).status == 3


def test_a_group_that_the_baseline_lacks_fails(tmp_path):
    command = 'cv - "y ~ x" --by arm --json'
    (tmp_path / "b.json").write_text(cvboot(command, DATA[DATA.arm != "c"]).out)
    outcome = cvboot(f"{command} --baseline {tmp_path}/b.json --check 'mse <= baseline.mse'", DATA)
    assert [each["checks"][0]["passed"] for each in outcome.documents] == [True, True, False]


@pytest.mark.parametrize(
    ("condition", "bounded"),
    [
        ("a <= 1", {("a", 1)}),
        ("3 > a / b", {("a", 1), ("b", -1)}),
        ("b - a > 50", {("a", 1), ("b", -1)}),
        ("-a < 5", {("a", -1)}),
        ("!(a > 3)", {("a", 1)}),
        ("a == 2 & b > 0", {("a", 1), ("a", -1), ("b", -1)}),
        ("a != 2", set()),
        ("a < 1 | b < 1", set()),
        ("!(a > 1 | b > 1)", {("a", 1), ("b", 1)}),
    ],
)
def test_a_condition_bounds_the_values_that_could_break_it(condition, bounded):
    assert {(value.head, side) for value, side in bounds_in(parse(condition))} == bounded


@pytest.mark.parametrize(
    ("lost", "more", "status"),
    [
        (5, "rmse < 9", 0),
        (7, "rmse < 9", 3),
        (59, "test.rows_dropped > 0", 3),
        (59, "test.rows_dropped < test.rows_read", 0),
        (59, "test.rows_used >= 1", 0),
    ],
)
def test_dropped_test_rows_fail_the_checks_unless_they_are_bounded(lost, more, status, tmp_path):
    tonight = mixed_data(1)
    tonight.assign(x=tonight.x.where(tonight.index >= lost)).to_csv(tmp_path / "t.csv")
    command = f"cv - 'y ~ x' --test {tmp_path}/t.csv --check 'rmse < 9' --check '{more}'"
    assert answer(command, DATA, status)["test_data"]["rows_dropped"] == lost


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ('se("arm[r]") < 9', 3),
        ('se("arm[r]") < 9 & failed("x") < 500', 3),
        ('se("arm[r]") < 9 & failed("arm[r]") < 500', 0),
        ('se("x") < 9', 0),
    ],
)
def test_failed_resamples_fail_the_checks_of_their_statistic(check, status):
    data = DATA.assign(arm=["r", *DATA.arm[1:]])
    checks = answer(f"bootstrap - 'y ~ x + arm' -B 1000 --check '{check}'", data, status)["checks"]
    assert checks[-1]["expression"] == ('failed("arm[r]") <= 50' if status else check)


@pytest.mark.parametrize(
    ("before", "after", "value", "words"),
    [
        ("cv", "cv --metric rmse", "in_sample", "metric is mse, not rmse"),
        ("cv", "cv --metric rmse", "rmse", None),
        ("cv", "loocv", "rmse", None),
        ("cv", "cv --family poisson", "rmse", "family is gaussian"),
        ("cv", "cv --predictive t", "log_score", "--predictive is normal"),
        ("cv", "lfo", "rmse", "command is cv or loocv, not lfo"),
        ("cv", "bootstrap", "rows_used", "not bootstrap"),
        ("lfo --horizon 3", "lfo", "rmse", "horizon is 3, not 1"),
        ("lfo --level 0.5", "lfo", "coverage", "level is 0.5"),
        ("lfo --level 0.5", "lfo", "rmse", None),
        ("bootstrap --level 0.5", "bootstrap", "upper(x)", "level is 0.5"),
        ("bootstrap --level 0.5", "bootstrap", "se(x)", None),
        ("bootstrap --family poisson -B 50", "bootstrap", "se(x)", "family is poisson"),
        ("cv --by fold", "cv --by sick", "rmse", "--by column is fold"),
    ],
)
def test_a_baseline_is_never_compared_across_meanings(before, after, value, words, tmp_path):
    (tmp_path / "b.json").write_text(cvboot(f"{before} - 'visits ~ x' --json", DATA).out)
    check = f"--baseline {tmp_path}/b.json --check '{value} < 9 * baseline.{value}'"
    result = answer(f"{after} - 'visits ~ x' {check}", DATA, status=1 if words else 0)
    if words:
        assert result["error"]["code"] == "bad_baseline"
        assert words in result["error"]["message"]


def test_a_stored_bootstrap_keeps_its_family():
    check = f"--baseline {STORED}/v1_bootstrap.json --check 'rows_used > baseline.rows_used'"
    data = {"mpg": DATA.visits, "x": DATA.x}
    assert "family is gaussian" in refusal(f"bootstrap - 'mpg ~ x' --family poisson {check}", data)


def test_a_group_that_only_the_baseline_has_fails_unless_that_is_bounded(tmp_path):
    command, fewer = 'cv - "y ~ x" --by arm', DATA[DATA.arm == "b"]
    (tmp_path / "b.json").write_text(cvboot(f"{command} --json", DATA).out)
    command += f" --baseline {tmp_path}/b.json --check 'mse <= baseline.mse'"
    outcome = cvboot(f"{command} --json", fewer)
    assert outcome.status == 3
    assert [(each["by"], each["checks"][0]["passed"]) for each in outcome.documents] == [
        ("b", True),
        ("a", False),
        ("c", False),
    ]
    assert "2 only in the baseline" in cvboot(command, fewer).out
    assert [cvboot(f"{command} --check 'groups_absent <= {n}'", fewer).status for n in (1, 2)] == [
        3,
        0,
    ]
