"""Baselines, cut(), missing values, rare levels, fixed effects and --where."""

import numpy as np
import pandas as pd
import pytest

from cvboot.validation import held_out
from tests.support import answer, cvboot, estimates, mixed_data, predictions, refusal, warnings_of

DATA = mixed_data(3, 90)
DATA["gappy"] = DATA.x.mask(DATA.index % 7 == 0)
DATA["patchy"] = DATA.arm.mask(DATA.index % 9 == 0)
DATA["shop"] = np.repeat(list("abcdefghi"), [30, 22, 20, 6, 5, 3, 2, 1, 1])
DATA["day"] = pd.date_range("2024-01-01", periods=90).strftime("%Y-%m-%d")


def coefficients(formula, data=DATA, options=""):
    return answer(f'loocv - "{formula}" {options}', data)["models"][0]["parameters"]


@pytest.mark.parametrize(
    "term",
    [
        "relevel(factor(arm), ref='b')",
        "relevel(arm, 'b')",
        "relevel(arm, 2)",
        "factor(arm, levels=c('b', 'a', 'c', 'unused'))",
    ],
)
def test_a_chosen_baseline_keeps_plain_names(term):
    means = DATA.groupby("arm").y.mean()
    expected = {"Intercept": means.b, "arm[a]": means.a - means.b, "arm[c]": means.c - means.b}
    assert coefficients(f"y ~ {term}") == pytest.approx(expected)
    at_c = answer(f'bootstrap - "y ~ {term}" --at arm=c -B 20', DATA)["statistics"][-1]
    assert at_c["estimate"] == pytest.approx(means.c)


def test_values_that_a_term_leaves_out_are_counted_under_its_name():
    result = answer(
        """loocv - "y ~ factor(arm, levels=c('b', 'a')) + cut(x, c(-1, 0, 9))" """, DATA
    )
    assert result["data"]["rows_used"] == ((DATA.arm != "c") & (DATA.x > -1)).sum()
    assert [each["rows"] for each in result["dropped"]] == [30, (DATA.x <= -1).sum()]
    assert result["rows_without_lag"] == 0


@pytest.mark.parametrize(
    ("arguments", "labels", "firsts"),
    [
        ("c(-1, 3, 7, Inf)", ["(3,7]", "(7,Inf]"], [4, 8]),
        ("c(0, 3, 7, 11), include.lowest=TRUE", ["(3,7]", "(7,11]"], [4, 8]),
        ("seq(0, 12, by=4), right=FALSE", ["[4,8)", "[8,12)"], [4, 8]),
        ("c(0, 3, 11), right=F, include.lowest=T", ["[3,11]"], [3]),
        ("c(-Inf, 5, Inf), labels=c('low', 'high')", ["high"], [6]),
    ],
)
def test_cut_has_the_intervals_of_r(arguments, labels, firsts):
    found = coefficients(f"y ~ cut(site, {arguments})")
    means = DATA.groupby(np.digitize(DATA.site, firsts)).y.mean().to_numpy()
    assert list(found)[1:] == [f"cut(site, {arguments})[{label}]" for label in labels]
    assert list(found.values())[1:] == pytest.approx(means[1:] - means[0])


@pytest.mark.parametrize(
    ("written", "by_hand"),
    [
        ("addNA(patchy)", DATA.patchy.fillna("zz")),
        ("is.na(gappy)", DATA.gappy.isna()),
        ("ifelse(is.na(gappy), 0, gappy)", DATA.gappy.fillna(0)),
        ("I(site %in% 2:5)", DATA.site.between(2, 5)),
        ("I(day >= '2024-02-01')", DATA.index >= 31),
    ],
)
def test_a_term_equals_the_column_made_by_hand(written, by_hand):
    expected = estimates('loocv - "y ~ made"', DATA.assign(made=by_hand))
    assert estimates(f'loocv - "y ~ {written}"', DATA) == pytest.approx(expected)


def test_a_range_of_lags_is_a_term_for_each():
    found = coefficients("y ~ lag(x, 0:2)")
    assert found == pytest.approx(coefficients("y ~ lag(x, 0) + lag(x, 1) + lag(x, 2)"))


def recoded(train):
    counts = DATA.shop[train].value_counts()
    shop = DATA.shop.where(DATA.shop.map(counts) >= 5, "other")
    patchy = DATA.patchy.fillna(DATA.patchy[train].mode()[0])
    numbers = DATA.gappy.fillna(DATA.gappy[train].median())
    dummies = pd.get_dummies(pd.DataFrame({"shop": shop, "patchy": patchy}))
    return np.column_stack([numbers, numbers**2, dummies]).astype(float)


@pytest.mark.parametrize("refit", ["", "--refit"])
@pytest.mark.parametrize(
    ("command", "folds"), [("cv --fold-column fold", DATA.fold), ("loocv", DATA.index)]
)
def test_impute_and_lump_learn_from_the_training_rows(command, folds, refit):
    expected = np.empty(len(DATA))
    for fold in np.unique(folds):
        train = np.asarray(folds != fold)
        x = recoded(train)
        expected[~train] = x[~train] @ np.linalg.lstsq(x[train], DATA.y[train])[0]
    formula = "y ~ I(impute(gappy)^2) + impute(gappy) + impute(patchy) + lump(shop, 5)"
    found = predictions(f'{command} - "{formula}" {refit}', DATA)
    assert found.predicted.to_numpy() == pytest.approx(expected)


def test_leave_one_out_refits_few_rows_for_impute_and_lump(monkeypatch):
    refitted, refit = [], held_out.refit_split
    monkeypatch.setattr(held_out, "refit_split", lambda *args: refitted.append(1) or refit(*args))
    result = answer('loocv - "y ~ impute(gappy) + lump(arm, 5)"', DATA)
    assert len(refitted) < 5
    assert "aliased" not in warnings_of(result)


