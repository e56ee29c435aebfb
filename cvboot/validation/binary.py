"""How well predictions of a yes or no order the rows, and how well they are calibrated.

Rows come in runs of some `sizes`, each held out together. A pair is a yes and a no from one run, as
fits to different training rows are not on one scale.
"""

import math

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.response import Response
from cvboot.models.families import GlmFamily
from cvboot.models.newton import Likelihood
from cvboot.models.predictive import Predictive

# Equal rows can get log-odds that differ in their last digits, and must still tie.
_DECIMALS = 10


def pools_runs(observed: Response, sizes: Ints) -> bool:
    """Whether no run has a pair of its own, as in leave-one-out, so that all count as one."""
    if sizes.max(initial=0) <= 1:
        return True
    yes, no = (_run_sums(mass, sizes[sizes > 0]) for mass in _outcomes(observed))
    return not (yes * no).any()


def _outcomes(observed: Response) -> tuple[Floats, Floats]:
    """How many times each row counts as a yes, and as a no."""
    return observed.weighted(observed.values), observed.weighted(1 - observed.values)


def _paired_sizes(observed: Response, sizes: Ints) -> Ints:
    """Of the runs within which rows are paired. None is empty."""
    return np.array([len(observed)]) if pools_runs(observed, sizes) else sizes[sizes > 0]


def _run_sums(values: Floats, sizes: Ints) -> Floats:
    return np.add.reduceat(values, np.cumsum(sizes) - sizes) if len(values) else np.zeros(1)


def pair_counts(observed: Response, sizes: Ints) -> Floats:
    """The number of pairs that each row is in."""
    return _pair_counts(*_outcomes(observed), _paired_sizes(observed, sizes))


def _pair_counts(yes: Floats, no: Floats, sizes: Ints) -> Floats:
    all_yes, all_no = (np.repeat(_run_sums(mass, sizes), sizes) for mass in (yes, no))
    return yes * all_no + no * all_yes


def ordered_shares(log_odds: Floats, observed: Response, sizes: Ints) -> Floats:
    """The share of each row's pairs in which the yes has the higher log-odds; ties count half."""
    if np.isnan(log_odds).any():
        return np.full(len(observed), np.nan)
    sizes, scores = _paired_sizes(observed, sizes), log_odds.round(_DECIMALS)
    runs = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
    order = np.argsort(scores)
    order = order[np.argsort(runs[order], kind="stable")]
    # From here on, rows are in order of log-odds within each run.
    yes, no = (mass[order] for mass in _outcomes(observed))
    is_last = np.append((np.diff(scores[order]) != 0) | (np.diff(runs) > 0), True)
    ties = np.diff(np.flatnonzero(is_last), prepend=-1)

    def below(mass: Floats) -> Floats:
        """Within each row's run, with half of those that tie."""
        tied, in_run = _run_sums(mass, ties), _run_sums(mass, sizes)
        earlier_runs = np.repeat(np.cumsum(in_run) - in_run, sizes)
        return np.repeat(np.cumsum(tied) - tied / 2, ties) - earlier_runs

    right = yes * below(no) + no * (np.repeat(_run_sums(yes, sizes), sizes) - below(yes))
    pairs, shares = _pair_counts(yes, no, sizes), np.empty(len(order))
    shares[order] = right / np.where(pairs > 0, pairs, 1)
    return shares


def calibration_slope(predictive: Predictive, observed: Response) -> float:
    """Of a logistic regression of the outcomes on their log-odds; NaN where there is none."""
    family, log_odds = predictive.family, predictive.location
    assert isinstance(family, GlmFamily)
    spread = float(log_odds.std())
    if not spread > 10**-_DECIMALS:
        return math.nan
    x = np.array([np.ones(len(log_odds)), (log_odds - log_odds.mean()) / spread])
    likelihood = Likelihood(
        family, x.T, observed.values, log_odds, lambda w: (x * w[:, None]) @ x.T
    )
    maxima = likelihood.maximise(observed.weighted(x[:1]))
    return 1 + float(maxima.delta_beta[0, 1]) / spread if maxima.found[0] else math.nan
