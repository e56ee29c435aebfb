"""Where a GLM's likelihood has no maximum: separation, and categories with one outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvboot.arrays import Floats, Ints, Rows
from cvboot.errors import NotEstimable
from cvboot.formula.basis import Basis
from cvboot.formula.cells import CategoryCells
from cvboot.formula.response import Response
from cvboot.models.families import GlmFamily
from cvboot.phrases import listing

SEPARATION_HINT = (
    "leave out such a term, or use more rows; to score predictions, use cv with --penalty ridge."
)


def has_one_outcome(family: GlmFamily, y: Floats) -> bool:
    """Whether an intercept would run to infinity."""
    return bool(abs(family.limit_side(y).sum()) == len(y))


def refuse_one_outcome(family: GlmFamily, response: Response) -> None:
    y = response.values if response.weights is None else response.values[response.weights > 0]
    if has_one_outcome(family, y):
        reason = f"{response.name} has the same outcome in every training row"
        raise NotEstimable(reason, "use more rows, or folds that leave other outcomes to train on.")


class PureCategories(NamedTuple):
    names: list[str]
    other_rows: Rows


def pure_categories(basis: Basis, rows: Rows, columns: Ints, family: GlmFamily) -> PureCategories:
    design, names = basis.design, []
    terms = {design.columns[at].term for at in columns.tolist()}
    terms |= {design.absorbed.term} if design.absorbed else set()
    candidates = [
        cells for term, cells in design.cells_of_categorical_terms.items() if term in terms
    ]
    sides = family.limit_side(basis.response.values) if candidates else np.zeros(0)
    # Leaving out one category's rows can leave another with a single outcome.
    while cells := next((c for c in candidates if _in_pure_cell(c, rows, sides).any()), None):
        positions, is_pure = np.arange(len(design))[rows], _in_pure_cell(cells, rows, sides)
        if is_pure.all():
            raise separation(family, [cells.label])
        firsts = np.unique(cells.codes[positions[is_pure]], return_index=True)[1]
        names += [cells.name(row) for row in positions[is_pure][firsts].tolist()]
        rows = positions[~is_pure]
    return PureCategories(names, rows)


def _in_pure_cell(cells: CategoryCells, rows: Rows, sides: Floats) -> Ints:
    codes = cells.codes[rows]
    return np.asarray((np.abs(np.bincount(codes, sides[rows])) == np.bincount(codes))[codes])


def separation(family: GlmFamily, terms: Sequence[str] = ()) -> NotEstimable:
    subject = f"{listing(terms)} can" if terms else "the predictors can"
    reason = f"{subject} tell {family.separable} apart exactly (separation), so no fit exists"
    return NotEstimable(reason, SEPARATION_HINT)
