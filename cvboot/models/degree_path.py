"""A formula's models, one for each degree, fitted to all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cvboot.arrays import EVERY_ROW
from cvboot.errors import NotEstimable, attempt
from cvboot.formula.basis import learn_basis
from cvboot.formula.design import Design
from cvboot.models.fit import Fit
from cvboot.models.r_factor import RFactor, factorise
from cvboot.models.spec import Attempt, ModelSpec
from cvboot.phrases import counted


@dataclass(frozen=True, eq=False)
class DegreePath:
    """Each model is a run of the leading columns of `design`.

    That has no aliased columns, and none that only a model without a fit needs.
    """

    design: Design
    spec: ModelSpec
    degrees: Sequence[int | None]
    # One for each degree.
    fits: Sequence[Attempt]
    factor: RFactor | None = None
    aliased: Sequence[str] = ()

    @property
    def fitted(self) -> list[Fit]:
        return [fit for fit in self.fits if isinstance(fit, Fit)]

    @property
    def fitted_degrees(self) -> list[int | None]:
        pairs = zip(self.degrees, self.fits, strict=True)
        return [degree for degree, fit in pairs if isinstance(fit, Fit)]

    @property
    def widths(self) -> list[int]:
        """The number of columns of each of `fitted`."""
        return [self.design.width_at(degree) for degree in self.fitted_degrees]


def fit_path(
    design: Design, degrees: Sequence[int | None], spec: ModelSpec, keeps_basis: bool = False
) -> DegreePath:
    """`keeps_basis` says that knots will not be learned again, so their aliasing is final."""
    basis = attempt(learn_basis, design, EVERY_ROW)
    if isinstance(basis, NotEstimable):
        return DegreePath(design, spec, degrees, [basis] * len(degrees))
    factor = factorise(basis, EVERY_ROW)
    attempts = spec.fit_factorised(factor, [design.width_at(degree) for degree in degrees])
    path = DegreePath(design, spec, degrees, [_unless_short(fit) for fit in attempts], factor)
    aliased = sorted({column for fit in path.fitted for column in fit.aliased})
    names = [design.columns[column].name for column in aliased if not design.is_spare(column)]
    if spec.select or (design.is_learned and not keeps_basis):
        aliased = []
    needed = max(path.widths, default=design.width)
    if not aliased and needed == design.width:
        return replace(path, aliased=names)
    smaller = fit_path(
        design.leading(needed).without(aliased), path.fitted_degrees, spec, keeps_basis
    )
    refitted = dict(zip(smaller.degrees, smaller.fits, strict=True))
    fits = [refitted.get(degree, fit) for degree, fit in zip(degrees, path.fits, strict=True)]
    return DegreePath(smaller.design, spec, degrees, fits, smaller.factor, names)


def _unless_short(fit: Attempt) -> Attempt:
    """Columns that are aliased only because the rows ran out are not for dropping."""
    if isinstance(fit, Fit) and fit.aliased and fit.rank == fit.n:
        return too_few_rows(fit)
    return fit


def too_few_rows(fit: Fit) -> NotEstimable:
    count = fit.rank + len(fit.aliased)
    return NotEstimable(f"it has {count:,} coefficients but only {counted(fit.n, 'training row')}")
