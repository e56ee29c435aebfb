"""What a fitted model says about rows: a distribution for each.

SciPy is imported late: every report names this module, and some runs need no model.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np

from cvboot.arrays import Floats, Index, Ints
from cvboot.formula.response import Response
from cvboot.formula.scales import Transform
from cvboot.models.families import GAUSSIAN, Family, GlmFamily

_EXACT_DF = np.r_[np.geomspace(1e9, 1001, 200), 1000:0:-1]


class PredictiveKind(StrEnum):
    """Of least squares: a normal with the fit's variance, or the exact Student's t."""

    NORMAL = "normal"
    T = "t"


@dataclass(frozen=True)
class Predictive:
    """`location` is the linear predictor, and NaN where there is no prediction.

    A gaussian model is Student's t with `df`, and normal without. Its `scale` is NaN where the
    training rows were fitted exactly. All arrays have one shape.
    """

    family: Family
    location: Floats
    scale: Floats | None = None
    df: Floats | None = None
    # Set where the model is of a transformed response, and predicts the response itself.
    transform: Transform | None = None
    # Of a t that allows for the error in the fit, where that gives the intervals of a normal.
    interval_scale: Floats | None = None
    interval_df: Floats | None = None

    @classmethod
    def normal(cls, mean: Floats, sd: Floats | float) -> "Predictive":
        return cls(GAUSSIAN, mean, np.broadcast_to(sd, mean.shape))

    @classmethod
    def student(
        cls, mean: Floats, rss: Floats | float, df: Ints | int, inflation: Floats
    ) -> "Predictive":
        """Least squares' exact predictive, whose squared scale is RSS/df times the `inflation`.

        That is 1/w + x(XᵀWX)⁻¹xᵀ for a row x of weight w.
        """
        freedom = np.broadcast_to(np.where(df > 0, df, np.nan), mean.shape)
        return cls(GAUSSIAN, mean, np.sqrt(rss / freedom * inflation), freedom)

    @classmethod
    def blank(cls, family: Family, shape: tuple[int, ...], is_student: bool) -> "Predictive":
        """With no prediction yet. Columns are contiguous, as each horizon is scored apart."""

        def nothing() -> Floats:
            return np.full(shape, np.nan, order="F")

        scale = nothing() if family.is_least_squares else None
        return cls(family, nothing(), scale, nothing() if is_student else None)

    def __getitem__(self, index: Index) -> "Predictive":
        arrays = {name: array[index] for name, array in self._arrays().items()}
        return Predictive(self.family, transform=self.transform, **arrays)

    def __setitem__(self, index: Index, other: "Predictive") -> None:
        for name, array in self._arrays().items():
            array[index] = getattr(other, name)

    def writable(self) -> "Predictive":
        """One that can be assigned to, as a scale may be one number viewed many times."""
        arrays = {
            name: np.require(array, requirements="W") for name, array in self._arrays().items()
        }
        return replace(self, **arrays)

    def _arrays(self) -> dict[str, Any]:
        names = ("location", "scale", "df", "interval_scale", "interval_df")
        arrays = {name: getattr(self, name) for name in names}
        return {name: array for name, array in arrays.items() if array is not None}

    def with_intervals_of(self, student: "Predictive") -> "Predictive":
        return replace(self, interval_scale=student.scale, interval_df=student.df)

    def carried_back(self, transform: Transform | None) -> "Predictive":
        return replace(self, transform=transform) if transform else self

    @property
    def _squared_scale(self) -> Floats:
        """Stands in for the variance, as a carried-back t may have no mean. 0 for an exact fit."""
        assert self.scale is not None
        return np.nan_to_num(np.square(self.scale))

    @property
    def mean(self) -> Floats:
        if self.transform:
            return self.transform.mean(self.location, self._squared_scale)
        return self.family.mean(self.location)

    @property
    def median(self) -> Floats:
        """What absolute error judges. For a GLM that is the mean, as a count's median is coarse."""
        return self.transform.inverse(self.location) if self.transform else self.mean

    @property
    def sd(self) -> Floats:
        if self.scale is None:
            return np.sqrt(self.family.variance(self.mean))
        if self.transform:
            return self.transform.sd(self.location, np.square(self.scale))
        if self.df is None:
            return self.scale
        return self.scale * np.sqrt(self.df / np.where(self.df > 2, self.df - 2, np.nan))

    def log_score(self, observed: Response) -> Floats:
        """Minus the log density of each observed value."""
        if isinstance(self.family, GlmFamily):
            return -self.family.log_density(observed, self.location)
        if self.transform:
            transformed = replace(observed, values=self.transform.forward(observed.values))
            own = replace(self, transform=None).log_score(transformed)
            return own - self.transform.log_slope(observed.values)
        assert self.scale is not None
        squared = observed.values - self.location
        squared /= self.scale
        squared *= squared
        if self.df is None:
            squared += np.log(2 * np.pi)
            squared /= 2
            squared += np.log(self.scale)
            return squared
        from scipy.special import betaln

        constant = betaln(0.5, self.df / 2) + np.log(self.scale * np.sqrt(self.df))
        return np.asarray(constant + (self.df + 1) / 2 * np.log1p(squared / self.df))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The ends of each central interval that holds this share of a gaussian predictive."""
        has_own = self.interval_scale is not None
        scale, df = (self.interval_scale, self.interval_df) if has_own else (self.scale, self.df)
        assert scale is not None
        half = scale * _t_quantile((1 + level) / 2, np.array(np.inf) if df is None else df)
        lower, upper = self.location - half, self.location + half
        if self.transform:
            return self.transform.inverse(lower), self.transform.inverse(upper)
        return lower, upper


def _t_quantile(share: float, df: Floats) -> Floats:
    """For whole df. A million exact ones take seconds, so those past 1,000 are interpolated."""
    from scipy.special import stdtrit

    if df.size <= len(_EXACT_DF):
        return np.asarray(stdtrit(df, share))
    return np.asarray(np.interp(1 / df, 1 / _EXACT_DF, stdtrit(_EXACT_DF, share)))
