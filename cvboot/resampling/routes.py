"""Which estimator and which kind of draw give a bootstrap its replicates."""

from dataclasses import replace
from typing import Any

from cvboot.resampling.absorbed_estimators import AbsorbedOnErrors, AbsorbedOnRows
from cvboot.resampling.absorbed_glm import AbsorbedGlmOnRows
from cvboot.resampling.distinct_rows import on_distinct_rows
from cvboot.resampling.error_estimators import ArOnErrors, LeastSquaresOnErrors
from cvboot.resampling.estimators import Estimator
from cvboot.resampling.iteration import iterated
from cvboot.resampling.regression import Regression
from cvboot.resampling.replicates import Resampler, Studentized
from cvboot.resampling.row_estimators import GlmOnRows, LeastSquaresOnRows, RowEstimator
from cvboot.resampling.schemes import Pairs, Scheme
from cvboot.splits.units import Units


def estimator_for(regression: Regression, units: Units, scheme: type[Scheme]) -> Estimator[Any]:
    if regression.fit.ar:
        return ArOnErrors(regression, units)
    if scheme.redraws_errors:
        on_errors = AbsorbedOnErrors if regression.levels else LeastSquaresOnErrors
        return on_errors(regression, units)
    if regression.fit.family.is_least_squares:
        return (AbsorbedOnRows if regression.levels else LeastSquaresOnRows)(regression, units)
    return (AbsorbedGlmOnRows if regression.levels else GlmOnRows)(regression, units)


def fastest(resampler: Resampler, studentized: Studentized, resamples: int) -> Resampler:
    """One whose replicates have the same distribution, for no more work than they need."""
    resampler = on_distinct_rows(resampler) or resampler
    if resampler.estimator is None or studentized.model:
        return resampler
    estimator = replace(resampler.estimator, gives_se=False)
    if isinstance(resampler.scheme, Pairs) and isinstance(estimator, RowEstimator):
        return replace(resampler, estimator=iterated(estimator, resamples))
    return replace(resampler, estimator=estimator)
