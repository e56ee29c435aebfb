"""Linear algebra on plain arrays: R factors, rank, and batches of Gram matrices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models import tolerances

_CACHED_VALUES = 2**15


def qr_r(matrix: Floats) -> Floats:
    """The R of a QR decomposition of (..., rows, columns), without its Q.

    QR is much faster on blocks that fit the cache, and stacked R factors have the same R as the
    rows that they came from.
    """
    *samples, count, width = matrix.shape
    size = max(_CACHED_VALUES // max(width, 1), 8 * width)
    if count > 2 * size:
        whole = count // size * size
        stacked = qr_r(matrix[..., :whole, :].reshape(*samples, -1, size, width))
        rest = matrix[..., whole:, :]
        return qr_r(np.concatenate([stacked.reshape(*samples, -1, width), rest], axis=-2))
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def ols(x: Floats, y: Floats) -> tuple[Floats, float]:
    """The coefficients and the residual sum of squares, for `x` (rows, columns) of full rank."""
    r, width = qr_r(np.column_stack([x, y])), x.shape[1]
    left = r[width:, -1]
    return np.linalg.solve(r[:width, :width], r[:width, -1]), float(left @ left)


@dataclass(frozen=True)
class Rank:
    """Which columns are kept, and which are combinations of earlier ones."""

    kept: Ints
    dropped: Ints
    # (columns, dropped): combinations of columns that are zero on every row.
    null: Floats


def rank_of(r: Floats, n: int) -> Rank:
    """Keep each column of `r` unless the earlier ones span it, as R's lm() does.

    `r` is (any, columns) with the Gram matrix of `n` rows whose values are about 1 in size.
    """
    width = r.shape[1]
    least = tolerances.ALIASED * np.maximum(np.linalg.norm(r, axis=0), np.sqrt(n))
    if len(r) >= width and not np.tril(r, -1).any() and (np.abs(np.diag(r)) > least).all():
        return Rank(np.arange(width), np.arange(0), np.zeros((width, 0)))
    q = np.empty((min(r.shape), len(r)))
    kept: list[int] = []
    for at, column in enumerate(r.T):
        # Gram and Schmidt's method is accurate if it is done twice.
        span = q[: len(kept)]
        new = column - (span @ column) @ span
        new -= (span @ new) @ span
        length = np.linalg.norm(new)
        if length > least[at] and len(kept) < len(q):
            q[len(kept)] = new / length
            kept.append(at)
    dropped = np.setdiff1d(np.arange(width), kept)
    projected = q[: len(kept)] @ r
    null = np.zeros((width, len(dropped)))
    null[dropped, np.arange(len(dropped))] = 1
    null[kept] = -np.linalg.solve(projected[:, kept], projected[:, dropped])
    return Rank(np.array(kept, np.intp), dropped, null)


def is_estimable(points: Floats, null: Floats, absorbed: Floats | float = 0.0) -> Bools:
    """Whether x·β is determined, for x in (..., points, columns) and `null` (..., columns, any).

    `absorbed` is the size of each point's part in absorbed levels, beside which x may be rounding.
    """
    if not null.shape[-1]:
        return np.ones((points @ null).shape[:-1], bool)
    size = np.maximum(np.abs(points).max(axis=-1, initial=0), absorbed)[..., None]
    size *= np.abs(null).max(initial=0)
    return np.asarray((np.abs(points @ null) <= tolerances.ESTIMABLE * size).all(axis=-1))


def is_exact(rss: Floats | float, n: Ints | int, size: Floats | float) -> Bools:
    """Whether residuals are only rounding, for responses of this `response_size`."""
    return np.asarray(np.sqrt(np.maximum(rss, 0) / n) <= tolerances.ROUNDING * size)


def response_size(length: Floats, n: int, centre: Floats) -> Floats:
    """Solving loses digits of the spread; the centre brings only the rounding of the data."""
    return np.asarray(1000 * length / np.sqrt(n) + np.abs(centre))


@dataclass(frozen=True)
class GramSolution:
    """The solutions of G β = m for a batch of Gram matrices. Those not `ok` mean nothing."""

    # (..., p, p), with the identity in place of any that is not ok, so that none can raise.
    grams: Floats
    # (..., p)
    moments: Floats
    ok: Bools
    # (..., p, p): orthonormal or zero columns that span the directions left free; None if none.
    null: Floats | None = None

    @cached_property
    def coefficients(self) -> Floats:
        """(..., p), with nothing along the free directions."""
        if self.grams.shape[-1] == 1:
            return self.moments / self.grams[..., 0]
        return np.asarray(np.linalg.solve(self.grams, self.moments[..., None])[..., 0])

    @cached_property
    def inverse(self) -> Floats:
        """(..., p, p): G⁻¹, or where directions are free the pseudo-inverse."""
        inverse = 1 / self.grams if self.grams.shape[-1] == 1 else np.linalg.inv(self.grams)
        return np.asarray(inverse if self.null is None else inverse - self.null @ self.null.mT)

    def rss(self, squares: Floats) -> Floats:
        """yᵀy - mᵀβ, given yᵀy as `squares`."""
        return np.asarray(squares - np.einsum("...i,...i->...", self.coefficients, self.moments))

    def determines(self, targets: Floats) -> Bools:
        """(..., targets): whether each solution determines c·β, for c in (targets, p)."""
        if self.null is None:
            return np.repeat(self.ok[..., None], len(targets), axis=-1)
        return is_estimable(targets, self.null) & self.ok[..., None]


def solve_grams(
    grams: Floats,
    moments: Floats,
    least: float,
    *,
    rescale: bool = False,
    nullity: Ints | None = None,
) -> GramSolution:
    """Solve the normal equations XᵀX β = Xᵀy, given as (..., p, p) `grams` and (..., p) `moments`.

    A matrix with an eigenvalue under `least`, one of `tolerances`, is not ok. With `rescale` that
    is judged at a unit diagonal; without, the matrices should be near the identity. `nullity` says
    how many directions each is known to lack, as lost categories; one that lacks just so many is
    ok.
    """
    identity = np.eye(grams.shape[-1])
    ok = ~is_near_singular(unit_diagonal(grams) if rescale else grams, least)
    null = None
    if nullity is not None and (explained := ~ok & (nullity > 0)).any():
        values, vectors = np.linalg.eigh(np.nan_to_num(grams[explained]))
        is_null = values < least
        is_clear = np.abs(values * is_null).max(axis=-1) < tolerances.NULL
        ok[explained] = is_clear & (is_null.sum(axis=-1) == nullity[explained])
        null = np.zeros_like(grams)
        null[explained] = vectors * is_null[:, None]
        grams = grams + null @ null.mT
    if not ok.all():
        grams = np.where(ok[..., None, None], grams, identity)
    return GramSolution(grams, moments, ok, null)


def unit_diagonal(grams: Floats) -> Floats:
    with np.errstate(all="ignore"):
        scale = 1 / np.sqrt(np.einsum("...ii->...i", grams))
        return np.asarray(grams * scale[..., None] * scale[..., None, :])


def is_near_singular(matrices: Floats, least: float) -> Bools:
    """Whether each symmetric (..., p, p) matrix has an eigenvalue under `least`, or a NaN."""
    width = matrices.shape[-1]
    if width == 1:
        return np.asarray(~(np.isfinite(matrices[..., 0, 0]) & (matrices[..., 0, 0] >= least)))
    flat = matrices.reshape(np.prod(matrices.shape[:-2], dtype=int), width, width)
    is_singular = np.asarray(~np.isfinite(flat).all(axis=(1, 2)))
    # Gershgorin's bound settles most matrices at a fraction of the cost of their eigenvalues.
    bound = 2 * np.einsum("nii->ni", flat) - np.einsum("nij->ni", np.abs(flat))
    unsettled = np.flatnonzero(~is_singular & (bound < least).any(axis=1))
    try:
        # So does Cholesky's method, if it succeeds on them all.
        np.linalg.cholesky(flat[unsettled] - least * np.eye(width))
    except np.linalg.LinAlgError:
        is_singular[unsettled] = np.linalg.eigvalsh(flat[unsettled])[:, 0] < least
    return is_singular.reshape(matrices.shape[:-2])


def quadratic_form(matrices: Floats, vectors: Floats) -> Floats:
    """vᵀ M v, for (..., p, p) and (..., p)."""
    return np.asarray(np.einsum("...i,...ij,...j->...", vectors, matrices, vectors))
