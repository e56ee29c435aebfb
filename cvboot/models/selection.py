"""Choose terms from the training rows: forward by BIC, or the top K by correlation."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.columns import term_margins
from cvboot.formula.design import Design
from cvboot.models.r_factor import RFactor
from cvboot.models.tolerances import ALIASED, CANCELLATION

# The BIC, up to a constant, of the chosen columns with each of several additions.
Criterion = Callable[[Ints, Sequence[Ints]], Floats]
_INTERCEPT = np.arange(1)


def term_columns(design: Design, width: int) -> dict[int, Ints]:
    """The columns that each term needs to stand alone, among the leading `width`.

    The columns of x:g contrast each level's slope with the baseline's, which is that of x. So they
    come with the column of x, or the term's worth would depend on which level sorts first.
    """
    own: dict[int, set[int]] = {}
    for at, column in enumerate(design.columns[1:width], 1):
        own.setdefault(column.term, set()).add(at)
    for term, margins in enumerate(term_margins(design.formula, design.categories)):
        if term in own:
            own[term].update(*(own.get(margin, ()) for margin in margins.values()))
    return {term: np.array(sorted(columns)) for term, columns in sorted(own.items())}


def columns_of(chosen: Sequence[int], terms: Mapping[int, Ints]) -> Ints:
    return np.unique(np.concatenate([_INTERCEPT, *(terms[term] for term in chosen)]))


def top(factor: RFactor, terms: Mapping[int, Ints], count: int) -> list[int]:
    """A term of several columns counts by its multiple correlation."""
    rss, _ = _Remainder(factor).after_adding(_INTERCEPT, list(terms.values()))
    return list(np.array(list(terms))[np.argsort(rss, kind="stable")[:count]].tolist())


def forward(design: Design, terms: Mapping[int, Ints], bic: Criterion) -> list[int]:
    """As in R's step(), an interaction waits for the terms that it contains."""
    factors = {term: set(design.formula.terms[term]) for term in terms}
    needs = {
        term: {other for other in terms if factors[other] < own} if len(own) > 1 else set()
        for term, own in factors.items()
    }
    chosen: list[int] = []
    best = bic(_INTERCEPT, [np.arange(0)])[0]
    taken: set[int] = set()
    while ready := [term for term in terms if term not in taken and needs[term] <= taken]:
        scores = bic(columns_of(chosen, terms), [terms[term] for term in ready])
        if not scores.min() < best - 1e-8:
            break
        best = scores.min()
        # Of terms that tie up to rounding, such as copies, the first is taken.
        chosen.append(ready[int((scores <= best + 1e-9).argmax())])
        taken.add(chosen[-1])
    return chosen


def gaussian_bic(factor: RFactor) -> Criterion:
    """n log RSS + p log n, for chosen columns that only ever grow."""
    n, remainder = factor.n, _Remainder(factor)

    def bic(chosen: Ints, additions: Sequence[Ints]) -> Floats:
        rss, rank = remainder.after_adding(chosen, additions)
        # Exact fits tie, so that rounding does not decide between them.
        rss = np.where(factor.is_exact(rss), np.finfo(float).tiny, rss)
        return np.where(rank < n, n * np.log(rss) + rank * np.log(n), np.inf)

    return bic


class _Remainder:
    """What the columns chosen so far leave of every column of [X y]."""

    def __init__(self, factor: RFactor) -> None:
        self._least = ALIASED * np.sqrt(factor.n)
        self._left, self._rank = factor.r.copy(), 0
        self._is_chosen = np.zeros(factor.r.shape[1], bool)

    def after_adding(self, chosen: Ints, additions: Sequence[Ints]) -> tuple[Floats, Ints]:
        """The RSS and the rank with each addition. `chosen` holds all that it did last time."""
        self._take_out(chosen[~self._is_chosen[chosen]])
        left, y = self._left, self._left[:, -1]
        is_single = np.fromiter(map(len, additions), int, len(additions)) == 1
        rss, gained = np.empty(len(additions)), np.empty(len(additions), np.intp)
        if is_single.any():
            singles = np.concatenate(list(compress(additions, is_single.tolist())))
            rss[is_single], gained[is_single] = (each[singles] for each in self._with_each_column())
        for at in np.flatnonzero(~is_single).tolist():
            added = self._span(left[:, additions[at]])
            rss[at], gained[at] = np.square(y - added @ (y @ added)).sum(), added.shape[1]
        return rss, self._rank + gained

    def _take_out(self, columns: Ints) -> None:
        span = self._span(self._left[:, columns])
        self._left -= np.dot(span, span.T @ self._left)
        self._is_chosen[columns] = True
        self._rank += span.shape[1]

    def _with_each_column(self) -> tuple[Floats, Bools]:
        """The RSS if it alone were added, and whether it would raise the rank."""
        left, y = self._left, self._left[:, -1]
        squares, products = np.einsum("ij,ij->j", left, left), y @ left
        is_new = squares > self._least**2
        slopes = products / np.where(is_new, squares, np.inf)
        rss = squares[-1] - slopes * products
        close = np.flatnonzero(rss < CANCELLATION * squares[-1])
        rss[close] = np.square(y[:, None] - left[:, close] * slopes[close]).sum(axis=0)
        return rss, is_new

    def _span(self, columns: Floats) -> Floats:
        u, lengths, _ = np.linalg.svd(columns, full_matrices=False)
        return np.asarray(u[:, lengths > self._least])
