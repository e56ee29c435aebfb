"""The R factor of [X y], which holds all that least squares needs from the rows, and its rank."""

from dataclasses import dataclass

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.design import Basis, Design, Rows

# A column is aliased if less than this share of its length is new.
ALIASED = 1e-10
# Cholesky on the Gram matrix is several times faster than QR, and above this least eigenvalue
# loses at most four digits more.
_WELL_CONDITIONED = 1e-4
_WORTH_CHOLESKY = 10**7
_CACHED_VALUES = 2**15


@dataclass(frozen=True)
class Triangle:
    basis: Basis
    # (at most width + 1, width + 1)
    r: Floats
    n: int

    def is_exact(self, rss: Floats | float) -> Bools:
        size = response_size(np.linalg.norm(self.r[:, -1:], axis=0), self.n, self.basis.centre)
        return is_exact(rss, self.n, size[0])


@dataclass(frozen=True)
class Rank:
    kept: Ints
    dropped: Ints
    # (columns, dropped): combinations of columns that are zero on every training row.
    null: Floats


def block_rows(width: int) -> int:
    """Enough rows for NumPy's overhead not to count, and few enough to stay in cache."""
    return max(2**19 // (width + 8), 4 * width)


def pieces(rows: Rows, design: Design) -> list[Rows]:
    size = block_rows(design.width)
    if isinstance(rows, slice):
        start, stop, _ = rows.indices(len(design))
        return [slice(start + s.start, start + s.stop) for s in parallel.spans(stop - start, size)]
    return [rows[span] for span in parallel.spans(len(rows), size)]


def count_rows(rows: Rows, design: Design) -> int:
    return len(range(*rows.indices(len(design))) if isinstance(rows, slice) else rows)


def gram(basis: Basis, rows: Rows) -> Floats:
    """[X y]ᵀ [X y]."""

    def of_piece(piece: Rows) -> Floats:
        block = basis.block(piece)
        return np.asarray(np.dot(block, block.T))

    return np.asarray(sum(parallel.in_threads(of_piece, pieces(rows, basis.design))))


def factorise(design: Design, rows: Rows, learning_rows: Rows | None = None) -> Triangle:
    basis = design.learn(rows if learning_rows is None else learning_rows)
    n = count_rows(rows, design)
    if n > design.width and n * design.width**2 > _WORTH_CHOLESKY:
        products = gram(basis, rows)
        if not is_near_singular(unit_diagonal(products), _WELL_CONDITIONED):
            return Triangle(basis, np.linalg.cholesky(products).T, n)
    factors = list(parallel.in_threads(lambda p: r_factor(basis.block(p).T), pieces(rows, design)))
    return Triangle(basis, factors[0] if len(factors) == 1 else r_factor(np.vstack(factors)), n)


def r_factor(matrix: Floats) -> Floats:
    """QR is much faster on blocks that fit the cache, and stacked R factors have the same R."""
    *samples, count, width = matrix.shape
    size = max(_CACHED_VALUES // width, 8 * width)
    if count > 2 * size:
        whole = count // size * size
        stacked = r_factor(matrix[..., :whole, :].reshape(*samples, -1, size, width))
        rest = matrix[..., whole:, :]
        return r_factor(np.concatenate([stacked.reshape(*samples, -1, width), rest], axis=-2))
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def rank_of(r: Floats, n: int) -> Rank:
    """Keep each column of `r` unless the earlier ones span it, as R's lm() does."""
    width = r.shape[1]
    # Working columns are about 1 in size, so a far shorter one is rounding.
    least = ALIASED * np.maximum(np.linalg.norm(r, axis=0), np.sqrt(n))
    if len(r) >= width and not np.tril(r, -1).any() and (np.abs(np.diag(r)) > least).all():
        return Rank(np.arange(width), np.arange(0), np.zeros((width, 0)))
    q = np.empty((min(r.shape), len(r)))
    kept: list[int] = []
    for at, column in enumerate(r.T):
        span = q[: len(kept)]
        rest = column - (span @ column) @ span
        rest -= (span @ rest) @ span
        length = np.linalg.norm(rest)
        if length > least[at] and len(kept) < len(q):
            q[len(kept)] = rest / length
            kept.append(at)
    dropped = np.setdiff1d(np.arange(width), kept)
    projected = q[: len(kept)] @ r
    null = np.zeros((width, len(dropped)))
    null[dropped, np.arange(len(dropped))] = 1
    null[kept] = -np.linalg.solve(projected[:, kept], projected[:, dropped])
    return Rank(np.array(kept, np.intp), dropped, null)


def is_estimable(points: Floats, null: Floats) -> Bools:
    """Whether the training rows determine x·β for each x in the last axis of `points`."""
    size = np.abs(points).max(axis=-1, keepdims=True, initial=0) * np.abs(null).max(initial=0)
    return np.asarray((np.abs(points @ null) <= 1e-8 * size).all(axis=-1))


def unit_diagonal(grams: Floats) -> Floats:
    with np.errstate(all="ignore"):
        scale = 1 / np.sqrt(np.einsum("...ii->...i", grams))
        return np.asarray(grams * scale[..., None] * scale[..., None, :])


def is_near_singular(matrices: Floats, least: float) -> Bools:
    """Whether each symmetric matrix has an eigenvalue below `least`, or is not finite."""
    width = matrices.shape[-1]
    flat = matrices.reshape(np.prod(matrices.shape[:-2], dtype=int), width, width)
    doubtful = np.asarray(~np.isfinite(flat).all(axis=(1, 2)))
    # Gershgorin's bound settles most matrices at a fraction of the cost of their eigenvalues.
    bound = 2 * np.einsum("nii->ni", flat) - np.einsum("nij->ni", np.abs(flat))
    unsettled = np.flatnonzero(~doubtful & (bound < least).any(axis=1))
    if len(unsettled):
        doubtful[unsettled] = np.linalg.eigvalsh(flat[unsettled])[:, 0] < least
    return doubtful.reshape(matrices.shape[:-2])


def is_exact(rss: Floats | float, n: Ints | int, size: Floats | float) -> Bools:
    """Whether residuals are only rounding, for responses of this `response_size`."""
    return np.asarray(np.sqrt(np.maximum(rss, 0) / n) <= 1e-15 * size)


def response_size(length: Floats, n: int, centre: Floats) -> Floats:
    """Solving loses digits of the spread; the centre brings only the rounding of the data."""
    return np.asarray(1000 * length / np.sqrt(n) + np.abs(centre))
