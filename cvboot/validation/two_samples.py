"""Whether two files' errors have one distribution. The rows of DATA come first in every array."""

import math
from collections.abc import Sequence

import numpy as np

from cvboot.arrays import Floats, Ints

# Enough for 6 digits of the tail, from the least statistic up to where a float underflows.
_NODES, _TERMS, _LEAST_STATISTIC = 128, 20, 0.1


def anderson_darling(values: Floats, n: int) -> float:
    """The statistic for the first `n` of N values against the other m. There must be no ties.

    With Mⱼ of the j smallest among the first n, A² = Σⱼ (N Mⱼ - j n)² / (j (N - j) n m).
    """
    total = len(values)
    j = np.arange(1.0, total)
    gaps = total * np.cumsum(np.argsort(values)[:-1] < n) - j * n
    return float(np.sum(gaps * gaps / (j * (total - j))) / (n * (total - n)))


def anderson_darling_tail(statistic: float) -> float:
    """P(A² > x) in the limit, where A² is Σⱼ χ²₁/γⱼ with γⱼ = j(j + 1).

    That is Σₖ (-1)ᵏ⁺¹/π ∫ exp(-xu/2) / (u √-D(u)) du, each from γ₂ₖ₋₁ to γ₂ₖ, where
    D(u) = Πⱼ (1 - u/γⱼ) = -cos(π√(1 + 4u)/2) / (πu). Chebyshev's nodes absorb the ends' poles.
    """
    if statistic < _LEAST_STATISTIC:
        return 1.0
    odd = np.arange(1, 2 * _TERMS, 2)[:, None]
    low, half = odd * (odd + 1), odd + 1
    angles = np.pi * (np.arange(_NODES) + 0.5) / _NODES
    u = low + half * (1 - np.cos(angles))
    minus_d = np.cos(np.pi * np.sqrt(1 + 4 * u) / 2) / (np.pi * u)
    heights = np.exp(-statistic * u / 2) / (u * np.sqrt(minus_d)) * half * np.sin(angles)
    return min(1.0, float(heights.mean(axis=1) @ (-1.0) ** np.arange(_TERMS)))


def p_of_distributions(values: Floats, n: int, groups: Ints | None) -> float:
    """Anderson and Darling's test, which needs independent rows.

    For groups, its two leading parts stand in: the mean rank, and its distance from the middle.
    """
    if groups is None:
        return anderson_darling_tail(anderson_darling(values, n))
    ranks = np.empty(len(values))
    ranks[np.argsort(values)] = np.linspace(-1, 1, len(values))
    return least_of([p_of_means(ranks, n, groups), p_of_means(np.abs(ranks), n, groups)])


def least_of(p_values: list[float]) -> float:
    """Bonferroni's bound for those that exist."""
    known = [p for p in p_values if not math.isnan(p)]
    return min(1.0, len(known) * min(known)) if known else math.nan


def p_of_means(values: Floats, n: int, groups: Ints | None) -> float:
    """Student's test. The `groups` may be those of the first `n` rows alone.

    A mean of N rows in groups of sizes nᵍ has variance τ² Σ nᵍ²/N² + σ²/N. Rows without groups are
    taken to come in groups as large as the others'.
    """
    from scipy.special import stdtr

    sides = np.split(values, [n])
    if groups is None:
        df = len(values) - 2.0
        variance = sum(side.var() * len(side) for side in sides) / df * (1 / n + 1 / len(sides[1]))
    else:
        labels = [np.unique(own, return_inverse=True)[1] for own in np.split(groups, [n])]
        labels = [own for own in labels if len(own)]
        between, within, df = _variance_components(sides[: len(labels)], labels)
        sizes = [float(np.bincount(own)[own].mean()) for own in labels]
        variance = sum(
            (between * min(size, len(side)) + within) / len(side)
            for size, side in zip((sizes[0], sizes[-1]), sides, strict=True)
        )
    gap = abs(sides[1].mean() - sides[0].mean())
    if df < 1:
        return math.nan
    return float(2 * stdtr(df, -gap / math.sqrt(variance))) if variance else float(gap == 0)


def _variance_components(sides: list[Floats], labels: Sequence[Ints]) -> tuple[float, float, float]:
    """τ² between groups and σ² within them, about each side's own mean; and the df of τ².

    For G groups, Σ nᵍ(ȳᵍ - ȳ)² has the mean (G - 1)σ² + (N - Σ nᵍ²/N)τ². The df are as for
    N²/Σ nᵍ² equal groups, since a few large ones decide that sum.
    """
    between = within = count = spare = scale = df = 0.0
    for values, codes in zip(sides, labels, strict=True):
        sizes = np.bincount(codes)
        means = np.bincount(codes, values) / sizes
        between += float(sizes @ np.square(means - values.mean()))
        within += float(np.square(values - means[codes]).sum())
        count, spare = count + len(sizes) - 1, spare + len(values) - len(sizes)
        typical_size = float(sizes @ sizes) / len(values)
        scale, df = scale + len(values) - typical_size, df + len(values) / typical_size - 1
    within /= max(spare, 1)
    if not count:
        return 0.0, within, 0.0
    return max(0.0, (between - count * within) / scale), within, max(df, 1.0)
