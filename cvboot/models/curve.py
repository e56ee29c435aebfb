"""A formula's models, one for each degree, fitted to all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from cvboot.formula.design import Design
from cvboot.formula.learned import NotEstimable
from cvboot.models.fit import Fit
from cvboot.models.fitter import Fitter, attempt
from cvboot.models.triangle import Triangle, factorise
from cvboot.phrases import counted

EVERY_ROW = slice(None)


@dataclass(frozen=True)
class Curve:
    """`design` has no aliased columns, and none that only an undetermined model needs."""

    design: Design
    degrees: Sequence[int | None]
    fits: Sequence[Fit | NotEstimable]
    triangle: Triangle | None = None
    aliased: Sequence[str] = ()

    @property
    def widths(self) -> dict[int, int]:
        """The number of leading columns of each model that could be fitted, by its index."""
        fitted = (at for at, fit in enumerate(self.fits) if isinstance(fit, Fit))
        return {at: self.design.width_at(self.degrees[at]) for at in fitted}


def fit_curve(
    design: Design, degrees: Sequence[int | None], fitter: Fitter, keeps_basis: bool = False
) -> Curve:
    """`keeps_basis` says that knots will not be learned again, so their aliasing is final."""
    triangle = attempt(factorise, design, EVERY_ROW)
    if isinstance(triangle, NotEstimable):
        return Curve(design, degrees, [triangle] * len(degrees))
    widths = [design.width_at(degree) for degree in degrees]
    fits = [_unless_short(fit) for fit in fitter.fit_factorised(triangle, widths, EVERY_ROW)]
    curve = Curve(design, degrees, fits, triangle)
    aliased = sorted({at for fit in fits if isinstance(fit, Fit) for at in fit.aliased})
    names = [design.columns[at].name for at in aliased]
    if fitter.fitting.select or (design.is_learned and not keeps_basis):
        aliased = []
    needed = max(curve.widths.values(), default=design.width)
    if not aliased and needed == design.width:
        return Curve(design, degrees, fits, triangle, names)
    kept = [degrees[at] for at in curve.widths]
    smaller = fit_curve(design.leading(needed).without(aliased), kept, fitter, keeps_basis)
    refitted = dict(zip(curve.widths, smaller.fits, strict=True))
    fits = [refitted.get(at, fit) for at, fit in enumerate(fits)]
    return Curve(smaller.design, degrees, fits, smaller.triangle, names)


def _unless_short(fit: Fit | NotEstimable) -> Fit | NotEstimable:
    """Columns that are aliased only because the rows ran out are not for dropping."""
    if isinstance(fit, Fit) and fit.aliased and len(fit.columns) == fit.n:
        return too_few_rows(fit)
    return fit


def too_few_rows(fit: Fit) -> NotEstimable:
    count = len(fit.columns) + len(fit.aliased)
    return NotEstimable(f"it has {count:,} coefficients but only {counted(fit.n, 'training row')}")
