"""Expressions run no code, end quickly, and fail clearly."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import answer, cvboot, mixed_data, refusal, warnings_of

DATA = mixed_data(n=24).to_csv(index=False)


@pytest.mark.parametrize(
    "call",
    ["__import__('os').mkdir('{}')", "open('{}', 'w')", "scale(open('{}', 'w'))", "x.tofile('{}')"],
)
@pytest.mark.parametrize(
    "place",
    [
        ["cv", "-", "y ~ I({})"],
        ["cv", "-", "{} ~ x"],
        ["cv", "-", "y ~ x", "--check", "{} < 1"],
        ["bootstrap", "-", "--stat", "mean({})"],
    ],
)
def test_an_expression_cannot_run_code(call, place, tmp_path):
    refusal([word.format(call.format(tmp_path / "made")) for word in place], DATA, status=2)
    assert list(tmp_path.iterdir()) == []


def test_a_header_cannot_run_code(tmp_path):
    name = f"z` + open('{tmp_path}/made', 'w') + `z"
    result = answer('cv - "y ~ .^2"', mixed_data()[["y", "x", "z"]].rename(columns={"z": name}))
    assert name in result["models"][0]["parameters"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("formula", "status", "words"),
    [
        ("y ~ x^2", 2, "I(x^2)"),
        ("y ~ x**2", 2, "I(x**2)"),
        ("y ~ 2*x", 2, "I(2)"),
        ("y", 2, "not a formula"),
        ("~ x", 2, "not a formula"),
        ("y ~ x +", 2, "ends too soon"),
        ("y ~ my col", 2, "backticks"),
        ("y ~ (1 | site)", 2, "random effect"),
        ("y ~ lgo(x)", 2, "'log'"),
        ("y ~ poly(x, 2, rw=TRUE)", 2, "poly(x, degree, raw)"),
        ("y ~ lag(x, -1)", 2, "whole number"),
        ("y ~ lag(y)", 2, "lfo"),
        ("y ~ x + exp(y)", 2, "computed from the response"),
        ("scale(y) ~ 0 + x", 2, "held-out rows"),
        ("y ~ I(0 < x < 1)", 2, "chains"),
        ("y ~ . - typo", 1, "typo"),
        ("y ~ log(arm)", 1, "holds text"),
        ("y ~ I(arm == 'd')", 1, "no value 'd'"),
        ("arm ~ x", 1, "--family binomial"),
        ("y ~ sqrt(x)", 1, "sqrt(x) has no finite value on line 3"),
        ("y ~ I(x * 9^9^9^9)", 1, "no finite value"),
        ("y ~ poly(fold, 4)", 1, "distinct values"),
        ("y ~ poly(x, 99)", 2, "1 to 30"),
        ("y ~ " + "(" * 200 + "x" + ")" * 200, 2, "nested"),
        ("y ~ I(" + "x*" * 2000 + "x)", 2, "nested"),
        ("y ~ " + "x + " * 20_000 + "x", 2, "longer than"),
        ("y ~ (" + "+".join(f"I(x+{n})" for n in range(26)) + ")^20", 2, "5,000 terms"),
        ("y ~ " + "*".join(f"I(x+{n})" for n in range(26)), 2, "5,000 terms"),
        ("y ~ poly(x, 20):poly(z, 20):poly(w, 20)", 1, "8,000 columns"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_formula_is_refused_with_its_cause(formula, status, words):
    assert words in refusal(["loocv", "-", formula], DATA, status)


def test_an_identifier_is_refused_as_a_predictor():
    data = {"y": range(6000), "customer_id": [f"c{n}" for n in range(6000)]}
    assert "6,000 columns" in refusal('cv - "y ~ customer_id"', data)


def test_the_response_is_dropped_as_a_term():
    result = answer('loocv - "y ~ y + x"', DATA)
    assert "response_as_term" in warnings_of(result)
    assert list(result["models"][0]["parameters"]) == ["Intercept", "x"]


def test_a_formula_may_name_hundreds_of_terms():
    terms = " + ".join(f"x{n}" for n in range(1, 201))
    assert (
        answer(["cv", "noise.csv", f"y ~ {terms}", "--select", "top:2"])["models"][0][
            "n_parameters"
        ]
        == 3
    )


ATOMS = st.sampled_from(
    ["x", "z", "arm", "sick", "y", ".", "0", "1", "2", "1e308", "'a'", "rmse", "TRUE"]
)
CALLS = [
    "I",
    "log",
    "poly",
    "ns",
    "bs",
    "scale",
    "factor",
    "lag",
    "c",
    "mean",
    "quantile",
    "cor",
    "coef",
    "ifelse",
    "",
]
SIGNS = ["+", "-", "*", ":", "/", "^", "%in%", "<", "==", "&", "=", ",", ",", "~"]
GRAMMAR = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("{}({})".format, st.sampled_from(CALLS), inner),
        st.builds("{} {} {}".format, inner, st.sampled_from(SIGNS), inner),
        st.builds("{}[{}]".format, inner, inner),
        st.builds("-{}".format, inner),
    ),
    max_leaves=6,
)
PLACES = [
    ["cv", "-", "y ~ {}"],
    ["cv", "-", "{} ~ x"],
    ["lfo", "-", "y ~ {}", "--horizon=2"],
    ["cv", "-", "y ~ x", "--check={} < 2"],
    ["bootstrap", "-", "y ~ {}", "-B20"],
    ["bootstrap", "-", "y ~ x", "-B20", "--stat={}"],
    ["bootstrap", "-", "-B20", "--stat=mean({})"],
    ["bootstrap", "-", "y ~ x + arm", "-B20", "--at=arm=a,x={}"],
]


@settings(max_examples=8 * settings().max_examples)
@given(st.one_of(GRAMMAR, GRAMMAR, st.text(max_size=20)), st.sampled_from(PLACES))
def test_any_text_gives_a_result_or_a_clear_error(text, place):
    outcome = cvboot([place[0], "--json", *(word.format(text) for word in place[1:])], DATA)
    assert (outcome.status in (1, 2)) == ("error" in outcome.documents[0])