def test_a_lone_rare_level_is_scored_when_lumped():
    data = DATA.assign(shop=["rare", *DATA.arm[1:]])
    assert answer('loocv - "y ~ shop"', data)["data"]["rows_unscored"] == 1
    assert answer('loocv - "y ~ lump(shop, 5)"', data)["data"]["rows_unscored"] == 0


@pytest.mark.parametrize("command", ["cv", "loocv", "cv --family poisson", "cv --penalty ridge"])
def test_fixed_effects_are_factors_that_are_not_listed(command):
    (barred,) = answer(f'{command} - "visits ~ x | arm + fold"', DATA)["models"]
    (plain,) = answer(f'{command} - "visits ~ x + arm + factor(fold)"', DATA)["models"]
    assert barred["estimate"] == pytest.approx(plain["estimate"])
    assert barred["parameters"] == pytest.approx({"x": plain["parameters"]["x"]})
    assert barred["fixed_effects"] == {"arm": 3, "fold": 4}


def test_a_term_that_fixed_effects_span_is_the_one_dropped():
    result = answer('bootstrap - "y ~ x + I(fold > 2) | arm:fold" -B 50', DATA)
    assert [each["name"] for each in result["statistics"]] == ["x"]
    assert warnings_of(result)["aliased"].endswith(": I(fold > 2)[TRUE].")


@pytest.mark.parametrize(
    "command",
    ['cv - "y ~ x"', 'lfo - "y ~ x"', 'bootstrap - "y ~ x" --stat "median(z)" -B 50'],
)
def test_where_is_the_same_as_a_file_of_those_rows(command):
    kept = DATA[(DATA.gappy > -1) & (DATA.arm != "a")]
    found = answer(f"""{command} --where "gappy > -1 & arm != 'a'" """, DATA)
    expected = answer(command, kept)
    for part in ("models", "statistics"):
        assert found.get(part) == expected.get(part)
    counts = [found["data"][f"rows_{name}"] for name in ("read", "excluded", "dropped")]
    assert counts == [90, 90 - len(kept), 0]


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        ("is.na(gappy) | gappy > 0", DATA.gappy.isna() | (DATA.gappy > 0)),
        ("!(z > 0 & gappy > 0)", (DATA.z <= 0) | (DATA.gappy <= 0)),
        ("!(patchy %in% c('a', 'b'))", ~DATA.patchy.isin(["a", "b"])),
    ],
)
def test_missing_values_in_a_test_follow_r(test, kept):
    assert answer(["cv", "-", "y ~ x", "--where", test], DATA)["data"]["rows_used"] == kept.sum()


def test_where_counts_by_group_and_in_the_test_file():
    command = """cv - "y ~ x" --by arm --where "arm != 'a' & x > -1" --json"""
    groups = {each["by"]: each["data"] for each in cvboot(command, DATA).documents}
    assert list(groups) == ["b", "c"]
    assert groups["b"]["rows_excluded"] == ((DATA.arm == "b") & (DATA.x <= -1)).sum()
    assert groups["b"]["rows_ungrouped"] == 0
    result = answer('cv auto_train.csv "mpg ~ weight" --test auto_test.csv --where "year > 75"')
    assert result["test_data"]["rows_excluded"] == (pd.read_csv("auto_test.csv").year <= 75).sum()


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ('"y ~ cut(x, 3)"', 2, "held-out rows"),
        ('''"y ~ relevel(arm, ref='B2')"''', 1, "no value 'B2'"),
        ('"y ~ relevel(factor(site), ref=3)"', 2, "ref='3'"),
        ('''"y ~ factor(arm, levels=c('a', 'b', 'see'))"''', 1, "no value 'see'"),
        ('"y ~ impute(scale(gappy))"', 2, "scale(impute(x))"),
        ('"y ~ impute(log(gappy))"', 1, "no finite value"),
        ('"impute(gappy) ~ z"', 2, "held-out rows"),
        ('"y ~ (1 | arm)"', 2, "random effect"),
        ('"y ~ x | arm | fold"', 2, "more than one bar"),
        ('"y ~ x | arm^fold"', 2, "a:b"),
        ('"y ~ poly(x, z, degree=2)"', 2, "more than one variable"),
        ('"y ~ lag(x, 1:99999)"', 2, "5,000 values"),
        ('"y ~ x" --where "day > 2024-02-15"', 1, "'2024-02-15'"),
        ('"y ~ x" --where "day > 2024"', 1, "year()"),
        ('"y ~ I(day > 20240215)"', 1, "'2024-02-15'"),
        ('"y ~ x - offset(z)"', 2, "offset(-x)"),
        ('"visits ~ x" --weights visits', 2, "are the response"),
        ('"I(fold > 1) ~ x" --family binomial --fold-column fold', 1, "the same outcome"),
        ('"y ~ x" --where x', 2, "not a test"),
        ('"y ~ x" --where "site = 3"', 2, "=="),
        ('"y ~ x" --where "x > 99"', 1, "no row"),
        ('''"y ~ x" --where "day > 'today'"''', 2, "not a date"),
        ('"y ~ x" --where "lag(x) > 0"', 2, "not available"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, status, says):
    assert says in refusal(f"cv - {arguments}", DATA, status)


def test_a_statistic_can_stand_beside_a_model_of_fixed_effects_alone():
    (found,) = answer('bootstrap - "y ~ 1 | arm" --stat "median(y)" -B 50', DATA)["statistics"]
    assert found["estimate"] == pytest.approx(DATA.y.median())
