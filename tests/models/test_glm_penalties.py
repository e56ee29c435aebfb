"""Ridge and lasso for binomial and Poisson models: against glmnet, and on hard data."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from cvboot.arrays import EVERY_ROW
from cvboot.formula.basis import learn_basis
from cvboot.formula.response import Response
from cvboot.models import glm_penalties
from cvboot.models.families import FAMILIES
from cvboot.models.penalties import Penalty, alpha_grid
from cvboot.models.proximal_newton import EXACT, PenalisedGlm
from cvboot.models.r_factor import factorise
from cvboot.splits.folds import Folds
from tests.support import SAMPLES, answer, estimates, mixed_data, predictions, refusal

BIRTHS = pd.read_csv(SAMPLES / "birthwt.csv")
DATA = mixed_data(n=80)
RESPONSES = {"binomial": "sick", "poisson": "visits"}
each_penalty = pytest.mark.parametrize("penalty", ["ridge", "lasso"])
each_family = pytest.mark.parametrize("family", RESPONSES)


@pytest.mark.parametrize(
    ("penalty", "expected"), [("ridge", 0.586298626186), ("lasso", 0.595214842323)]
)
def test_the_estimate_is_glmnets(penalty, expected):
    command = 'cv - "low ~ age + lwt + smoke + ht + ui" --family binomial --fold-column fold'
    found = estimates(f"{command} --penalty {penalty} --alpha 0.03", BIRTHS)
    assert found == pytest.approx([expected], abs=1e-9)


def design_of(formula, family, data):
    """The design that a run builds, so that a test can fit it directly."""
    fit = glm_penalties.fit_penalised_glm
    with mock.patch.object(glm_penalties, "fit_penalised_glm", wraps=fit) as spy:
        answer(f'cv - "{formula}" -k 2 --family {family} --penalty ridge --alpha 1e12', data)
    return spy.call_args_list[0].args[0].basis.design


@pytest.fixture(scope="module")
def births():
    return design_of("low ~ age + lwt + smoke", "binomial", BIRTHS)


def weighted_response(family):
    at, low, ui = np.arange(len(BIRTHS)), BIRTHS.low.to_numpy(), BIRTHS.ui.to_numpy()
    weights = 1.0 + at % 4
    shares, counts = (low * (weights - 1) + ui) / weights, 1.0 * low + BIRTHS.race.to_numpy() * ui
    return Response("y", shares if family == "binomial" else counts, None, weights, at % 5 / 4)


def fit_to(design, response, family, penalty, alpha, folds=None):
    factor = factorise(learn_basis(replace(design, response=response), EVERY_ROW), EVERY_ROW)
    settings = (FAMILIES[family], Penalty(penalty), alpha, folds)
    return glm_penalties.fit_penalised_glm(factor, design.width, *settings)


# From glmnet(lambda = 0.04, weights, offset, thresh = 1e-20) in R 4.2.
GLMNET = {
    ("binomial", "ridge"): [-0.109774473, -0.0395439537, -0.00574890417, 0.289963378],
    ("binomial", "lasso"): [-1.35992126, -0.0106955227, -0.000232736835, 0],
    ("poisson", "ridge"): [0.25984994, -0.0225203479, -0.00769434689, 0.266880338],
    ("poisson", "lasso"): [-0.162127756, -0.0118044213, -0.00584033054, 0.158998446],
}


@each_family
@each_penalty
def test_weights_and_offsets_give_glmnets_coefficients(births, family, penalty):
    response = weighted_response(family)
    fit = fit_to(births, response, family, penalty, 0.04)
    expected = np.array(GLMNET[family, penalty])
    assert fit.plain_coefficients() == pytest.approx(expected, rel=1e-6)
    linear = expected[0] + BIRTHS[["age", "lwt", "smoke"]].to_numpy() @ expected[1:]
    kernel = FAMILIES[family].log_kernel(response.values, linear + response.offset)
    assert fit.rss == pytest.approx(-2 * kernel @ response.weights)


@each_family
@each_penalty
def test_tuning_finds_the_best_log_score_of_exact_fits(births, family, penalty):
    response, glm = weighted_response(family), FAMILIES[family]
    x, labels = BIRTHS[["age", "lwt", "smoke"]].to_numpy(float).T, np.arange(len(BIRTHS)) % 3

    def score(alpha):
        total = 0
        for test in labels == np.arange(3)[:, None]:
            train = response[~test]
            model = PenalisedGlm(glm, Penalty(penalty), x[:, ~test], train, train.weights)
            model.solve(alpha, EXACT)
            linear = model.intercept + model.slopes @ x[:, test] + response.offset[test]
            total -= glm.log_density(response[test], linear).sum()
        return total

    whole = PenalisedGlm(glm, Penalty(penalty), x, response, response.weights)
    grid = alpha_grid(Penalty(penalty), whole.strongest, False, whole.curvature)
    tuned = fit_to(births, response, family, penalty, None, Folds.from_labels(labels, 3))
    assert score(tuned.alpha) == pytest.approx(min(map(score, grid)), rel=1e-4)


def hard_data(name, family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 90 if name == "wide" else 3))
    y = (x[:, 0] + rng.normal(size=40) * (name != "separated") > 0) * 1.0
    if name == "constant and equal columns":
        x = np.column_stack([x, x[:, 0], -2 * x[:, 1], np.full(40, 0.1)])
    if name == "a category of one outcome":
        x[:, 2] = (y == 0) & (np.arange(40) < 20)
    if name == "a far row":
        x[0] *= 200
    if family == "poisson":
        y *= rng.integers(1, 6, 40) * (1e9 if name == "huge counts" else 1)
    return x, y


each_hard_case = pytest.mark.parametrize(
    "name",
    [
        "separated",
        "wide",
        "constant and equal columns",
        "a category of one outcome",
        "a far row",
        "huge counts",
    ],
)


def as_frame(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@each_hard_case
@each_family
@each_penalty
@pytest.mark.parametrize("alpha", [1e300, 0.05, 1e-6, 1e-300])
def test_the_fit_meets_the_conditions_for_a_minimum(name, family, penalty, alpha):
    x, y = hard_data(name, family)
    design = design_of("y ~ .", family, as_frame(x, y))
    fit = fit_to(design, design.response, family, penalty, alpha)
    intercept, *slopes = fit.plain_coefficients()
    residuals = y - FAMILIES[family].mean(intercept + x @ slopes)
    scales = np.where(np.ptp(x, axis=0), x.std(axis=0), 1)
    pulls, slopes = residuals @ ((x - x.mean(axis=0)) / scales) / len(y), slopes * scales
    near = 1e-8 * y.mean()
    assert residuals.mean() == pytest.approx(0, abs=near)
    if penalty == "lasso":
        assert np.abs(pulls).max() <= alpha + near
        assert pulls[slopes != 0] == pytest.approx(alpha * np.sign(slopes[slopes != 0]), abs=near)
    elif alpha < 1:
        assert pulls == pytest.approx(alpha * slopes, abs=near)
    else:
        assert slopes == pytest.approx(0 * slopes)


@each_hard_case
@each_family
@each_penalty
def test_hard_data_have_a_tuned_answer(name, family, penalty):
    command = f'cv - "y ~ ." -k 3 --family {family} --penalty {penalty}'
    (model,) = answer(command, as_frame(*hard_data(name, family)))["models"]
    assert np.isfinite(model["estimate"])
    assert model["n_scored"] == 40


@each_family
@each_penalty
def test_held_out_responses_change_no_prediction_of_their_fold(family, penalty):
    name = RESPONSES[family]
    command = f'cv - "{name} ~ x + z + arm" --fold-column fold --family {family}'
    changed = DATA.assign(**{name: DATA[name].where(DATA.fold != 1, 1 * (DATA[name] == 0))})
    before, after = (predictions(f"{command} --penalty {penalty}", d) for d in (DATA, changed))
    is_held_out = before.fold == 1
    assert list(before.predicted[is_held_out]) == list(after.predicted[is_held_out])
    assert list(before.predicted[~is_held_out]) != list(after.predicted[~is_held_out])


@each_penalty
@pytest.mark.parametrize(
    "command",
    [
        "loocv --alpha 0.1",
        "cv -k 3 --degree 1-2 --nested",
        "cv -k 3 --group site",
        "cv -k 3 --blocked --gap 2",
    ],
)
def test_other_plans_score_every_row(command, penalty):
    command = f'{command} - "visits ~ x" --family poisson --penalty {penalty}'
    assert {model["n_scored"] for model in answer(command, DATA)["models"]} == {len(DATA)}


@each_penalty
def test_a_test_file_is_scored_by_the_fit_to_all_rows(penalty, tmp_path):
    test = mixed_data(seed=1)
    test.to_csv(tmp_path / "test.csv", index=False)
    command = f'cv - "sick ~ x" --family binomial --penalty {penalty} --test {tmp_path}/test.csv'
    (model,) = answer(command, DATA)["models"]
    linear = model["parameters"]["Intercept"] + model["parameters"].get("x", 0) * test.x
    assert model["test"] == pytest.approx((np.logaddexp(0, linear) - test.sick * linear).mean())
    assert estimates(f"{command} --refit", DATA) == [model["estimate"]]


@each_family
@pytest.mark.parametrize("options", ["ridge --alpha 0.1", "lasso"])
def test_a_training_set_of_one_outcome_is_refused(family, options):
    data = {"y": [1] + [0] * 11, "x": range(12)}
    command = f'loocv - "y ~ x" --family {family} --penalty {options}'
    assert "the same outcome in every training row" in refusal(command, data)


@pytest.mark.parametrize("command", ["cv", "bootstrap"])
def test_separation_points_to_ridge(command):
    data = as_frame(*hard_data("separated", "binomial"))
    assert "cv with --penalty ridge" in refusal(f'{command} - "y ~ x0" --family binomial', data)


@each_penalty
def test_huge_counts_beside_zeros_converge_at_a_tiny_alpha(penalty):
    x, y = hard_data("wide", "poisson")
    design = design_of("y ~ .", "poisson", as_frame(x, 3e6 * y))
    intercept, *slopes = fit_to(
        design, design.response, "poisson", penalty, 1e-9
    ).plain_coefficients()
    assert np.exp(intercept + x @ slopes) == pytest.approx(design.response.values, abs=0.01)
