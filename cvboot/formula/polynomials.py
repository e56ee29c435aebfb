"""Polynomials that are orthogonal on given values, by their three-term recurrence.

Raw powers of a calendar year agree in all but their last digits; these span the same functions and
stay distinct. Leading axes of the values are separate samples, each with its own polynomials.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats, Rows

# Centring and scaling alone need only be roughly right, so a sample of this size will do.
_ROUGH_SAMPLE = 2048
# Up to so many values, a call to NumPy costs more than its work, so variables are best stacked.
FEW_VALUES = 2048
_STACKED_VARIABLES = 128


@dataclass(frozen=True)
class Polynomials:
    """P₀ = 1 and P₁ = t = (x - centre) / spread. A step (a, b) gives b Pₖ₊₁ = (t - a) Pₖ - b' Pₖ₋₁,

    where b' is the b of the step before.
    """

    centre: Floats
    spread: Floats
    steps: tuple[tuple[Floats, Floats], ...] = ()

    @classmethod
    def learn(cls, x: Floats, degree: int) -> "Polynomials":
        if degree < 2 and x.shape[-1] > 2 * _ROUGH_SAMPLE:
            sample = x[..., :: x.shape[-1] // _ROUGH_SAMPLE]
            x = sample if np.ptp(sample, axis=-1).all() else x
        # Measured from one of its values, a constant is exactly zero.
        centre = x[..., :1] + _mean(x - x[..., :1])
        # A spread that is only rounding must stay tiny, so that the column counts as constant.
        spread = _mean(np.abs(x - centre))
        is_rounding = spread <= 1e-15 * np.abs(centre)
        spread = np.where(is_rounding, np.where(centre == 0, 1.0, 1e-4 * np.abs(centre)), spread)
        if degree < 2:
            return cls(centre, spread)
        spread = spread * _norm((x - centre) / spread)
        t = (x - centre) / spread
        one: Floats = np.ones(1)
        steps, before, current, norm = [], one, t, one
        for _ in range(degree - 1):
            product = t * current
            shift = _mean(product * current)
            product -= shift * current + norm * before
            norm = _norm(product)
            before, current = current, product / norm
            steps.append((shift, norm))
        return cls(centre, spread, tuple(steps))

    @classmethod
    def learn_lines(cls, variables: Sequence[Floats], train: Rows) -> list["Polynomials"]:
        """As `learn` at degree 1, for each variable's `train` rows."""
        if not variables or variables[0][train].size > FEW_VALUES:
            return [cls.learn(x[train], 1) for x in variables]
        lines: list[Polynomials] = []
        for start in range(0, len(variables), _STACKED_VARIABLES):
            stack = np.array([x[train] for x in variables[start : start + _STACKED_VARIABLES]])
            together = cls.learn(stack, 1)
            lines += map(cls, together.centre, together.spread)
        return lines

    @property
    def size(self) -> Floats:
        """A typical magnitude of the values, for powers that cannot be centred."""
        return np.asarray(np.abs(self.centre) + self.spread)

    def linear(self, x: Floats, out: Floats | None = None) -> Floats:
        t = np.subtract(x, self.centre, out=out)
        return np.asarray(np.multiply(t, 1 / self.spread, out=t))

    def at(self, x: Floats) -> list[Floats]:
        """P0, P1, ... at x."""
        t = self.linear(x)
        last_norm: Floats = np.ones(1)
        values = [last_norm, t]
        for shift, norm in self.steps:
            values.append(((t - shift) * values[-1] - last_norm * values[-2]) * (1 / norm))
            last_norm = norm
        return values

    def coefficients(self) -> Floats:
        """Entry [k, j] is the coefficient of x^j in Pk; any sample axes follow."""
        count = len(self.steps) + 2
        table = np.zeros((count, count, *self.centre.shape))
        table[0, 0] = 1
        last_norm: Floats = np.zeros(1)
        for k, (shift, norm) in enumerate([(np.zeros(1), np.ones(1)), *self.steps]):
            times_t = (np.roll(table[k], 1, axis=0) - self.centre * table[k]) / self.spread
            table[k + 1] = (times_t - shift * table[k] - last_norm * table[k - 1]) / norm
            last_norm = norm
        return table[..., 0]


def _mean(x: Floats) -> Floats:
    return np.asarray(np.add.reduce(x, axis=-1, keepdims=True) / x.shape[-1])


def _norm(x: Floats) -> Floats:
    """The root mean square, or 1 where the values have run out and only rounding is left."""
    norm = np.sqrt(_mean(x * x))
    return np.where(norm > 1e-11, norm, 1.0)
