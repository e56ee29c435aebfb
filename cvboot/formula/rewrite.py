"""Formulas made from formulas: a predictor's polynomial, and forms that need no learning."""

from dataclasses import replace

from cvboot.arrays import EVERY_ROW
from cvboot.data.categories import Categories
from cvboot.data.table import Table
from cvboot.errors import UsageError
from cvboot.formula.algebra import Factor, as_powers
from cvboot.formula.frame import Frame
from cvboot.formula.learned import learn_categories
from cvboot.formula.syntax import LOGICAL, arguments, parse
from cvboot.formula.terms import Formula
from cvboot.formula.variables import BASES, SCALERS, bound
from cvboot.phrases import listing, quote


def polynomial_factor(formula: Formula, poly: str | None, frame: Frame, table: Table) -> Factor:
    """The predictor whose degree --degree sets."""
    numeric = [
        factor
        for factor in formula.factors
        if factor.powers == (1,)
        and not factor.node.is_call(*BASES)
        and not factor.node.is_operator(*LOGICAL)
        and not isinstance(frame.values.get(factor.node), Categories)
        and learn_categories(factor.node, frame, EVERY_ROW) is None
    ]
    chosen = numeric
    if poly is not None:
        column = table.find(poly)
        wanted = bound(parse(f"`{column}`" if column else poly), table)
        chosen = [factor for factor in numeric if factor.node == wanted] or [
            factor for factor in numeric if {c.head for c in factor.node.columns()} == {column}
        ]
    if len(chosen) == 1:
        return chosen[0]
    names = listing(factor.name for factor in numeric)
    if not numeric:
        message = f"--degree needs a plain numeric predictor, and {quote(formula.text)} has none."
        raise UsageError("usage", message, 'write the predictor bare, as in "y ~ x".')
    problem = f"--poly {poly} is not one of them" if poly else "--degree applies to one"
    message = f"The numeric predictors of {quote(formula.text)} are {names}, and {problem}."
    raise UsageError("usage", message, "name it with --poly.")


def with_degree(formula: Formula, factor: Factor, degree: int) -> Formula:
    graded = replace(factor, powers=tuple(range(1, degree + 1)), is_graded=True)
    return _replaced(formula, {factor: graded})


def without_needless_learning(formula: Formula) -> Formula:
    """Write poly() and scale() as plain powers, where that spans the same on any training rows.

    It does if each term that holds one is also in the model without it.
    """
    present = {frozenset(term) for term in formula.terms}
    present |= {frozenset()} if formula.has_intercept else set()
    changes = {}
    for factor in formula.factors:
        if factor.powers != (1,) or not factor.node.is_call("poly", *SCALERS):
            continue
        margins = {frozenset(term) - {factor} for term in formula.terms if factor in term}
        if margins <= present:
            if factor.node.is_call("poly"):
                changes[factor] = as_powers(factor)
            else:
                changes[factor] = replace(factor, node=arguments(factor.node, "x")["x"])
    return _replaced(formula, changes)


def _replaced(formula: Formula, changes: dict[Factor, Factor]) -> Formula:
    terms = tuple(tuple(changes.get(factor, factor) for factor in term) for term in formula.terms)
    return replace(formula, terms=terms)
