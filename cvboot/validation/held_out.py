"""Predict a round's held-out rows: by the shortcut where it is sure, and otherwise by refits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cvboot.arrays import Bools, Ints
from cvboot.models.curve import Curve
from cvboot.models.predictive import Predictive
from cvboot.splits.folds import Folds
from cvboot.validation.procedure import HeldOut, Procedure
from cvboot.validation.refits import refit
from cvboot.validation.results import Round
from cvboot.validation.shortcuts import by_knots, by_shortcut
from cvboot.validation.unseen import Cells, find_unseen


@dataclass(frozen=True)
class Outcome:
    """All models on one round. Those that could not be fitted to all rows are absent."""

    round: Round
    models: Mapping[int, HeldOut]
    unscored_rows: Ints
    unseen_names: Sequence[str]


@dataclass(frozen=True)
class Candidates:
    """Every model of a run. Model `i` is degree `i % n` of curve `i // n`."""

    curves: Sequence[Curve]
    cells: Sequence[Sequence[Cells]]

    def predict(self, folds: Folds, procedure: Procedure, repeat: int = 1) -> Outcome:
        unseen = [find_unseen(cells, folds) for cells in self.cells]
        found = [each for each in unseen if each]
        scored, unscored = folds, np.arange(0)
        if found:
            is_unseen = np.logical_or.reduce([each.rows for each in found])
            scored, unscored = folds.testing(~is_unseen), folds.testing(is_unseen).test_rows
        models: dict[int, HeldOut] = {}
        for index, (curve, own) in enumerate(zip(self.curves, unseen, strict=True)):
            held = _held_out(curve, scored, procedure, own.firsts if own else None)
            models |= {index * len(curve.degrees) + at: each for at, each in held}
        labels = np.arange(1, len(folds) + 1) if folds.names is None else folds.names
        round = Round(
            repeat, scored.test_rows, scored.test_sizes, labels, folds.train_sizes, folds.test_sizes
        )
        return Outcome(round, models, unscored, [name for each in found for name in each.names])


def _held_out(
    curve: Curve, folds: Folds, procedure: Procedure, anchors: Bools | None
) -> Iterator[tuple[int, HeldOut]]:
    design, widths, fitting = curve.design, list(curve.widths.values()), procedure.fitter.fitting
    if not widths:
        return iter(())
    has_shortcut = fitting.is_least_squares and not procedure.always_refits
    if has_shortcut and curve.triangle and not design.is_learned:
        held, unsure = by_shortcut(curve.triangle, widths, folds, procedure, anchors)
        for each in held if unsure.any() else ():
            each.predictive, each.train_score[unsure] = each.predictive.copy(), np.nan
    else:
        blank = partial(
            Predictive.blank, fitting.family, len(folds.test_rows), procedure.is_student
        )
        held = [HeldOut(blank(), np.full(len(folds), np.nan)) for _ in widths]
        unsure = np.ones(len(folds), bool)
        if has_shortcut and len(folds) == len(folds.rows):
            unsure = by_knots(design, widths, folds, procedure, held)
    if unsure.any():
        refit(design, widths, folds, procedure, unsure & (folds.test_sizes > 0), held)
    return zip(curve.widths, held, strict=True)
