"""Wilson's interval for a share, which cross-validation and the bootstrap both use."""

import math


def wilson_ends(share: float, count: float, quantile: float) -> tuple[float, float]:
    """The proportions π for which (share - π)² is at most quantile² π(1 - π)/count."""
    k = quantile**2 / count

    def lower(p: float) -> float:
        # The product of the roots gives the smaller one without cancellation.
        return p and p * p / (p + k / 2 + math.sqrt(k) * math.sqrt(p * (1 - p) + k / 4))

    return lower(share), 1 - lower(1 - share)
