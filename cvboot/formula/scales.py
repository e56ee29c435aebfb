"""Transforms of a response, and how a normal on their scale looks on the response's own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats
from cvboot.errors import UsageError
from cvboot.formula.syntax import Node


class Transform(ABC):
    """A rising function z = g(y). `mu` and `variance` are those of a normal z."""

    @abstractmethod
    def forward(self, y: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, z: Floats) -> Floats: ...

    @abstractmethod
    def log_slope(self, y: Floats) -> Floats:
        """log g'(y), which turns a log density of z into one of y."""

    @abstractmethod
    def mean(self, mu: Floats, variance: Floats) -> Floats: ...

    @abstractmethod
    def sd(self, mu: Floats, variance: Floats) -> Floats: ...


@dataclass(frozen=True)
class Log(Transform):
    """z = log(y + shift) / unit, where `unit` is the natural logarithm of the base."""

    unit: float = 1.0
    shift: float = 0.0

    def forward(self, y: Floats) -> Floats:
        return np.asarray(np.log(y + self.shift) / self.unit)

    def inverse(self, z: Floats) -> Floats:
        return np.asarray(np.exp(z * self.unit) - self.shift)

    def log_slope(self, y: Floats) -> Floats:
        return np.asarray(-np.log((y + self.shift) * self.unit))

    def mean(self, mu: Floats, variance: Floats) -> Floats:
        return self.inverse(mu + variance * self.unit / 2)

    def sd(self, mu: Floats, variance: Floats) -> Floats:
        return np.asarray(
            (self.mean(mu, variance) + self.shift) * np.sqrt(np.expm1(variance * self.unit**2))
        )


@dataclass(frozen=True)
class SquareRoot(Transform):
    def forward(self, y: Floats) -> Floats:
        return np.sqrt(y)

    def inverse(self, z: Floats) -> Floats:
        return np.square(np.maximum(z, 0))

    def log_slope(self, y: Floats) -> Floats:
        # The density has no limit at 0, which must not count as a perfect prediction.
        return np.asarray(-np.log(2 * np.sqrt(np.where(y > 0, y, np.nan))))

    def mean(self, mu: Floats, variance: Floats) -> Floats:
        return mu * mu + variance

    def sd(self, mu: Floats, variance: Floats) -> Floats:
        return np.sqrt(2 * variance * (2 * mu * mu + variance))


_TRANSFORMS: dict[str, Transform] = {
    "log": Log(),
    "log2": Log(math.log(2)),
    "log10": Log(math.log(10)),
    "log1p": Log(shift=1),
    "sqrt": SquareRoot(),
}


def untransformed(node: Node) -> tuple[Node, Transform | None]:
    """The argument of a transform, with that transform; any other node, with None."""
    if not node.is_call(*_TRANSFORMS) or len(node.args) != 1:
        return node, None
    (inner,) = node.args
    if node.head == "log" and inner.is_operator("+") and len(inner.args) == 2:
        variable, shift = sorted(inner.args, key=lambda part: part.kind == "number")
        if shift.kind == "number":
            return variable, Log(shift=shift.number)
    return inner, _TRANSFORMS[node.head]


def common_scale(responses: Sequence[Node]) -> Node:
    """The node that each of the responses is, or is a transform of."""
    first = responses[0]
    for scale in (first, untransformed(first)[0]):
        if all(scale in (each, untransformed(each)[0]) for each in responses):
            return scale
    other = next(each for each in responses if untransformed(each)[0] != untransformed(first)[0])
    message = (
        f"The responses {first.text} and {other.text} differ, so their scores would be on "
        "different scales."
    )
    hint = "compare models of one response, or of y beside log(y) or sqrt(y)."
    raise UsageError("different_responses", message, hint)
