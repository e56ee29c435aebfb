"""The exact likelihood of AR(P) errors, P > 1, where some steps have no row.

The holes are filled, and what fills them is then integrated out. With Q the precision matrix of
the filled rows z, and u = Qz at the holes m, the whitened Gram matrix is zᵀQz - uᵀQₘₘ⁻¹u and the
log determinant gains log det Qₘₘ. That is the Kalman filter's likelihood, but Q is banded, so it
needs no pass over the rows between the holes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models.ar import higher_order
from cvboot.models.ar.higher_order import HigherOrderSums
from cvboot.models.sparse_grams import Pattern, outer_products

# Gives [X y] at (..., samples, any) rows, shaped (columns, *rows.shape).
Reader = Callable[[Ints], Floats]

# Fewer steps than this cost less one by one than in a jump.
_SHORTEST_JUMP = 16


@dataclass(frozen=True)
class Holes:
    """The filled series, which has a slot for each row and for each step of a hole.

    Of a long hole only the first and last `order` steps have slots, and the rest are jumped over.
    """

    order: int
    # The slot of each row.
    slots: Ints
    # For each slot: the last row so far; and (2, slots), the weights of that row and the next.
    last_rows: Ints
    weights: Floats
    # The slots without a row: those with no other within `order` steps, and the rest.
    lone: Ints
    crowded: Ints
    # For each long hole, the place of its first slot in `crowded`, and the steps with no slot.
    jump_starts: Ints
    jump_lengths: Ints

    @classmethod
    def of(cls, steps: Ints, order: int) -> "Holes":
        lengths = np.append(np.diff(steps) - 1, 0)
        is_long = lengths >= 2 * order + _SHORTEST_JUMP
        sizes = 1 + np.where(is_long, 2 * order, lengths)
        slots, last_rows = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(steps)), sizes)
        # Any filling gives the same answer, but a straight line keeps most digits. A long hole
        # gets zeros, so that its jump changes neither zᵀQz nor u.
        along = (np.arange(len(last_rows)) - slots[last_rows]) / sizes[last_rows]
        weights = np.where(is_long[last_rows] & (along > 0), 0, [1 - along, along])
        empty = np.flatnonzero(along)
        is_apart = np.diff(empty, prepend=-np.inf, append=np.inf) > order
        is_lone = is_apart[:-1] & is_apart[1:]
        crowded = empty[~is_lone]
        jumps = np.searchsorted(crowded, slots[is_long]), lengths[is_long] - 2 * order
        return cls(order, slots, last_rows, weights, empty[is_lone], crowded, *jumps)

    def filled(self, read: Reader, slots: Ints) -> Floats:
        """[X y] at these slots, (columns, *slots.shape)."""
        rows = self.last_rows.take(slots, mode="clip")
        own, following = self.weights.take(slots, axis=1, mode="clip")
        return np.asarray(own * read(rows) + following * read(rows + (following > 0)))

    def values_per_window(self, low: Ints, high: Ints, columns: int) -> int:
        """About how many numbers `sums` holds for the largest of the windows of rows low:high."""
        ends = self.slots.take([low, high], mode="clip")
        lone, crowded = (np.diff(at.searchsorted(ends), axis=0) for at in (self.lone, self.crowded))
        return int((lone + (crowded + 2) * (2 * self.order + 1) * (columns + 2)).max())

    def sums(self, whole: HigherOrderSums, read: Reader, low: Ints, high: Ints) -> "HoleSums":
        """For the windows of rows low:high, (samples, windows), given the `whole` filled sums.

        A window must have at least 2 × `order` slots.
        """
        order, first, last = self.order, self.slots[low], self.slots[high - 1]
        # Lone holes away from a window's ends all have one row of Q, so their products are summed.
        inner = np.searchsorted(self.lone, [first + order, last - order + 1])
        # The others are listed one by one: the crowded, and at most one lone hole at each end.
        crowded = np.searchsorted(self.crowded, [first, last])
        places, is_crowded = _ranges(*crowded)
        at_ends = np.append(self.lone, -1)[np.array([inner[0] - 1, inner[1]])]
        listed = np.concatenate([self.crowded[places], at_ends])
        is_listed = np.concatenate([is_crowded, (at_ends > first) & (at_ends < last)])
        listed = np.where(is_listed, listed, -1)[is_listed.any(axis=(1, 2))]
        around = np.add.outer(np.arange(-order, order + 1), listed)
        jumps, is_jump = _ranges(*np.searchsorted(self.jump_starts, crowded))
        arrays = {
            "n": high - low,
            "lone_counts": inner[1] - inner[0],
            "lone_products": self._lone_products(read, inner, whole.pattern),
            "neighbours": self.filled(read, np.clip(around, first, last)),
            "neighbour_entries": _entries(order, listed, around, first, last),
            "band_entries": _entries(order, listed, self._following(listed), first, last),
            "jump_places": (self.jump_starts[jumps] - crowded[0]) * is_jump,
            "jump_lengths": self.jump_lengths[jumps] * is_jump,
        }
        by_series = {name: a.reshape(*a.shape[:-2], low.size) for name, a in arrays.items()}
        return HoleSums(
            first=whole.first, products=whole.products, pattern=whole.pattern, **by_series
        )

    def _lone_products(self, read: Reader, bounds: Ints, pattern: Pattern | None) -> Floats:
        """(products, samples, windows): summed over the lone holes within each window's `bounds`.

        The features of a hole are z, and z₋ₖ - 2z + zₖ for each lag k. Like differences, they keep
        their digits near a unit root.
        """
        places = _ranges(bounds[0].min(axis=1), bounds[1].max(axis=1))
        own, is_own = (each.T[..., None] for each in places)
        is_summed = is_own & (own >= bounds[0, :, None]) & (own < bounds[1, :, None])
        slots, lags = self.lone[own[..., 0]], np.arange(1, self.order + 1)[:, None, None]
        z, before, after = (self.filled(read, slots + k) for k in (0, -lags, lags))
        features = np.concatenate([z, *(before + after - 2 * z[:, None]).swapaxes(0, 1)])
        products = np.concatenate(outer_products(features, pattern))
        return np.ascontiguousarray((products.swapaxes(0, 1) @ is_summed).swapaxes(0, 1))

    def _following(self, slots: Ints) -> Ints:
        """(band, *slots.shape): each listed hole, and as many after it as Q can link it with."""
        width = 2 * self.order if len(self.jump_starts) else self.order + 1
        padded = np.concatenate([slots, np.full((width, *slots.shape[1:]), -1)])
        return np.array([padded[k : k + len(slots)] for k in range(width)])


def _ranges(start: Ints, stop: Ints) -> tuple[Ints, Bools]:
    """The ranges start:stop along a new first axis, padded; and which entries are not padding."""
    values = np.add.outer(np.arange((stop - start).max()), start)
    return np.where(values < stop, values, 0), values < stop


def _entries(order: int, i: Ints, j: Ints, first: Ints, last: Ints) -> Ints:
    """Where Qᵢⱼ is in `_precisions`, for a window from the slot `first` to the slot `last`."""
    lag, to_end = np.abs(i - j), np.minimum(np.minimum(i, j) - first, last - np.maximum(i, j))
    entries = 1 + lag * (order + 1) + np.minimum(to_end, order)
    return np.where((lag <= order) & (to_end >= 0), entries, 0)


def _precisions(ar: Floats) -> Floats:
    """Zero, then Qᵢⱼ for each lag and each distance from the nearer end, up to the order.

    With a = (1, -ρ₁, ...), that is Σ aₖaₖ₊ₗ over k up to the distance.
    """
    polynomial = np.vstack([np.ones(ar.shape[1]), -ar])
    size, count = polynomial.shape
    table = np.zeros((1 + size * size, count))
    by_lag = table[1:].reshape(size, size, count)
    for k in range(size):
        np.multiply(polynomial[k], polynomial[k:], out=by_lag[: size - k, k])
        by_lag[:, k] += by_lag[:, k - 1] if k else 0
    return table


@dataclass(frozen=True)
class HoleSums(HigherOrderSums):
    """The sums of the filled series, with what it takes to integrate the holes out."""

    # How many lone holes are summed, and their sums, laid out as `products` but flat.
    lone_counts: Ints
    lone_products: Floats
    # (columns, 2 × order + 1, listed holes, series): the rows around each; and without the first
    # axis, their `_entries`.
    neighbours: Floats
    neighbour_entries: Ints
    # (band, listed holes, series): the `_entries` of the diagonals of Qₘₘ.
    band_entries: Ints
    # (long holes, series): where each starts among the listed, and how many steps have no slot.
    jump_places: Ints
    jump_lengths: Ints

    @staticmethod
    def of_one(z: Floats, steps: Ints, order: int) -> "HoleSums":
        """For one series, (columns, rows)."""

        def read(rows: Ints) -> Floats:
            return z[:, rows]

        holes = Holes.of(steps, order)
        whole = HigherOrderSums.of(holes.filled(read, np.arange(len(holes.last_rows))), order)
        return holes.sums(whole, read, np.array([[0]]), np.array([[len(steps)]]))

    def whitened(self, theta: Floats) -> tuple[Floats, Floats]:
        gram, log_det = super().whitened(theta)
        ar = higher_order.coefficients(theta)
        table = _precisions(ar)
        # A row of Q away from the ends, which sums to (1 - Σρ)².
        row = table[1 + len(ar) :: 1 + len(ar)]
        weights = np.vstack([(1 - ar.sum(axis=0)) ** 2, row[1:]])
        products = self.lone_products.reshape(self.products.shape)
        gram -= higher_order.combined(products, weights) / row[0]
        log_det += self.lone_counts * np.log(row[0])
        if self.band_entries.size:
            u, listed_log_det = self._listed(ar, table)
            if self.pattern:
                gram[:, 0] -= np.einsum("ekn,ekn->en", u[self.pattern.left], u[self.pattern.right])
            else:
                gram -= np.einsum("akn,bkn->abn", u, u)
            log_det += listed_log_det
        return gram, log_det

    def _listed(self, ar: Floats, table: Floats) -> tuple[Floats, Floats]:
        """For the listed holes: u, whitened by Qₘₘ; and what they add to the log determinant."""
        (order, count), series = ar.shape, np.arange(ar.shape[1])
        band, rows = (
            table.take(entries * count + series)
            for entries in (self.band_entries, self.neighbour_entries)
        )
        # Padding has a pivot of 1, and so adds nothing.
        band[0] += self.band_entries[0] == 0
        log_det = np.zeros(count)
        for places, lengths in zip(self.jump_places, self.jump_lengths, strict=True):
            # The band holds a hole's last slots as if they came straight after its first.
            (jumped, added), (straight, _) = _jump(ar, order + lengths), _jump(ar, np.array(order))
            for row, change in enumerate(jumped - straight):
                band[: 2 * order - row, places + row, series] += change[row:]
            log_det += added
        u = np.einsum("ajkn,jkn->akn", self.neighbours, rows)
        return u, log_det + _whiten(band, u)


def _whiten(band: Floats, u: Floats) -> Floats:
    """Overwrite `u` with L⁻¹u, where LLᵀ has the diagonals `band`; and give the log det of LLᵀ.

    These are (diagonals, rows, series) and (columns, rows, series).
    """
    width, count = band.shape[:2]
    # The matrix falls into blocks that share no entry, and their nth rows are taken together.
    reach = (np.arange(width)[:, None] * band.any(axis=-1)).max(axis=0)
    is_last = np.maximum.accumulate(np.arange(count) + reach) <= np.arange(count)
    is_last[-1] = True
    rows = np.flatnonzero(np.roll(is_last, 1))
    while len(rows := rows[~is_last[rows]]):
        own, own_u = band[:, rows], u[:, rows]
        for k in range(1, min(width, count - rows[0])):
            kept = slice(np.searchsorted(rows, count - k))
            ratios = own[k, kept] / own[0, kept]
            u[:, rows[kept] + k] -= ratios * own_u[:, kept]
            band[: width - k, rows[kept] + k] -= ratios * own[k:, kept]
        rows = rows + 1
    u /= np.sqrt(band[0])
    return np.asarray(np.log(band[0]).sum(axis=0))


def _jump(ar: Floats, steps: Ints) -> tuple[Floats, Floats]:
    """What the law of P errors, given the P that end `steps` earlier, adds to Q and the log det.

    With that law N(Ts, Σ), these are [-T I]ᵀΣ⁻¹[-T I], (2P, 2P, series), and log det Σ. T and Σ
    come from those of one step by doubling.
    """
    order, count = ar.shape
    identity: Floats = np.repeat(np.eye(order)[..., None], count, axis=-1)
    one_step = np.concatenate([identity[1:], ar[None, ::-1]])
    shock = identity[-1] * identity[-1, :, None]
    carry, covariance = identity, np.zeros_like(identity)
    for bit in reversed(range(int(steps.max()).bit_length())):
        carry, covariance = _then(carry, covariance, carry, covariance)
        further = _then(carry, covariance, one_step, shock)
        carry, covariance = np.where(steps >> bit & 1, further, (carry, covariance))
    band = np.array([np.roll(covariance[k], -k, axis=0) for k in range(order)]).swapaxes(0, 1)
    errors = np.concatenate([-carry, identity], axis=1).swapaxes(0, 1)
    log_det = _whiten(band, errors)
    return np.einsum("akn,bkn->abn", errors, errors), log_det


def _then(carry: Floats, covariance: Floats, more: Floats, added: Floats) -> tuple[Floats, Floats]:
    """The T and Σ of one stretch of steps followed by another."""
    carried = np.einsum("ijn,jkn->ikn", more, covariance)
    return np.einsum("ijn,jkn->ikn", more, carry), np.einsum("ikn,jkn->ijn", carried, more) + added


def maximise(sums: HoleSums) -> tuple[Floats, Bools]:
    """As `higher_order.maximise`, from the peak of the filled series, which is cheaper to find."""
    start, _ = higher_order.maximise(
        HigherOrderSums(sums.n, sums.first, sums.products, pattern=sums.pattern)
    )
    return higher_order.climb(sums, start)
