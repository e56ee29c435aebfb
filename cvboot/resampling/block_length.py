"""How long a block the dependence in a series calls for."""

import math

import numpy as np

from cvboot.arrays import Floats
from cvboot.models.long_run import long_run_se


def block_length(series: Floats, is_stationary: bool) -> float:
    """Politis and White's (2004) rule, as corrected by Patton, Politis and White (2009)."""
    n, centred = len(series), series - series[0]
    centred = centred - centred.mean()
    if not centred.any():
        return 1.0
    quiet = max(5, int(math.log10(n)))
    most = math.ceil(math.sqrt(n)) + quiet
    spectrum = np.abs(np.fft.rfft(centred, 1 << (n + most).bit_length())) ** 2
    covariances = np.fft.irfft(spectrum)[: most + 1] / n
    is_small = np.abs(covariances / covariances[0]) < 2 * math.sqrt(math.log10(n) / n)
    # The window reaches twice as far as the lag at which several small correlations begin.
    runs = np.flatnonzero(np.convolve(is_small[:most], np.ones(quiet), "valid") == quiet)
    reach = min(2 * max(int(runs[0]), 1), most) if len(runs) else most
    lags = np.arange(1, reach + 1)
    weighted = np.minimum(1, 2 * (1 - lags / reach)) * covariances[lags]
    slope, long_run = 2 * lags @ weighted, covariances[0] + 2 * weighted.sum()
    with np.errstate(all="ignore"):
        best = (2 * (slope / long_run) ** 2 / (2 if is_stationary else 4 / 3) * n) ** (1 / 3)
    return float(np.fmin(best, math.ceil(min(3 * math.sqrt(n), n / 3))))


def shortfall(series: Floats, length: int) -> float:
    """The long-run SE of the series' mean over the SE that blocks give it, and at least 1.

    Blocks lose the dependence across their ends, so their replicates vary too little.
    """
    n, length = len(series), min(length, len(series) // 2)
    if n < 3 or not np.ptp(series):
        return 1.0
    running = np.cumsum(np.resize(series - series.mean(), n + length))
    of_blocks = math.sqrt(np.square(running[length:] - running[:n]).mean() / (length * n))
    return max(1.0, float(long_run_se(series)) / of_blocks) if of_blocks else 1.0
