"""The R factor of a design's [X y], built a block of rows at a time."""

from dataclasses import dataclass

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints, Rows
from cvboot.errors import NotEstimable
from cvboot.formula.basis import Basis, pieces
from cvboot.models import linalg, tolerances
from cvboot.models.linalg import Rank

# Cholesky on the Gram matrix is several times faster than QR, which matters past so many products.
_WORTH_CHOLESKY = 10**7


@dataclass(frozen=True)
class RFactor:
    """Upper triangular `r` with rᵀr = [X y]ᵀ[X y]: all that least squares needs from the rows."""

    basis: Basis
    rows: Rows
    n: int
    # (at most width + 1, width + 1)
    r: Floats

    def is_exact(self, rss: Floats | float) -> Bools:
        """Whether a fit with this residual sum of squares leaves only rounding."""
        length = np.linalg.norm(self.r[:, -1:], axis=0)
        if self.basis.design.absorbed:
            levels = self.basis.levels
            length = np.sqrt(length**2 + np.nansum(levels.sums[-1] * levels.means[-1]))
        size = linalg.response_size(length, self.n, self.basis.centre)
        return linalg.is_exact(rss, self.n, size[0])

    def rank(self, columns: Ints) -> Rank:
        """The rank of some columns, by their positions in the design."""
        if not np.isfinite(self.r).all():
            raise NotEstimable("its terms are too large to compute with")
        rank = linalg.rank_of(self.r[:, columns], self.n)
        null = np.zeros((self.basis.design.width, len(rank.dropped)))
        null[columns] = rank.null
        return Rank(columns[rank.kept], columns[rank.dropped], null)

    def inverse(self, columns: Ints) -> Floats:
        """R⁻¹ for some columns of full rank, so that R⁻¹R⁻ᵀ = (XᵀX)⁻¹."""
        return np.asarray(np.linalg.inv(linalg.qr_r(self.r[:, columns])))


def factorise(basis: Basis, rows: Rows) -> RFactor:
    n, width = sum(map(_count, pieces(rows, basis))), basis.design.width
    if n > width and n * width**2 > _WORTH_CHOLESKY:
        products = gram(basis, rows)
        if not linalg.is_near_singular(linalg.unit_diagonal(products), tolerances.CHOLESKY):
            return RFactor(basis, rows, n, np.linalg.cholesky(products).T)

    def of_piece(piece: Rows) -> Floats:
        return linalg.qr_r(basis.fit_block(piece).T)

    factors = list(parallel.in_threads(of_piece, pieces(rows, basis)))
    return RFactor(
        basis, rows, n, factors[0] if len(factors) == 1 else linalg.qr_r(np.vstack(factors))
    )


def _count(piece: Rows) -> int:
    return int(piece.stop - piece.start) if isinstance(piece, slice) else len(piece)


def gram(basis: Basis, rows: Rows) -> Floats:
    """[X y]ᵀ[X y], (width + 1, width + 1)."""

    def of_piece(piece: Rows) -> Floats:
        block = basis.fit_block(piece)
        return np.asarray(np.dot(block, block.T))

    return np.asarray(sum(parallel.in_threads(of_piece, pieces(rows, basis))))
