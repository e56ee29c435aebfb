"""Formulas mean what they do in R, and stay accurate where raw columns would not."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import answer, estimates, mixed_data, refusal

# From R 4.2: lm() and predict() in each fold of auto_folds.csv, and coef() on all of it.
ERRORS = {
    "mpg ~ (weight + year + acceleration)^2": 9.43028702135,
    "mpg ~ weight*year - weight": 11.2669738283,
    "mpg ~ 0 + weight": 179.200374619,
    "mpg ~ factor(origin) + weight - 1": 18.4251537814,
    "mpg ~ factor(origin):weight": 18.5970475019,
    "mpg ~ factor(origin)/weight": 18.516053334,
    "mpg ~ weight %in% factor(origin) + year": 11.5728965985,
    "mpg ~ factor(origin) * I(year > 75)": 30.6168840771,
    "mpg ~ 0 + factor(origin):I(year > 75)": 30.6168840771,
    "mpg ~ poly(horsepower, 3) * factor(origin)": 17.2906550555,
    "mpg ~ factor(origin)/poly(year, 4)": 24.9116689604,
    "mpg ~ 0 + poly(horsepower, 2)": 568.6620554,
    "mpg ~ 0 + factor(origin) + poly(weight, 3)": 17.5352792311,
    "mpg ~ poly(horsepower, 2):weight": 21.6586947354,
    "mpg ~ scale(weight):year": 17.7851387839,
    "mpg ~ I(scale(weight)^2)": 56.7204907726,
    "mpg ~ scale(weight) * scale(year)": 10.3036756299,
    "mpg ~ I(horsepower^2 + 1) + I(-weight^2)": 21.1549439326,
    "mpg ~ weight + I(weight^3)": 17.4163314156,
    "mpg ~ log(weight, 10) + sqrt(horsepower) + exp(-year/10) + abs(year - 76)": 9.31330574385,
    "I(1/mpg) ~ weight": 6.01633833444e-05,
    "mpg - year ~ weight": 12.4722805052,
    "mpg ~ bs(horsepower, df = 6)": 18.6890380077,
    "mpg ~ bs(horsepower, degree = 2, knots = c(90, 130))": 19.2849343831,
    "mpg ~ ns(horsepower, 3) * factor(origin)": 17.5695076687,
    "mpg ~ ns(weight, knots = c(2500, 3500))": 17.4617290253,
    "mpg ~ ifelse(origin == 1, weight, 0) + pmin(year, 77)": 22.2977124884,
}
COEFFICIENTS = {
    "mpg ~ poly(horsepower, 3)": [23.4459183673, -120.137744267, 44.0895277832, -3.94884850399],
    "mpg ~ ns(horsepower, df = 3)": [38.2755418571, -21.3109534378, -35.2736975599, -19.6685331968],
    "mpg ~ bs(horsepower, df = 4)": [
        35.3657446467,
        -0.482960920557,
        -26.298716586,
        -19.5762942514,
        -23.4017335771,
    ],
    "mpg ~ scale(weight)": [23.4459183673, -6.49567232742],
    "mpg ~ weight * year": [-110.451918814, 0.0275465227356, 2.040476396, -0.000457932341626],
    "mpg ~ factor(origin)/weight": [
        43.1484685188,
        1.12474689862,
        11.1116815417,
        -0.00685398638092,
        -0.00685041122811,
        -0.0107190791658,
    ],
    "mpg ~ 0 + factor(origin) + weight": [
        43.7322361516,
        44.7031417366,
        46.0593860543,
        -0.00702708331173,
    ],
    "mpg ~ I(weight^2) + weight + I(2 * weight)": [
        62.2554739733,
        1.69656506537e-06,
        -0.0184956105721,
    ],
}


def coefficients(command, data=b""):
    statistics = answer([*command, "-B", 2, "--ci", "normal"], data)["statistics"]
    return {statistic["name"]: statistic["estimate"] for statistic in statistics}


@pytest.mark.parametrize("formula", ERRORS)
def test_held_out_error_is_that_of_r(formula):
    command = ["cv", "auto_folds.csv", formula, "--fold-column", "fold"]
    assert estimates(command) == pytest.approx([ERRORS[formula]], rel=1e-9)


@pytest.mark.parametrize("formula", COEFFICIENTS)
def test_coefficients_are_those_of_r(formula):
    found = coefficients(["bootstrap", "auto_folds.csv", formula])
    assert list(found.values()) == pytest.approx(COEFFICIENTS[formula], rel=1e-9)


def test_coefficients_are_named_by_level_and_power():
    found = coefficients(["bootstrap", "-", "y ~ x * arm", "--degree", 2], mixed_data())
    assert list(found) == [
        *("Intercept", "x", "x^2", "arm[b]", "arm[c]"),
        *("x:arm[b]", "x^2:arm[b]", "x:arm[c]", "x^2:arm[c]"),
    ]


def test_degree_replaces_the_named_predictor_and_zero_removes_it():
    data = mixed_data()
    written = estimates(["loocv", "-", "y ~ z", "y ~ x * z", "y ~ (x + I(x^2)) * z"], data)
    assert estimates('loocv - "y ~ x * z" --degree 0-2 --poly x', data) == pytest.approx(written)
    assert "--poly" in refusal('loocv - "y ~ x * z" --degree 2', data, status=2)


def test_the_dot_leaves_out_the_columns_of_the_response():
    result = answer('loocv - "scale(y) ~ ."', mixed_data()[["y", "x"]])
    assert list(result["models"][0]["parameters"]) == ["Intercept", "x"]


def test_membership_is_a_run_of_equalities():
    found = estimates(
        ["loocv", "-", "y ~ I(arm %in% c('a', 'c'))", "y ~ I(arm != 'b')"], mixed_data()
    )
    assert found[0] == pytest.approx(found[1])


def test_lag_reads_earlier_rows():
    data = mixed_data()
    shifted = data.assign(earlier=data.x.shift(2))
    assert estimates('loocv - "y ~ lag(x, 2)"', data) == estimates('loocv - "y ~ earlier"', shifted)


def exact_fit(x, y, degree):
    """Least squares in rational arithmetic: the coefficients and the mean squared error."""
    rows = np.array(
        [
            [Fraction(a) ** k for k in range(degree + 1)] + [Fraction(b)]
            for a, b in zip(x, y, strict=True)
        ]
    )
    system = rows.T @ rows
    for at in range(degree + 1):
        system[at] /= system[at, at]
        others = np.arange(degree + 2) != at
        system[others] -= np.outer(system[others, at], system[at])
    return [float(value) for value in system[:-1, -1]], float(system[-1, -1] / len(x))


@pytest.mark.parametrize(("centre", "spread"), [(2000, 20), (-6, 3), (1.7e9, 1e3), (0, 1e-9)])
@pytest.mark.parametrize(
    "terms",
    [
        ["x", "--degree", 8],
        ["poly(x, 8, raw=TRUE)"],
        [" + ".join(f"I(x^{k})" for k in range(8, 1, -1)) + " + x"],
    ],
    ids=["degree", "poly", "written out"],
)
def test_high_powers_match_exact_arithmetic(centre, spread, terms):
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 40)
    data = {"x": centre + spread * u, "y": np.sin(3 * u) + rng.normal(0, 0.01, 40)}
    (model,) = answer(["loocv", "-", f"y ~ {terms[0]}", *terms[1:]], data)["models"]
    expected, error = exact_fit(data["x"], data["y"], 8)
    assert model["in_sample"] == pytest.approx(error, rel=1e-9)
    assert sorted(model["parameters"].values()) == pytest.approx(sorted(expected), rel=1e-7)


@given(
    st.integers(0, 99), st.sampled_from([1e-100, 1e-6, 1e6, 1e100]), st.sampled_from([0, 1e3, 1e6])
)
def test_the_units_and_origin_of_a_predictor_change_no_score(seed, unit, origin):
    data, command = mixed_data(seed), 'cv - "y ~ x * z + x * arm" --degree 1-3 --poly x'
    moved = data.assign(x=(data.x + origin) * unit, z=data.z + origin)
    assert estimates(command, moved) == pytest.approx(estimates(command, data), rel=1e-6)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("x + x:I(x)", "x + I(x^2)"),
        ("x * I(x)", "x + I(x^2)"),
        ("exp(x):I(exp(x))", "exp(2 * x)"),
        ("x + x:x", "x"),
        ("z + exp(x) - exp( x )", "z"),
    ],
)
def test_two_spellings_of_a_variable_multiply_as_in_r(written, meant):
    found = estimates(["loocv", "-", f"y ~ {written}", f"y ~ {meant}"], mixed_data())
    assert found[0] == pytest.approx(found[1], rel=1e-9)


@pytest.mark.parametrize("base", [2, 3, 5, 10])
def test_the_logarithm_of_a_whole_power_is_whole(base):
    powers = np.arange(1, 16)
    command = f'bootstrap - --stat "mean(log(x, {base}) == k)" -B 2 --ci normal'
    assert answer(command, {"x": base**powers, "k": powers})["statistics"][0]["estimate"] == 1


def test_terms_that_add_up_to_the_response_are_a_leak():
    data = mixed_data().assign(a=lambda d: np.exp(d.x), b=lambda d: np.exp(d.z))
    message = refusal('cv - "log(a/b) ~ w + log(a) + log(b)"', data, status=2)
    assert "log(a), log(b) hold every column" in message
    assert estimates('cv - "log(a/b) ~ log(b)"', data)[0] > 0.1


def test_a_random_effect_is_named_with_two_ways_out():
    data = mixed_data().rename(columns={"site": "my site"})
    message = refusal(["cv", "-", "y ~ x + (1|`my site`)"], data, status=2)
    assert "--group 'my site'" in message
    assert "factor(`my site`)" in message
