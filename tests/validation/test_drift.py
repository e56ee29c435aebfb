"""drift_p is small where the files differ, and seldom where they do not."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cvboot
from cvboot.validation import drift_coefficients, on_test_file
from cvboot.validation.two_samples import anderson_darling, anderson_darling_tail, p_of_means
from tests.support import SCHEMA, mixed_data

DATA, SAME = (mixed_data(seed, 300).eval("y = y + 20") for seed in (0, 1))


def run(data, test, formula="y ~ x + z + arm", **options):
    document = cvboot.cv(data, formula, test=test, jobs=1, **options).to_dict()
    SCHEMA.validate(document)
    return document


def drift_p(*args, **options):
    return run(*args, **options)["drift_p"]


@pytest.mark.parametrize(("statistic", "p"), [(1.933, 0.1), (2.492, 0.05), (3.878, 0.01), (0, 1)])
def test_the_limiting_tail_has_the_tabulated_points(statistic, p):
    assert anderson_darling_tail(statistic) == pytest.approx(p, rel=1e-3)


def test_the_tail_has_mean_one_and_keeps_its_digits_far_out():
    grid = np.linspace(0, 20, 2001)
    assert np.trapezoid([anderson_darling_tail(x) for x in grid], grid) == pytest.approx(1, 1e-4)
    leading_term = np.sqrt(3) * stats.chi2.sf(2 * 400, 1)
    assert anderson_darling_tail(400) / leading_term == pytest.approx(1, 0.01)


def test_the_statistic_is_the_weighted_gap_between_the_distribution_functions():
    values = np.random.default_rng(0).normal(size=50)
    points = np.sort(values)[:-1, None]
    first, second, both = ((v <= points).mean(axis=1) for v in (values[:20], values[20:], values))
    expected = 20 * 30 / 50**2 * np.sum((first - second) ** 2 / (both * (1 - both)))
    assert anderson_darling(values, 20) == pytest.approx(expected)


def test_equal_groups_are_compared_by_their_means():
    rng = np.random.default_rng(0)
    values, groups = rng.normal(size=(12, 1)) + rng.normal(size=(12, 5)), np.arange(60) // 5
    expected = stats.ttest_ind(values[:8].mean(axis=1), values[8:].mean(axis=1)).pvalue
    assert p_of_means(values.ravel(), 40, groups) == pytest.approx(expected)


@pytest.mark.parametrize("group", [None, "site"])
def test_the_score_test_is_that_of_plain_matrices(group):
    data, test = (each.assign(v=np.exp(each.w / 2)) for each in (DATA, SAME.head(90)))
    both = pd.concat([data, test])
    root = np.sqrt(both.v.to_numpy())
    x = np.column_stack([np.ones(390), both.x, both.arm == "b", both.arm == "c"]) * root[:, None]
    hat = x @ np.linalg.pinv(x)
    errors = (np.eye(390) - hat) @ ((both.y - both.z).to_numpy() * root)
    d = (np.eye(390) - hat) @ (x * (np.arange(390) >= 300)[:, None])
    s = pd.DataFrame(d * (errors / np.sqrt(1 - np.diag(hat)))[:, None])
    s = (s.groupby(both.site.to_numpy()).sum() if group else s).to_numpy()
    total = errors @ d
    covariances = s.T @ s, d.T @ d * (errors @ errors) / 386
    statistic = min(total @ np.linalg.solve(each, total) for each in covariances)
    found = run(data, test, "y ~ x + arm + offset(z)", weights="v", group=group)["drift"]
    assert found["coefficients_p"] == pytest.approx(stats.chi2.sf(statistic, 4))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z + arm", {}),
        ("y ~ x", {"degree": "1-4", "folds": 5, "repeats": 2}),
        ("y ~ x", {"holdout": 0.3}),
        ("y ~ x", {"fold_column": "fold"}),
        ("y ~ x", {"folds": 4, "blocked": True, "gap": 2}),
        ("y ~ ns(x, 3) + I(2 * z) + z", {"refit": True}),
        ("y ~ x + z + w", {"select": "forward"}),
        ("y ~ x + z + w", {"penalty": "none,ridge,lasso"}),
        (["y ~ x", "log(y) ~ x"], {}),
        ("visits ~ x + offset(w / 10)", {"family": "poisson"}),
        ("visits ~ x + z", {"family": "poisson", "penalty": "ridge"}),
        ("sick ~ x + arm", {"family": "binomial"}),
        ("cbind(visits, fold) ~ x", {"family": "binomial"}),
    ],
)
def test_one_process_passes_and_a_broken_file_fails(formula, options):
    broken = SAME.assign(y=SAME.y + 2, visits=SAME.visits * 2, sick=(SAME.x < SAME.w) * 1)
    assert drift_p(DATA, SAME, formula, **options) > 0.001
    assert drift_p(DATA, broken, formula, **options) < 1e-5


def test_what_moved_is_what_was_changed():
    def moved(test):
        drift = run(DATA, test, "y ~ x + I(x^2) + z")["drift"]
        shifts = {"level": drift["level"], "spread": drift["spread"]}
        shifts |= {each["name"]: each for each in drift["coefficients"]}
        return {
            name: each["test"] - each["data"] for name, each in shifts.items() if each["p"] < 1e-3
        }

    assert moved(SAME.assign(y=SAME.y + 3)) == pytest.approx({"level": 3, "Intercept": 3}, 0.1)
    assert list(moved(SAME.assign(y=SAME.y + 2 * SAME.w))) == ["spread"]
    assert moved(SAME.assign(z=-SAME.z))["z"] == pytest.approx(-1, abs=0.2)


def test_ties_raise_no_alarm():
    rng = np.random.default_rng(0)

    def ratings():
        return pd.DataFrame({"y": rng.binomial(2, 0.9, 20_000), "x": rng.normal(size=20_000)})

    assert min(drift_p(ratings(), ratings(), "y ~ x") for _ in range(5)) > 0.001


@pytest.mark.parametrize("keeps_column", [True, False])
def test_new_groups_raise_no_alarm_under_group(keeps_column):
    def sites(seed):
        data = mixed_data(seed, 1200)
        effects = np.random.default_rng(seed).normal(size=12)
        return data.assign(y=data.y + 2 * effects[data.site], site=data.site + 12 * seed)

    tests = [
        sites(seed) if keeps_column else sites(seed).drop(columns="site") for seed in (1, 2, 3)
    ]
    assert min(drift_p(sites(0), test) for test in tests) < 1e-6
    assert min(drift_p(sites(0), test, group="site") for test in tests) > 0.001
    assert drift_p(sites(0), tests[0].assign(y=tests[0].y + 20), group="site") < 0.001


@pytest.mark.parametrize("slope", [0, 3])
def test_an_exact_fit_passes_until_it_breaks(slope):
    data, test = (each.assign(y=slope * (each.x + 1e6)) for each in (DATA, SAME))
    assert drift_p(data, test) == 1
    assert drift_p(data, test.assign(y=test.y + 0.01)) < 1e-10


@pytest.mark.parametrize(("n", "m", "words"), [(300, 4, "4 test rows"), (9, 300, "9 usable rows")])
def test_tiny_files_give_a_score_but_no_p_value(n, m, words):
    document = run(DATA.head(n), SAME.head(m), "y ~ x")
    assert document["drift_p"] is None
    assert words in document["drift"]["reason"]
    assert document["models"][0]["estimate"] > 0


def test_a_category_that_one_file_lacks_is_not_compared():
    renamed = SAME.replace({"arm": {"c": "d"}})
    drift = run(DATA, renamed, "y ~ arm")["drift"]
    assert {each["name"] for each in drift["coefficients"]} == {"Intercept", "arm[b]"}
    assert drift["coefficients_p"] > 0.001


def test_more_columns_than_rows_leave_the_errors_to_judge():
    noise = pd.read_csv("noise.csv")
    document = run(noise.head(30), noise.tail(20), "y ~ .", penalty="ridge")
    assert document["drift"]["coefficients_p"] is None
    assert document["drift_p"] == document["drift"]["errors_p"] > 0.001


def test_large_files_are_sampled_to_much_the_same_end(monkeypatch):
    data, test = mixed_data(0, 4000), mixed_data(1, 4000)
    whole = run(data, test, "visits ~ x", family="poisson")["drift"]
    monkeypatch.setattr(drift_coefficients, "_MOST_GLM_ROWS", 1000)
    monkeypatch.setattr(on_test_file, "_ENOUGH_HELD_OUT", 1000)
    sampled = run(data, test, "visits ~ x", family="poisson")["drift"]
    assert sampled["coefficients_p"] == pytest.approx(whole["coefficients_p"], abs=0.05)
    assert sampled["errors_p"] > 0.001


def test_a_lack_of_memory_does_not_cost_the_result(monkeypatch):
    def exhausted(*args):
        raise MemoryError

    expected = run(DATA, SAME)["models"]
    monkeypatch.setattr(on_test_file, "find_drift", exhausted)
    document = run(DATA, SAME)
    assert (document["drift_p"], document["models"]) == (None, expected)
