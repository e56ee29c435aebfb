"""What a fitted model says about rows: a distribution for each.

SciPy is imported late: every report names this module, and some runs need no model.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.settings import Family


@dataclass(frozen=True)
class Predictive:
    """`location` is the linear predictor, and NaN where there is no prediction.

    A gaussian model is Student's t with `df`, and normal without. Its `scale` is NaN where the
    training rows were fitted exactly.
    """

    family: Family
    location: Floats
    scale: Floats | None = None
    df: Floats | None = None

    @classmethod
    def normal(cls, mean: Floats, sd: Floats | float) -> "Predictive":
        return cls(Family.GAUSSIAN, mean, np.broadcast_to(sd, mean.shape))

    @classmethod
    def student(
        cls, mean: Floats, rss: Floats | float, df: Ints | int, leverage: Floats
    ) -> "Predictive":
        """Least squares' exact predictive, given x(XᵀX)⁻¹xᵀ for each row."""
        left = np.broadcast_to(np.where(df > 0, df, np.nan), mean.shape)
        return cls(Family.GAUSSIAN, mean, np.sqrt(rss / left * (1 + leverage)), left)

    @classmethod
    def blank(cls, family: Family, count: int, is_student: bool) -> "Predictive":
        location, scale, df = np.full((3, count), np.nan)
        is_gaussian = family is Family.GAUSSIAN
        return cls(family, location, scale if is_gaussian else None, df if is_student else None)

    def __getitem__(self, rows: Ints | Bools | slice | int) -> "Predictive":
        return replace(self, **{name: array[rows] for name, array in self._arrays().items()})

    def __setitem__(self, rows: Ints | Bools | slice, other: "Predictive") -> None:
        for name, array in self._arrays().items():
            array[rows] = getattr(other, name)

    def copy(self) -> "Predictive":
        copies: dict[str, Any] = {name: np.array(array) for name, array in self._arrays().items()}
        return replace(self, **copies)

    def _arrays(self) -> dict[str, Any]:
        arrays = {"location": self.location, "scale": self.scale, "df": self.df}
        return {name: array for name, array in arrays.items() if array is not None}

    @property
    def mean(self) -> Floats:
        return inverse_link(self.family, self.location)

    @property
    def sd(self) -> Floats:
        if self.scale is None:
            return np.asarray(np.sqrt(self.variance_at(self.mean)))
        if self.df is None:
            return self.scale
        return np.asarray(
            self.scale * np.sqrt(self.df / np.where(self.df > 2, self.df - 2, np.nan))
        )

    def variance_at(self, mean: Floats) -> Floats:
        """Of a count, or of a yes or no."""
        return mean if self.family is Family.POISSON else np.asarray(mean * (1 - mean))

    def log_score(self, y: Floats) -> Floats:
        """Minus the log density of each observed value."""
        from scipy import special

        if self.family is Family.BINOMIAL:
            return np.asarray(-special.log_expit((2 * y - 1) * self.location))
        if self.scale is None:
            return np.asarray(self.mean - y * self.location + special.gammaln(y + 1))
        squared = y - self.location
        squared /= self.scale
        squared *= squared
        if self.df is None:
            squared += np.log(2 * np.pi)
            squared /= 2
            return np.asarray(np.add(squared, np.log(self.scale), out=squared))
        constant = special.betaln(0.5, self.df / 2) + np.log(self.scale * np.sqrt(self.df))
        return np.asarray(constant + (self.df + 1) / 2 * np.log1p(squared / self.df))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        from scipy import special

        assert self.scale is not None
        upper = (1 + level) / 2
        half = self.scale * (
            special.ndtri(upper) if self.df is None else special.stdtrit(self.df, upper)
        )
        return self.location - half, self.location + half


def inverse_link(family: Family, linear: Floats) -> Floats:
    if family is Family.GAUSSIAN:
        return linear
    from scipy import special

    with np.errstate(over="ignore"):
        return np.asarray(special.expit(linear) if family is Family.BINOMIAL else np.exp(linear))
