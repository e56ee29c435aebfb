"""The values that a nightly check reads, and what it says when it fails."""

import json

import pandas as pd
import pytest

import cvboot as library
from cvboot.report.baseline import Baseline
from cvboot.report.checks import Checks
from cvboot.report.formatting import format_plainly
from tests.support import SAMPLES, answer, ar_series, cvboot, mixed_data, predictions

DATA = mixed_data()
TONIGHT = pd.read_csv(SAMPLES / "auto_test.csv")
RECIPE = 'cv auto_train.csv "mpg ~ weight + year" --test - --check "drift_p > 0.001"'


def test_a_failed_drift_check_says_what_moved_and_where_to_look():
    outcome = cvboot(RECIPE, TONIGHT.assign(weight=TONIGHT.weight * 0.4536))
    text = " ".join(outcome.out.split())
    assert outcome.status == 3
    assert "Moved: the errors' level" in text
    assert "Moved: the coefficient of weight, from -0.006487 in DATA to -0.01502" in text
    assert "coefficient of year" not in text
    assert "The worst rows of the test file Line Observed Predicted" in text
    assert text.endswith("limit 0.001)")
    assert max(map(len, outcome.out.splitlines())) <= 80


def test_with_json_the_causes_go_to_standard_error():
    outcome = cvboot(f"{RECIPE} --json", TONIGHT.assign(mpg=0))
    first = outcome.documents[0]["worst_rows"][0]
    assert outcome.err.startswith("Check FAILED: drift_p > 0.001")
    assert "\nMoved: the errors' level" in outcome.err
    assert f"line {first['line']} of the test file, observed 0, predicted" in outcome.err


def test_an_ordinary_night_is_quiet():
    assert cvboot(f"{RECIPE} --json", TONIGHT).err == ""
    assert "Moved" not in cvboot(RECIPE, TONIGHT).out


def test_a_null_drift_p_fails_and_says_why():
    outcome = cvboot(f"{RECIPE} --json", TONIGHT.head(3))
    assert outcome.status == 3
    assert "There is no drift_p, as 3 test rows" in outcome.err


def test_each_group_names_its_own_rows():
    broken = TONIGHT.assign(mpg=TONIGHT.mpg.mask(TONIGHT.origin == 2, 0))
    outcome = cvboot(f"{RECIPE} --by origin --json", broken)
    rows = [each["row"] - 1 for each in outcome.documents[1]["worst_rows"]]
    assert set(TONIGHT.origin[rows]) == {2}
    assert "[origin 2] Moved: the errors' level" in outcome.err


@pytest.mark.parametrize(
    "untidy",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: "An export\n\n" + text + "\n\n",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n", 3),
        lambda text: text.replace(",note", ',"two\nlines"', 2),
    ],
)
def test_the_line_is_the_one_in_the_file(untidy):
    data = DATA.assign(y=DATA.y.mask(DATA.index == 40, 777).mask(DATA.index == 5), n="note")
    text = untidy(data.to_csv(index=False))
    worst = answer("loocv - 'y ~ x' --check 'rmse < 1'", text, 3)["worst_rows"][0]
    assert (worst["file"], worst["row"], worst["observed"]) == ("data", 41, 777)
    assert text.splitlines()[worst["line"] - 1].startswith("777")


@pytest.mark.parametrize(
    ("command", "data"),
    [
        ("cv - 'y ~ x' --degree 2", DATA),
        ("cv - 'y ~ x' --repeats 3", DATA),
        ("loocv - 'y ~ x' --leave-out 2", DATA.head(20)),
        ("lfo - 'y ~ x' --time t --horizon 2", ar_series()[::-1]),
        ("cv auto_train.csv 'mpg ~ weight' --test -", TONIGHT),
    ],
)
def test_the_worst_rows_are_the_worst_of_the_predictions(command, data):
    table = predictions(command, data).query("repeat == 1")
    table = table.query("horizon == 2") if "horizon" in table else table
    order = (table.observed - table.predicted).abs().sort_values(ascending=False).index
    expected = table.loc[order].drop_duplicates("row").head(5)
    found = pd.DataFrame(answer(f"{command} --check 'rmse < 0'", data, 3)["worst_rows"])
    for column in ("row", "observed", "predicted"):
        assert list(found[column]) == pytest.approx(list(expected[column]))


