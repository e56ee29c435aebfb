"""A regression's replicates when the design stays and only the errors are drawn again."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.random import Generator

from cvboot import parallel
from cvboot.arrays import Floats
from cvboot.bootstrap.draws import per_unit, whole_sample
from cvboot.bootstrap.products import Products
from cvboot.bootstrap.regression import Regression, meat_of, row_meat, sandwich
from cvboot.bootstrap.results import Replicates
from cvboot.bootstrap.schemes import Cases, random_signs
from cvboot.models import least_squares
from cvboot.splits.units import Units


class FixedDesign(ABC):
    """Each resample is the fitted values plus new errors, so its estimates are one projection."""

    def __init__(self, regression: Regression, units: Units, always_refits: bool) -> None:
        self.regression, self.units, self.refits = regression, units, always_refits

    @abstractmethod
    def draw(self, rng: Generator, size: int) -> Floats:
        """What is random in each of `size` resamples."""

    @abstractmethod
    def original_errors(self) -> Floats:
        """The standard errors of the data's own estimates, worked out as the resamples' are."""

    @abstractmethod
    def __call__(self, drawn: Floats, wants_errors: bool) -> Replicates: ...

    def at_once(self) -> int:
        """How many resamples to take together, so that memory stays bounded."""
        return 2**21 // self.regression.width**2

    def _moved(self, errors: Floats) -> Floats:
        q = self.regression.q
        if self.refits:
            return np.array([least_squares.solve(q, row)[0] for row in errors])
        return errors @ q

    def _replicates(self, moved: Floats, errors: Floats | None) -> Replicates:
        return Replicates(self.regression.values(moved @ self.regression.q_targets.T), errors)


class Residuals(FixedDesign):
    @cached_property
    def _pool(self) -> Floats:
        return self.units.centred(self.regression.modified_residuals)

    @cached_property
    def _cases(self) -> Cases:
        return Cases(self.units)

    def draw(self, rng: Generator, size: int) -> Floats:
        return self._pool.take(self._cases.indices(rng, size))

    def original_errors(self) -> Floats:
        return self.regression.classical_errors

    def __call__(self, drawn: Floats, wants_errors: bool) -> Replicates:
        regression, moved = self.regression, self._moved(drawn)
        total = np.einsum("bi,bi->b", drawn, drawn)
        rss = total - np.square(moved).sum(axis=1)
        variance = np.where(rss > 1e-13 * total, rss, 0) / (regression.fit.n - regression.width)
        errors = np.outer(np.sqrt(variance), np.linalg.norm(regression.q_targets, axis=1))
        return self._replicates(moved, errors if wants_errors else None)


class Wild(FixedDesign):
    """Random signs, one for each row."""

    def draw(self, rng: Generator, size: int) -> Floats:
        return random_signs(rng, size, len(self.units))

    def original_errors(self) -> Floats:
        regression, identity = self.regression, np.eye(self.regression.width)[None]
        residuals, draw = regression.residuals[None], whole_sample(self.units)
        meat = row_meat(draw, regression.q, residuals, identity, np.ones(1))
        return sandwich(regression.q_targets, identity, meat).ravel()

    @cached_property
    def _hc3_weights(self) -> Floats:
        regression = self.regression
        return np.asarray(
            np.square(regression.q @ regression.q_targets.T / regression.rest[:, None])
        )

    def __call__(self, drawn: Floats, wants_errors: bool) -> Replicates:
        errors = drawn * self.regression.modified_residuals
        moved = self._moved(errors)
        if not wants_errors:
            return self._replicates(moved, None)
        variances = np.zeros((len(drawn), len(self.regression.targets)))
        for span in parallel.spans(drawn.shape[1], max(64, 2**16 // len(drawn))):
            residuals = moved @ self.regression.q[span].T
            residuals -= errors[:, span]
            variances += np.square(residuals, out=residuals) @ self._hc3_weights[span]
        return self._replicates(moved, np.sqrt(variances))


class WildClusters(Wild):
    """Random signs, one for each group, on the plain residuals."""

    @cached_property
    def _products(self) -> Products | None:
        return Products.if_small(self.regression, self.units)

    @cached_property
    def _scores(self) -> Floats:
        return per_unit(self.units, self.regression.q * self.regression.residuals[:, None])

    def at_once(self) -> int:
        rows = len(self.units) if self._products else self.units.n_rows
        return min(super().at_once(), 2**21 // (rows * self.regression.width))

    def __call__(self, drawn: Floats, wants_errors: bool) -> Replicates:
        regression = self.regression
        if self.refits:
            moved = self._moved(self.units.to_rows(drawn) * regression.residuals)
        else:
            moved = drawn @ self._scores
        if not wants_errors:
            return self._replicates(moved, None)
        if self._products:
            fallen = self._products.moved_scores(moved)
        else:
            fallen = per_unit(self.units, regression.q * (moved @ regression.q.T)[..., None])
        meat = meat_of(drawn[..., None] * self._scores - fallen, np.ones(1))
        return self._replicates(
            moved, sandwich(regression.q_targets, np.eye(regression.width)[None], meat)
        )
