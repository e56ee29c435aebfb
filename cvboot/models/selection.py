"""Choose terms from the training rows: forward by BIC, or the top K by correlation."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.columns import term_margins
from cvboot.formula.design import Design
from cvboot.models.r_factor import RFactor
from cvboot.models.tolerances import ALIASED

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
    rss, _ = _after_adding(factor, _INTERCEPT, list(terms.values()))
    return [list(terms)[at] for at in np.argsort(rss, kind="stable")[:count]]


def forward(design: Design, terms: Mapping[int, Ints], bic: Criterion) -> list[int]:
    """As in R's step(), an interaction waits for the terms that it contains."""
    factors = {term: set(design.formula.terms[term]) for term in terms}
    needs = {
        term: {other for other in terms if factors[other] < own} if len(own) > 1 else set()
        for term, own in factors.items()
    }
    chosen: list[int] = []
    best = bic(_INTERCEPT, [np.arange(0)])[0]
    while ready := [term for term in terms if term not in chosen and needs[term] <= set(chosen)]:
        scores = bic(columns_of(chosen, terms), [terms[term] for term in ready])
        if not scores.min() < best - 1e-8:
            break
        best = scores.min()
        chosen.append(ready[int(scores.argmin())])
    return chosen


def gaussian_bic(factor: RFactor, chosen: Ints, additions: Sequence[Ints]) -> Floats:
    """n log RSS + p log n, with each of the `additions` to the `chosen` columns."""
    n = factor.n
    rss, rank = _after_adding(factor, chosen, additions)
    # Exact fits tie, so that rounding does not decide between them.
    rss = np.where(factor.is_exact(rss), np.finfo(float).tiny, rss)
    return np.where(rank < n, n * np.log(rss) + rank * np.log(n), np.inf)


def _after_adding(factor: RFactor, chosen: Ints, additions: Sequence[Ints]) -> tuple[Floats, Ints]:
    """The RSS and the rank with each addition."""
    least = ALIASED * np.sqrt(factor.n)
    span = _span(factor.r[:, chosen], least)
    remainder = factor.r - span @ (span.T @ factor.r)
    y = remainder[:, -1]
    lengths = np.linalg.norm(remainder, axis=0)
    is_new = lengths > least
    directions = remainder * (is_new / np.maximum(lengths, least))
    alone = np.square(y[:, None] - directions * (y @ directions)).sum(axis=0)
    results = []
    for columns in additions:
        if len(columns) == 1:
            results.append((alone[columns[0]], is_new[columns[0]]))
        else:
            added = _span(remainder[:, columns], least)
            results.append((np.square(y - added @ (y @ added)).sum(), added.shape[1]))
    rss, gained = np.array(results, float).reshape(-1, 2).T
    return rss, span.shape[1] + gained


def _span(columns: Floats, least: float) -> Floats:
    u, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(u[:, lengths > least])