def test_only_a_failure_or_a_test_file_lists_rows():
    assert "worst_rows" not in answer("cv - 'y ~ x' --check 'rmse < 9'", DATA)
    result = library.cv(DATA, "y ~ x", test=mixed_data(1), folds=3)
    assert [each["line"] for each in result.to_dict()["worst_rows"]] == [None] * 5
    assert "Row Observed Predicted" in " ".join(repr(result).split())


def test_the_test_metrics_are_those_of_the_test_file_beside_folds():
    command = 'cv auto_train.csv "mpg ~ weight" --test auto_test.csv'
    alone = answer(command)["models"][0]["metrics"]
    result = answer(f"{command} -k 5 --check 'test.mae < 2 * mae'")
    model, (check,) = result["models"][0], result["checks"]
    assert model["test_metrics"] == alone != model["metrics"]
    assert (check["value"], check["limit"]) == (alone["mae"], 2 * model["metrics"]["mae"])


@pytest.mark.parametrize(
    ("check", "sides"),
    [
        ("rows_used > 90", "(value 60, limit 90)"),
        ("0.5 > rows_used", "(value 60, limit 0.5)"),
        ("rows_used > 10 & rows_used < 50", "(value 60, limit 50)"),
        ("drift_p > 0.001", "(value null, limit 0.001)"),
    ],
)
def test_a_check_shows_both_sides(check, sides):
    assert sides in cvboot(f"cv - 'y ~ x' --check '{check}'", DATA).out


@pytest.mark.parametrize(
    ("value", "text"), [(116.4, "116.4"), (1200.0, "1200"), (1e-20, "1e-20"), (0, "0")]
)
def test_a_side_has_no_trailing_zeros(value, text):
    assert format_plainly(value) == text


def with_interval(document, level):
    interval = {"ci": {"level": level, "lower": 1.0, "upper": 3.0}}
    return document | {"models": [model | interval for model in document["models"]]}


def test_a_models_interval_is_read_and_held_to_its_level():
    now = with_interval(answer("cv - 'y ~ x'", DATA), 0.95)

    def judged(check, earlier):
        return Checks.parse([check], Baseline.of(None, [earlier]), False).judge(now)[0]

    outcome = judged("lower < baseline.upper", now)
    assert (outcome["value"], outcome["limit"], outcome["passed"]) == (1, 3, True)
    assert judged("se <= baseline.se", with_interval(now, 0.5))["value"] == now["models"][0]["se"]
    with pytest.raises(library.CvbootError, match=r"level is 0\.5"):
        judged("lower < baseline.upper", with_interval(now, 0.5))
    with pytest.raises(library.CvbootError, match="metric is mae"):
        judged("se < baseline.se", now | {"metric": "mae"})
    with pytest.raises(library.CvbootError, match="--predictive is t"):
        judged("rmse < baseline.test.log_score", now | {"predictive": "t"})


@pytest.mark.parametrize("value", ["upper", "test.rmse", "drift_p"])
def test_a_value_that_a_stored_result_lacks_is_null(value, tmp_path):
    stored = answer("cv - 'y ~ x'", DATA)
    stored["models"][0].pop("ci", None)
    (tmp_path / "b.json").write_text(json.dumps(stored))
    command = f"cv - 'y ~ x' --baseline {tmp_path}/b.json --check 'rmse > -baseline.{value}'"
    assert answer(command, DATA, 3)["checks"][0]["limit"] is None


def test_a_statistics_p_value_is_read():
    document = answer("bootstrap - 'y ~ x' -B 100", DATA)
    document["statistics"][1]["p_value"] = 0.03
    (outcome,) = Checks.parse(['p_value("x") < 0.05'], None, True).judge(document)
    assert (outcome["value"], outcome["passed"]) == (0.03, True)
