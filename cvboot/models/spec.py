"""How a design is fitted, learning everything from the training rows alone."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cvboot import options
from cvboot.arrays import Floats, Ints, Rows
from cvboot.errors import NotEstimable, attempt
from cvboot.formula.basis import learn_basis
from cvboot.formula.centring import Mixing
from cvboot.formula.columns import INTERCEPT
from cvboot.formula.design import Design
from cvboot.models import glm_additions, glm_penalties, least_squares, penalties, selection
from cvboot.models.ar.fit import with_ar_errors
from cvboot.models.families import FAMILIES, GAUSSIAN, Family, GlmFamily
from cvboot.models.fit import Fit
from cvboot.models.glm import fit_glm
from cvboot.models.penalties import Penalty
from cvboot.models.r_factor import RFactor, factorise
from cvboot.phrases import quote
from cvboot.splits.folds import Folds

# A fit, or why there is none.
Attempt = Fit | NotEstimable
# Up to so many levels, columns cost no more than sums by level.
_MOST_DUMMIES = 30


@dataclass(frozen=True)
class ModelSpec:
    family: Family = GAUSSIAN
    # "forward" or "top:K".
    select: str | None = None
    penalty: Penalty | None = None
    alpha: float | None = None
    # For a series, the order of its AR errors.
    ar: int | None = None
    # Whether a series' fit without residuals is of no use.
    needs_noise: bool = False
    # Take no shortcut: statsmodels gets the rows of every split, however many they are.
    refit: bool = False
    # Gives the inner folds of some training rows, for choosing alpha.
    inner_folds: Callable[[Ints], Folds] | None = None
    # Up to so many levels, a GLM keeps its dummies all the same, as its folds' shortcut needs them.
    keeps_glm_dummies: float = 0
    # For one of very many series: least squares comes straight from the R factor.
    spares_statsmodels: bool = False

    @classmethod
    def parse(
        cls, family: object, select: str | None, penalty: object, alpha: object, refit: bool
    ) -> "ModelSpec":
        """From the options of these names."""
        spec = cls(
            options.choice("--family", family, FAMILIES),
            select,
            None if penalty is None else options.choice("--penalty", penalty, penalties.PENALTIES),
            None if alpha is None else options.non_negative("--alpha", alpha),
            refit=refit,
        )
        options.refuse(
            select is not None and not re.fullmatch(r"forward|top:[1-9]\d{0,8}", str(select)),
            f"--select is {quote(str(select))}.",
            "give forward, or top:K such as top:10.",
        )
        options.refuse(
            alpha is not None and not penalty, "--alpha has no effect alone.", "add --penalty."
        )
        options.refuse_clash(
            "--penalty", penalty, {"--select": select}, "the lasso selects by itself."
        )
        return spec

    @property
    def chooses(self) -> bool:
        """Whether the training rows choose terms, or shrink them."""
        return bool(self.select or self.penalty)

    @property
    def is_plain_least_squares(self) -> bool:
        return self.family.is_least_squares and not self.chooses

    @property
    def mixing(self) -> Mixing:
        if self.penalty and self.alpha != 0:
            return Mixing.INTERCEPT_ONLY
        return Mixing.WITHIN_TERMS if self.select else Mixing.ANY

    @property
    def most_dummies(self) -> float:
        """A factor of more levels is absorbed."""
        if self.chooses or self.ar is not None:
            return math.inf
        return max(_MOST_DUMMIES, 0 if self.family.is_least_squares else self.keeps_glm_dummies)

    @property
    def details(self) -> list[str]:
        """What sets it apart from least squares, in words."""
        details = [] if self.family.is_least_squares else [f"{self.family.name} GLM"]
        if self.select:
            details.append(f"{self.select} selection in each fold")
        if self.penalty:
            alpha = "tuned in each fold" if self.alpha is None else f"{self.alpha:g}"
            details.append(f"{self.penalty} with alpha {alpha}")
        return details

    def width_at_once(self, design: Design) -> int:
        """The lasso and forward selection go by small steps, on no more columns than rows."""
        is_stepwise = self.penalty is Penalty.LASSO or self.select == "forward"
        return min(design.width, len(design)) if is_stepwise else design.width

    def fit(self, design: Design, widths: Sequence[int], rows: Rows) -> list[Attempt]:
        """One fit to `rows` for each run of leading columns."""
        basis = attempt(learn_basis, design, rows)
        if isinstance(basis, NotEstimable):
            return [basis] * len(widths)
        return self.fit_factorised(factorise(basis, rows), widths)

    def fit_factorised(self, factor: RFactor, widths: Sequence[int]) -> list[Attempt]:
        if self.penalty and self.alpha != 0:
            return self._penalised(factor, widths, self.penalty)
        is_small = factor.n * sum(widths) <= least_squares.MOST_CELLS
        from_rows = self.refit or (is_small and not self.spares_statsmodels)
        return [attempt(self._unpenalised, factor, width, from_rows) for width in widths]

    def fit_columns(self, factor: RFactor, columns: Ints, from_rows: bool) -> Fit:
        """Without selection or a penalty. `from_rows` is as for `fit_least_squares`."""
        if isinstance(self.family, GlmFamily):
            return fit_glm(factor, columns, self.family, from_rows)
        fit = least_squares.fit_least_squares(factor, columns, from_rows)
        return self.with_errors(fit, factor)

    def with_errors(self, fit: Fit, factor: RFactor, known: Floats | None = None) -> Fit:
        """From a least-squares fit, that with any AR errors, whose coefficients may be `known`."""
        if self.ar is None:
            return fit
        return with_ar_errors(fit, factor, self.ar, self.needs_noise, self.refit, known)

    def _penalised(self, factor: RFactor, widths: Sequence[int], penalty: Penalty) -> list[Attempt]:
        folds = None
        if self.alpha is None and self.inner_folds:
            folds = self.inner_folds(np.arange(len(factor.basis.design))[factor.rows])
        if isinstance(self.family, GlmFamily):
            settings = (self.family, penalty, self.alpha, folds)
            fit_one = glm_penalties.fit_penalised_glm
            return [attempt(fit_one, factor, width, *settings) for width in widths]
        inner = [] if folds is None else attempt(penalties.inner_folds, factor, folds)
        if isinstance(inner, NotEstimable):
            return [inner] * len(widths)
        fit = penalties.fit_penalised
        return [attempt(fit, factor, width, penalty, self.alpha, inner) for width in widths]

    def _unpenalised(self, factor: RFactor, width: int, from_rows: bool) -> Fit:
        design = factor.basis.design
        columns: Ints = np.arange(width)
        chosen = None
        if self.select:
            terms = selection.term_columns(design, width)
            if self.select == "forward":
                bic: selection.Criterion = partial(self._likelihood_bic, factor)
                if self.family.is_least_squares:
                    bic = selection.gaussian_bic(factor)
                chosen = selection.forward(design, terms, bic)
            else:
                chosen = selection.top(factor, terms, int(self.select.removeprefix("top:")))
            columns = selection.columns_of(chosen, terms)
        fit = self.fit_columns(factor, columns, from_rows)
        for column in fit.aliased:
            _refuse_lost_degree(design, column)
        return replace(fit, terms=chosen)

    def _likelihood_bic(self, factor: RFactor, chosen: Ints, additions: Sequence[Ints]) -> Floats:
        """-2 log likelihood + p log n, with each of the `additions` to the `chosen` columns."""
        scores, price = np.full(len(additions), np.nan), np.log(factor.n)
        singles = [at for at, more in enumerate(additions) if len(more) == 1]
        if len(singles) > 1 and not self.refit:
            fit = self.fit_columns(factor, chosen, True)
            columns = np.concatenate([additions[at] for at in singles])
            rss = glm_additions.rss_with_each(fit, factor.rows, columns)
            scores[singles] = rss + (fit.n_parameters + 1) * price
        for at in np.flatnonzero(np.isnan(scores)).tolist():
            fit = self.fit_columns(factor, np.union1d(chosen, additions[at]), True)
            scores[at] = fit.rss + fit.n_parameters * price
        return scores


def _refuse_lost_degree(design: Design, aliased: int) -> None:
    """A polynomial is never cut down to a lower degree."""
    column = design.columns[aliased]
    term = () if column.term == INTERCEPT else design.formula.terms[column.term]
    if len(term) == 1 and len(term[0].powers) > 1:
        ((_, power),) = column.monomial.powers
        is_repeat = any(other.monomial == column.monomial for other in design.columns[:aliased])
        if power > 1 and not is_repeat:
            reason = f"the training rows have too few distinct values of {term[0].name}"
            raise NotEstimable(f"{reason} for degree {power}")
