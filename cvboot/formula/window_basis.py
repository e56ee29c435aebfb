"""One basis for many windows of a series, each with its own knots, medians and rare levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot.arrays import Bools, Floats, Ints, Rows
from cvboot.data.categories import Categories
from cvboot.errors import attempt
from cvboot.formula import learned
from cvboot.formula.basis import Basis, learn_basis
from cvboot.formula.design import Design
from cvboot.formula.frame import Frame
from cvboot.formula.syntax import Node
from cvboot.formula.variables import BASES, is_learned


@dataclass(frozen=True, kw_only=True)
class WindowBasis(Basis):
    """It builds blocks at (windows, any) rows, each within its window or just after it.

    The windows' rows are laid end to end, with what each has learned filled in. That makes a longer
    design with nothing left to learn, whose basis does the work.
    """

    stacked: Basis
    # (windows, 1): each window's first row; and how many rows each has in `stacked`.
    low: Ints
    length: int

    @classmethod
    def learn(
        cls, design: Design, low: Ints, high: Ints, stop: Ints, sample: Ints
    ) -> "WindowBasis":
        """For the windows low:high, (windows, 1), and the rows up to `stop`, which teach nothing.

        Centres and scales, which change no fit, come from the (windows, any) `sample` of rows. The
        response is NaN in a window that has too little to learn from.
        """
        length, sizes = int((stop - low).max()), (high - low).ravel()
        rows = np.minimum(low + np.arange(length), len(design) - 1).ravel()
        values = {node: column[rows] for node, column in design.frame.values.items()}
        frame, response = Frame(rows, values), design.response[rows]
        categories = {node: labels[rows] for node, labels in design.categories.items()}
        for node in filter(is_learned, dict.fromkeys(each.node for each in design.formula.factors)):
            if node in categories:
                values[node], ok = _categories(node, frame, sizes, categories[node].levels)
            else:
                found, ok = learned.learn_in_windows(node, frame, sizes)
                values[node] = found if node.is_call(*BASES) else found[0]
            response.values.reshape(-1, length)[~ok] = np.nan
        stacked_design = replace(design, frame=frame, response=response, categories=categories)
        stacked = learn_basis(stacked_design, _stacked_rows(sample, low, length))
        shared = (stacked.values, stacked.polynomials, stacked.centre)
        return cls(design, design.response, *shared, stacked=stacked, low=low, length=length)

    def fit_block(self, rows: Rows) -> Floats:
        return self.stacked.fit_block(_stacked_rows(rows, self.low, self.length))

    def predict_block(self, rows: Rows) -> Floats:
        return self.stacked.predict_block(_stacked_rows(rows, self.low, self.length))


def _stacked_rows(rows: Rows, low: Ints, length: int) -> Ints:
    assert not isinstance(rows, slice)
    return np.asarray(np.clip(rows - low, 0, length - 1) + length * np.arange(len(low))[:, None])


def _categories(
    node: Node, frame: Frame, sizes: Ints, levels: Sequence[str]
) -> tuple[Categories, Bools]:
    """As `learned.learn_in_windows`, for a variable with these levels."""
    codes = np.zeros((len(sizes), len(frame) // len(sizes)), np.intp)
    ok = np.zeros(len(sizes), bool)
    for at, (own, train) in enumerate(learned.windows_of(node, frame, sizes)):
        labels = attempt(learned.learn_categories, node, own, train)
        if isinstance(labels, Categories):
            found = labels.with_levels(levels).codes
            if (found[train] >= 0).all():
                codes[at], ok[at] = found, True
    return Categories(codes.ravel(), levels), ok
