"""Instants in time, and the numbers that stand for them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Instants = NDArray[Any]


def as_days(instants: Instants) -> NDArray[Any]:
    """Since 1970, as R counts them."""
    return np.asarray((instants - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def compact_dates(numbers: NDArray[Any]) -> Instants | None:
    """Numbers such as 20240131 or 202401 as dates, if all of them are."""
    known = numbers[~np.isnan(numbers)]
    for digits, days in ((100, True), (1, False)):
        if len(known) and known.min() >= 1800_01 * digits and known.max() < 2200_00 * digits:
            whole = np.nan_to_num(numbers, nan=known[0]).astype(np.int64)
            year, month = np.divmod(whole // digits, 100)
            months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
            dates = months.astype("datetime64[D]") + (whole % 100 - 1 if days else 0)
            real = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
            if real.all() and (known % 1 == 0).all():
                return np.where(np.isnan(numbers), np.datetime64("NaT", "us"), dates)
    return None
