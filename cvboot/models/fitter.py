"""Fit a design's models to given training rows, learning everything from those rows alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.centring import Mixing
from cvboot.formula.design import Design, Rows
from cvboot.formula.learned import NotEstimable
from cvboot.models import penalties, selection
from cvboot.models.fit import Fit
from cvboot.models.least_squares import fit_least_squares
from cvboot.models.triangle import Triangle, factorise
from cvboot.settings import Family, Fitting
from cvboot.splits.folds import Folds

Value = TypeVar("Value")


def attempt(work: Callable[..., Value], *args: object) -> Value | NotEstimable:
    """A model that cannot be fitted is a result, as the others go on."""
    try:
        return work(*args)
    except NotEstimable as failure:
        return failure.with_traceback(None)


@dataclass(frozen=True)
class Fitter:
    fitting: Fitting
    # Inner folds of given training rows, for choosing alpha.
    within: Callable[[Ints], Folds] | None = None

    @property
    def mixing(self) -> Mixing:
        if self.fitting.penalty and self.fitting.alpha != 0:
            return Mixing.INTERCEPT_ONLY
        return Mixing.WITHIN_TERMS if self.fitting.select else Mixing.ANY

    def fit(self, design: Design, widths: Sequence[int], rows: Rows) -> list[Fit | NotEstimable]:
        """One fit for each run of leading columns."""
        triangle = attempt(factorise, design, rows)
        if isinstance(triangle, NotEstimable):
            return [triangle] * len(widths)
        return self.fit_factorised(triangle, widths, rows)

    def fit_factorised(
        self, triangle: Triangle, widths: Sequence[int], rows: Rows
    ) -> list[Fit | NotEstimable]:
        penalty, alpha = self.fitting.penalty, self.fitting.alpha
        if not penalty or alpha == 0:
            return [attempt(self._unpenalised, triangle, rows, width) for width in widths]
        inner: list[penalties.InnerFold] | NotEstimable = []
        if alpha is None and self.within:
            folds = self.within(np.arange(len(triangle.basis.design))[rows])
            inner = attempt(penalties.inner_folds, triangle, folds)
        if isinstance(inner, NotEstimable):
            return [inner] * len(widths)
        fit = penalties.fit_penalised
        return [attempt(fit, triangle, width, penalty, alpha, inner) for width in widths]

    def _unpenalised(self, triangle: Triangle, rows: Rows, width: int) -> Fit:
        if not self.fitting.select:
            return self._on_columns(triangle, rows, np.arange(width))
        terms = selection.term_columns(triangle.basis.design, width)
        if self.fitting.top:
            chosen = selection.top(triangle, terms, self.fitting.top)
        elif self.fitting.family is Family.GAUSSIAN:
            bic = partial(selection.gaussian_bic, triangle)
            chosen = selection.forward(triangle.basis.design, terms, bic)
        else:
            bic = partial(self._deviance_bic, triangle, rows)
            chosen = selection.forward(triangle.basis.design, terms, bic)
        fit = self._on_columns(triangle, rows, selection.columns_of(chosen, terms))
        return replace(fit, terms=chosen)

    def _on_columns(self, triangle: Triangle, rows: Rows, columns: Ints) -> Fit:
        if self.fitting.family is Family.GAUSSIAN:
            return fit_least_squares(triangle, columns)
        from cvboot.models.glm import fit_glm

        return fit_glm(triangle, rows, columns, self.fitting.family)

    def _deviance_bic(
        self, triangle: Triangle, rows: Rows, chosen: Ints, additions: Sequence[Ints]
    ) -> Floats:
        fits = [self._on_columns(triangle, rows, np.union1d(chosen, more)) for more in additions]
        return np.array([fit.rss + len(fit.columns) * np.log(fit.n) for fit in fits])
