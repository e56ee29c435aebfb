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
    runs = np.repeat(np.arange(len(sizes)), sizes)
    yes, no = (np.bincount(runs, mass) for mass in _outcomes(observed))
    return not (yes * no).any()


def _outcomes(observed: Response) -> tuple[Floats, Floats]:
    """How many times each row counts as a yes, and as a no."""
    return observed.weighted(observed.values), observed.weighted(1 - observed.values)


def _runs(observed: Response, sizes: Ints) -> Ints:
    if pools_runs(observed, sizes):
        return np.zeros(len(observed), np.intp)
    return np.repeat(np.arange(len(sizes)), sizes)


def pair_counts(observed: Response, sizes: Ints) -> Floats:
    """The number of pairs that each row is in."""
    runs, (yes, no) = _runs(observed, sizes), _outcomes(observed)
    return np.asarray(yes * np.bincount(runs, no)[runs] + no * np.bincount(runs, yes)[runs])


def ordered_shares(log_odds: Floats, observed: Response, sizes: Ints) -> Floats:
    """The share of each row's pairs in which the yes has the higher log-odds; ties count half."""
    if np.isnan(log_odds).any():
        return np.full(len(observed), np.nan)
    runs, (yes, no) = _runs(observed, sizes), _outcomes(observed)
    # Each row's place among the distinct (run, log-odds). Runs are in order already.
    scores = log_odds.round(_DECIMALS)
    order = np.argsort(scores)
    order = order[np.argsort(runs[order].astype(np.min_scalar_type(runs[-1])), kind="stable")]
    places = np.empty(len(order), np.intp)
    places[order] = np.cumsum(np.append(False, (np.diff(scores[order]) != 0) | (np.diff(runs) > 0)))

    def below(mass: Floats) -> Floats:
        """Within each row's run, with half of those that tie."""
        at_place, in_run = np.bincount(places, mass), np.bincount(runs, mass)
        earlier_runs = np.cumsum(in_run) - in_run
        return np.asarray((np.cumsum(at_place) - at_place / 2)[places] - earlier_runs[runs])

    right = yes * below(no) + no * (np.bincount(runs, yes)[runs] - below(yes))
    pairs = pair_counts(observed, sizes)
    return right / np.where(pairs > 0, pairs, 1)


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
