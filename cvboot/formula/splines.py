"""The columns of R's bs() and ns(), for many sets of knots at once.

SciPy's `BSpline` takes one set, and holds the interpreter lock; lfo has a set for every origin.
"""

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats

# Points in a block: its temporaries then stay in cache.
_BLOCK_POINTS = 2**15


def spline_columns(x: Floats, knots: Floats, degree: int, is_natural: bool) -> Floats:
    """(sets, columns, points), for x of (sets, points) and rising `knots` of (sets, any).

    The first and last knots are the boundary. Beyond it a natural spline is straight, and on it
    has no curvature; any other goes on as its last polynomial.
    """
    if not is_natural:
        return _b_splines(x, knots, degree)
    ends = knots[:, [0, -1]]
    free = np.linalg.qr(_b_splines(ends, knots, degree, 2), mode="complete").Q[..., 2:]
    inside = np.clip(x, ends[:, :1], ends[:, 1:])
    values = free.mT @ _b_splines(inside, knots, degree)
    slopes = free.mT @ _b_splines(ends, knots, degree, 1)
    sets, points = np.nonzero(x != inside)
    beyond = x[sets, points] - inside[sets, points]
    values[sets, :, points] += slopes[sets, :, (beyond > 0) * 1] * beyond[:, None]
    return np.asarray(values)


def _b_splines(x: Floats, knots: Floats, degree: int, derivative: int = 0) -> Floats:
    """Shaped as `spline_columns`. The first is left out, as it goes with the intercept."""
    (count, length), width = x.shape, knots.shape[1] + degree - 1
    padded = knots.take(np.arange(-degree, width + 1), axis=1, mode="clip")
    values = np.zeros((count, width, length))
    for sets in parallel.spans(count, _BLOCK_POINTS // length):
        own = np.arange(sets.start, sets.stop)[:, None]
        for points in parallel.spans(length, _BLOCK_POINTS):
            block = x[sets, points]
            interval = (block[:, None] >= knots[sets, 1:-1, None]).sum(axis=1, dtype=np.int16)
            first = own * padded.shape[1] + interval
            around = [padded.ravel()[k:].take(first) for k in range(1, 2 * degree + 1)]
            places = (own * width + interval) * length + np.arange(points.start, points.stop)
            for k, each in enumerate(_de_boor(block, around, derivative)):
                values.ravel()[k * length :][places] = each
    return values[:, 1:]


def _de_boor(x: Floats, around: list[Floats], derivative: int) -> list[Floats]:
    """The B-splines that are not zero at x, given as many knots on each side as their degree.

    By de Boor's recurrence, each of one degree hands a share to two of the next.
    """
    degree = len(around) // 2
    splines: list[Floats] = [np.ones(1)]
    for order in range(1, degree + 1):
        raised: list[Floats] = [np.zeros(1)]
        for spline, low, high in zip(
            splines, around[degree - order :], around[degree:], strict=False
        ):
            scaled = spline / (high - low)
            falling, rising = (
                (-order, order) if order > degree - derivative else (high - x, x - low)
            )
            raised[-1:] = [raised[-1] + falling * scaled, rising * scaled]
        splines = raised
    return splines
