"""A GLM's shortcut gives what statsmodels' refits give, and knows when it would not."""

from unittest import mock

import numpy as np
import pytest
from statsmodels.genmod.generalized_linear_model import GLM

from cvboot.models import least_squares
from cvboot.models.families import FAMILIES
from cvboot.models.shortcuts.gradients import Expansion, FittedRows
from cvboot.models.shortcuts.quasi_newton import fold_maxima
from cvboot.splits.folds import Folds
from cvboot.validation import held_out
from tests.support import answer, close_to, mixed_data

DATA = mixed_data(n=48).assign(wt=lambda d: 1 + d.site / 4, no=lambda d: 1 + d.site % 3)
BINARY = '"sick ~ x + arm" --family binomial'
COUNTS = '"visits ~ x + arm + offset(z / 4)" --family poisson --weights wt'
SHARES = '"cbind(visits, no) ~ x + arm" --family binomial'


def refitted_splits(command, data):
    """Those that the shortcut leaves, once its whole result is found to be that of --refit."""
    with mock.patch.object(held_out, "refit_split", wraps=held_out.refit_split) as refit:
        result = answer(command, data)
    assert result == close_to(answer(f"{command} --refit", data), rel=1e-7, abs=1e-9)
    return [call.args[1] for call in refit.call_args_list]


@pytest.mark.parametrize(
    "command",
    [
        f"cv - {BINARY} -k 4 --repeats 2",
        f"cv - {COUNTS} --fold-column fold --degree 1-3 --poly x --per-fold",
        f"cv - {SHARES} -k 4 --blocked --gap 2 --metric auc --per-fold",
        f"cv - {COUNTS} --holdout 0.3",
        f'cv - {SHARES} "cbind(visits, no) ~ z" -k 3 --nested',
        f"cv - {COUNTS} -k 5 --group site",
        f"loocv - {BINARY} --per-fold",
        f"loocv - {SHARES} --group site",
    ],
)
def test_no_split_needs_a_refit(command):
    assert refitted_splits(command, DATA) == []


def test_splines_are_refitted_only_at_their_knots():
    assert len(refitted_splits('loocv - "visits ~ ns(x, 2)" --family poisson', DATA[:24])) < 6


@pytest.mark.parametrize("model", [BINARY, COUNTS])
def test_only_a_row_whose_category_it_leaves_one_outcome_is_refitted(model):
    data = DATA[:30].assign(arm=["lone", "pure", "pure", "r", "r", "r", *"ab" * 12])
    data.loc[:5, "sick"] = data.loc[:5, "visits"] = [1, 0, 0, 1, 0, 0]
    assert refitted_splits(f"loocv - {model} --per-fold", data) == [3]


def test_a_fold_that_takes_a_whole_category_is_refitted():
    data = DATA.assign(arm=DATA.arm.mask((DATA.fold == 2) & (DATA.index < 24), "r"))
    assert refitted_splits(f"cv - {SHARES} --fold-column fold", data) == [1]


@pytest.mark.parametrize("misfit", [0, 9], ids=["far from the boundary", "at it"])
def test_a_training_set_that_is_separated_is_refitted(misfit):
    data = {"x": np.arange(22.0), "y": (np.arange(22) > 10) | (np.arange(22) == misfit)}
    assert misfit in refitted_splits('loocv - "y ~ x" "y ~ 1" --family binomial', data)


@pytest.mark.parametrize("far", [60, 80])
def test_a_huge_prediction_for_a_withheld_row_costs_the_fit_no_digits(far):
    x = np.append(far, DATA.x[1:])
    data = DATA.assign(x=x, visits=np.exp(1 + DATA.x / 2).round())
    assert refitted_splits('cv - "visits ~ x" --family poisson --fold-column fold', data) == [0]


def test_a_test_file_is_predicted_by_the_fit_to_data(tmp_path):
    mixed_data(1).to_csv(tmp_path / "test.csv", index=False)
    refitted_splits(f"cv - {BINARY} -k 3 --test {tmp_path}/test.csv", DATA)


@pytest.mark.parametrize("model", [BINARY, COUNTS, SHARES])
def test_large_data_are_fitted_by_blocks_to_the_same_maximum(model):
    data = DATA.assign(arm=["pure", *DATA.arm[1:]], sick=[0, *DATA.sick[1:]])
    expected = answer(f"bootstrap - {model} -B 20", data)
    with (
        mock.patch.object(least_squares, "MOST_CELLS", 10),
        mock.patch.object(GLM, "fit", side_effect=AssertionError),
    ):
        assert answer(f"bootstrap - {model} -B 20", data) == close_to(expected, rel=1e-7)


def test_large_data_that_are_separated_say_so():
    command = 'cv - "y ~ z" "y ~ x" --family binomial -k 2'
    with mock.patch.object(least_squares, "MOST_CELLS", 10):
        assert "separation" in answer(command, DATA.assign(y=DATA.x > 0))["models"][1]["reason"]


def fitted_rows(name, n):
    """At the maximum of a model with an intercept and one predictor."""
    family, rng = FAMILIES[name], np.random.default_rng(0)
    x, weights = np.column_stack([np.ones(n), rng.normal(size=n)]), rng.uniform(1, 2, n)
    y, linear = 1.0 * (rng.logistic(size=n) < x[:, 1]), np.zeros(n)
    for _ in range(10):
        scores, information = (weights * v for v in family.score_and_information(y, linear))
        q = x @ np.linalg.inv(np.linalg.cholesky((x.T * information) @ x).T)
        linear = linear + q @ (scores @ q)
    return FittedRows(family, q, y, linear, weights)


@pytest.mark.parametrize("degree", [2, 5, 6])
@pytest.mark.parametrize("name", ["binomial", "poisson"])
def test_an_expansion_gives_the_gradient_out_to_its_radius(name, degree):
    rows = fitted_rows(name, 200)
    expansion, deltas = Expansion.of(rows, degree), np.random.default_rng(1).normal(size=(20, 2))
    deltas *= expansion.radius / rows.reach(deltas)[:, None]
    assert rows.reach(expansion.gradients(deltas) - rows.gradients(deltas)).max() < 1e-11


def test_leaving_out_each_of_many_rows_takes_no_pass_over_the_rest():
    rows, every = fitted_rows("binomial", 5000), np.arange(5000)
    with mock.patch.object(FittedRows, "gradients", side_effect=np.zeros_like) as passes:
        deltas, found = fold_maxima(rows, Folds.from_labels(every, 5000), every)
    assert found.all()
    assert not any(len(call.args[0]) for call in passes.call_args_list)
    some = every[::100]
    own, _ = rows.score_and_information(some, np.vecdot(rows.q[some], deltas[some]))
    assert rows.gradients(deltas[some]) == pytest.approx(own[:, None] * rows.q[some], abs=1e-10)
