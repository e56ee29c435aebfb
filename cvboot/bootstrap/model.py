"""Fit the model that is to be resampled, and choose how its replicates are made."""

from dataclasses import dataclass, replace

import numpy as np

from cvboot.arrays import Floats
from cvboot.bootstrap.cases import CaseReplicator
from cvboot.bootstrap.fixed import FixedDesign, Residuals, Wild, WildClusters
from cvboot.bootstrap.intervals import percentile
from cvboot.bootstrap.points import design_rows
from cvboot.bootstrap.regression import Regression
from cvboot.bootstrap.results import Interval, Statistic
from cvboot.formula.learned import NotEstimable
from cvboot.formula.study import Study
from cvboot.models.ar_errors import fit_ar
from cvboot.models.curve import fit_curve
from cvboot.models.fitter import Fitter
from cvboot.settings import Family, Fitting, Method, Resampling, refuse
from cvboot.splits.units import Units

_NEIGHBOURS = 40


@dataclass(frozen=True)
class Model:
    """`names`, `estimates` and `classical_errors` are of the targets, and then of any ρ."""

    regression: Regression
    names: list[str]
    estimates: Floats
    classical_errors: Floats
    aliased: list[str]
    # One of these makes its replicates.
    fixed_design: FixedDesign | None = None
    cases: CaseReplicator | None = None

    @property
    def points(self) -> range:
        """Where the --at points are among the names."""
        return range(self.regression.width, len(self.regression.targets))

    def prediction(self, at_point: Statistic, level: float, seed: int) -> Interval:
        """For a new observation: each replicate's error in the mean, plus an error of its own."""
        estimate, values = at_point.estimate, at_point.replicates[np.isfinite(at_point.replicates)]
        rng, family = np.random.default_rng([seed, 2]), self.regression.fit.family
        if family is Family.BINOMIAL:
            return percentile(rng.binomial(1, values).astype(float), level)
        if family is Family.POISSON:
            return percentile(rng.poisson(np.minimum(values, 1e18)).astype(float), level)
        pool = self.regression.modified_residuals
        if isinstance(self.fixed_design, Wild):
            # The wild bootstrap is for uneven noise, so only rows with a similar mean lend theirs.
            nearest = np.argsort(np.abs(self.regression.linear - estimate), kind="stable")
            pool = pool[nearest[: max(_NEIGHBOURS, round(len(pool) ** (2 / 3)))]]
        return percentile(
            2 * estimate - values + rng.choice(pool - pool.mean(), len(values)), level
        )


def fit_model(study: Study, plan: Resampling, units: Units, always_refits: bool) -> Model:
    (formula,) = study.formulas
    refuse(
        formula.is_autoregressive and plan.keeps_design,
        "A lagged response cannot stay fixed while the response is drawn again.",
        "use --method stationary, or --ar 1 without lag().",
    )
    fitter = Fitter(Fitting(family=plan.family))
    curve = fit_curve(study.design(formula), study.degrees, fitter, keeps_basis=True)
    (fit,) = curve.fits
    if isinstance(fit, NotEstimable):
        raise fit
    points, point_names = (
        design_rows(plan.at, curve.design, study.table),
        [f"at {at}" for at in plan.at],
    )
    if plan.ar:
        from cvboot.bootstrap.autoregressive import Innovations

        series = fit_ar(curve.design, slice(0, fit.n), 1)
        regression = Regression(series.regression(), points, point_names)
        scheme = Innovations(series, regression, always_refits)
        names, estimates = [*regression.names, "rho"], np.append(regression.estimates, series.ar)
        return Model(
            regression, names, estimates, scheme.original_errors(), [*curve.aliased], scheme
        )
    regression = Regression(fit, points, point_names)
    errors = regression.classical_errors
    model = Model(regression, regression.names, regression.estimates, errors, [*curve.aliased])
    if plan.method is Method.RESIDUAL:
        return replace(model, fixed_design=Residuals(regression, units, always_refits))
    if plan.method is Method.WILD:
        wild = Wild if units.groups is None else WildClusters
        return replace(model, fixed_design=wild(regression, units, always_refits))
    return replace(model, cases=CaseReplicator(regression, units, always_refits))
