"""A GLM with an absorbed factor, by iteratively reweighted least squares.

Each Newton step is a weighted least-squares fit to the working response η + score/information, and
least squares can absorb the factor.
"""

from dataclasses import replace

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.models import tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.fit import Fit, predict
from cvboot.models.least_squares import fit_least_squares
from cvboot.models.r_factor import RFactor, factorise


def newton_step(
    factor: RFactor, columns: Ints, family: GlmFamily, linear: Floats, from_rows: bool
) -> tuple[Fit, Floats]:
    """From the `linear` predictor of the factor's rows: the next fit, and its own predictor.

    The fit's basis has each level's constant as its mean response, so it predicts as a GLM's does.
    """
    basis, rows, observed = factor.basis, factor.rows, factor.basis.response[factor.rows]
    scores, information = family.score_and_information(observed.values, linear)
    information = np.maximum(information, tolerances.LEAST_INFORMATION)
    values, weights = np.zeros((2, len(basis.response)))
    values[rows], weights[rows] = linear + scores / information, observed.weighted(information)
    working = replace(basis.response, values=values, weights=weights)
    within = replace(basis, response=working, centre=np.zeros(1)).trained_on(rows)
    fit = fit_least_squares(factorise(within, rows), columns, from_rows)
    fit = replace(fit, basis=replace(within, response=basis.response), family=family)
    return fit, predict([fit], rows)[0].location
