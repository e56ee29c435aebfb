"""Whether a --test file comes from the process that DATA came from, and if not, what moved."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from cvboot.arrays import Bools, Ints
from cvboot.errors import DataError, NotEstimable
from cvboot.formula.design import Design
from cvboot.models.fit import Fit
from cvboot.phrases import counted
from cvboot.validation.drift_coefficients import compare_coefficients
from cvboot.validation.drift_errors import Errors, blurred, rounding, shrinkage
from cvboot.validation.results import Drift, Predictions, Shift
from cvboot.validation.two_samples import least_of, p_of_distributions, p_of_means

# With fewer errors than these, the limiting distributions say nothing.
_LEAST_HELD_OUT, _LEAST_TESTED = 10, 5


@dataclass(frozen=True)
class TwoFiles:
    """One model on the rows of DATA and of the test file."""

    # The model's columns on the rows of both.
    design: Design
    in_test: Bools
    # To all of DATA, and its predictions of the test rows among those of `design`.
    fit: Fit
    tested: Predictions
    # From folds of DATA, whose rows are counted within DATA.
    held_out: Predictions
    # For each of the rows of `design`; -1 throughout a test file that lacks the column of --group.
    groups: Ints | None = None

    @property
    def lacks_test_groups(self) -> bool:
        return self.groups is not None and bool((self.groups[self.in_test] < 0).all())


def find_drift(files: TwoFiles, seed: int) -> Drift:
    """Twice the smaller of two p-values: for the errors' distribution, and for the coefficients."""
    rng = np.random.default_rng([seed, 2])
    with np.errstate(all="ignore"):
        held_out = Errors.of(files.held_out, files.fit.basis.response, rng)
        tested = Errors.of(files.tested, files.design.response, rng)
        if len(tested) < _LEAST_TESTED:
            count = counted(len(tested), "test row")
            return Drift(reason=f"{count} could be predicted, and it takes {_LEAST_TESTED}")
        if files.fit.n < _LEAST_HELD_OUT:
            count = counted(files.fit.n, "usable row")
            return Drift(reason=f"DATA has {count}, and it takes {_LEAST_HELD_OUT}")
        drift = Drift()
        if len(held_out) >= _LEAST_HELD_OUT:
            drift = _compare_errors(files, held_out, tested, rng)
        coefficients_p, shifts = _compare_coefficients(files, rng)
    p = least_of([drift.errors_p, coefficients_p])
    reason = "too few rows or groups of DATA could be predicted" if math.isnan(p) else None
    return replace(drift, p=p, coefficients_p=coefficients_p, coefficients=shifts, reason=reason)


def _compare_errors(files: TwoFiles, held_out: Errors, tested: Errors, rng: Generator) -> Drift:
    n, fit = len(held_out), files.fit
    factor = shrinkage(fit, float(files.held_out.repeat.n_train.mean()))
    sides = [held_out.standard * factor, tested.standard]
    errors, groups = np.concatenate(sides), None
    if files.groups is not None:
        groups = files.groups[~files.in_test][held_out.rows]
        if not files.lacks_test_groups:
            groups = np.append(groups, files.groups[tested.rows])
    p = of_level = of_spread = 1.0
    if np.abs(errors).max() > rounding(fit):
        p = p_of_distributions(blurred(errors, n, fit, rng), n, groups)
        of_level = p_of_means(errors, n, groups)
        distances = np.concatenate([np.abs(side - np.median(side)) for side in sides])
        of_spread = p_of_means(distances, n, groups)
    return Drift(
        errors_p=p,
        level=Shift("level", held_out.mean, tested.mean, of_level),
        spread=Shift("spread", held_out.sd, tested.sd, of_spread),
    )


def _compare_coefficients(files: TwoFiles, rng: Generator) -> tuple[float, list[Shift]]:
    """No p-value where the files have no joint fit, or the test rows' groups are unknown."""
    if files.lacks_test_groups:
        return math.nan, []
    # Test rows without a label make one more group.
    groups = None if files.groups is None else files.groups + 1
    try:
        return compare_coefficients(files.design, files.fit.family, files.in_test, groups, rng)
    except (NotEstimable, DataError, np.linalg.LinAlgError):
        return math.nan, []
