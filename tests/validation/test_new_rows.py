"""A --test file without a response is predicted."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.api import families

import cvboot
from tests.support import mixed_data

DATA, NEW = mixed_data(0, 120), mixed_data(1, 8).drop(columns=["y", "sick", "visits"])


@pytest.fixture
def predicted(tmp_path):
    def run(formula, data=DATA, new=NEW, **options):
        result = cvboot.cv(data, formula, test=new, predictions=tmp_path / "new.csv", **options)
        return pd.read_csv(tmp_path / "new.csv"), result.to_dict()

    return run


def ends(rows):
    return rows[["predicted", "lower", "upper"]].to_numpy()


@pytest.mark.parametrize("new", [NEW, NEW.assign(y=np.nan)], ids=["absent", "empty"])
def test_the_best_model_gives_its_exact_interval(predicted, new):
    rows, result = predicted(["y ~ z", "y ~ poly(x, 2) + arm"], new=new, level=0.8)
    expected = smf.ols("y ~ x + I(x**2) + arm", DATA).fit().get_prediction(NEW).summary_frame(0.2)
    assert ends(rows) == pytest.approx(expected[["mean", "obs_ci_lower", "obs_ci_upper"]].values)
    assert list(rows.row) == list(range(1, 9))
    assert set(rows.model) == {"y ~ poly(x, 2) + arm"}
    assert (result["rows_predicted"], result["models"][0]["n_scored"]) == (8, 120)


def test_weights_and_offsets_are_those_of_the_new_rows(predicted):
    rows, _ = predicted("y ~ x + offset(z)", weights="fold")
    fitted = smf.wls("I(y - z) ~ x", DATA, weights=DATA.fold).fit()
    expected = fitted.get_prediction(NEW, weights=NEW.fold).summary_frame()
    assert ends(rows)[:, 2] == pytest.approx(expected.obs_ci_upper + NEW.z)


def test_a_probability_has_the_interval_of_its_log_odds(predicted):
    rows, _ = predicted("sick ~ x + arm", family="binomial")
    fitted = smf.glm("sick ~ x + arm", DATA, family=families.Binomial()).fit()
    expected = fitted.get_prediction(NEW).summary_frame()
    assert ends(rows) == pytest.approx(expected[["mean", "mean_ci_lower", "mean_ci_upper"]], 1e-5)


def draw(kind, seed, n):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 60))).add_prefix("x")
    mean = np.exp(2.5 + 0.6 * data.x0)
    outcomes = {
        "logged": mean * np.exp(0.4 * rng.normal(size=n)),
        "plain": data.x0 + rng.normal(size=n),
        "counts": rng.poisson(mean),
        "lumpy": rng.poisson(mean * rng.gamma(2, 0.5, n)),
    }
    return data.assign(y=outcomes[kind])


@pytest.mark.parametrize(
    ("kind", "formula", "options"),
    [
        ("logged", ["y ~ x0", "log(y) ~ x0"], {"metric": "log-score"}),
        ("plain", "y ~ .", {"select": "top:40"}),
        ("plain", "y ~ .", {"penalty": "ridge", "alpha": 0.01}),
        ("counts", "y ~ x0", {"family": "poisson"}),
        ("lumpy", "y ~ x0", {"family": "poisson"}),
    ],
)
def test_intervals_hold_new_outcomes(predicted, kind, formula, options):
    new = draw(kind, 1, 3000)
    rows, _ = predicted(formula, draw(kind, 0, 200), new.drop(columns="y"), **options)
    assert 0.92 < new.y.between(rows.lower, rows.upper).mean() < 0.985


def test_a_row_that_cannot_be_predicted_keeps_its_place(predicted):
    new = NEW.assign(x=NEW.x.mask(NEW.index == 1), arm=NEW.arm.mask(NEW.index == 4, "new"))
    rows, result = predicted("y ~ x + arm", new=new)
    assert list(rows.row[rows.predicted.isna()]) == [2, 5]
    assert "unpredicted_rows" in [warning["code"] for warning in result["warnings"]]
    rows, _ = predicted("y ~ impute(x) + lump(arm, 5)", new=new)
    assert np.isfinite(ends(rows)).all()


def test_each_group_predicts_its_own_new_rows(predicted):
    rows, groups = predicted("y ~ 1", by="arm", new=NEW[NEW.arm != "c"])
    assert groups[-1]["rows_predicted"] == 0
    assert list(rows.predicted) == pytest.approx(list(rows.by.map(DATA.groupby("arm").y.mean())))
    assert len(rows) == (NEW.arm != "c").sum()


def test_a_filter_on_the_response_spares_new_rows(predicted):
    rows, result = predicted("y ~ x", new=NEW.assign(y=np.nan), where="y < 2")
    assert (len(rows), result["data"]["rows_used"]) == (8, (DATA.y < 2).sum())


def test_a_new_row_without_a_weight_has_1(predicted):
    rows, _ = predicted("y ~ x", new=NEW.assign(fold=[np.nan, 0] * 4), weights="fold")
    assert ends(rows) == pytest.approx(
        ends(predicted("y ~ x", new=NEW.assign(fold=1), weights="fold")[0])
    )


@pytest.mark.parametrize("is_plotted", [False, True])
def test_it_needs_a_file_to_write_to(is_plotted, tmp_path):
    with pytest.raises(cvboot.CvbootError, match="no values of 'y'") as caught:
        cvboot.cv(DATA, "y ~ x", test=NEW, plot=tmp_path / "p.png" if is_plotted else None)
    assert "--predictions" in caught.value.hint


def test_a_count_that_overflows_is_not_blamed_on_an_exact_fit():
    far = mixed_data(1, 20).eval("x = x * 10000")
    with pytest.raises(cvboot.CvbootError, match="not finite"):
        cvboot.cv(DATA, "visits ~ x", family="poisson", test=far)
