"""The manual's nightly check: its false alarms on ordinary nights, and the breaks that it catches.

Usage: python benchmarks/nightly_check.py [ORDINARY NIGHTS FOR EACH SIZE]

Every night draws a new reference file too. It exits 1 if a target is missed.
"""

import sys

import numpy as np
import pandas as pd
from timing import print_header, print_row

import cvboot

FORMULA = "price ~ area + district"
CHECKS = [
    "drift_p > 0.001",
    "test.rows_used > 0.7 * rows_used & test.rows_used < 1.5 * rows_used",
]
DISTRICTS = np.array(["centre", "east", "north", "south", "west"], object)
SHARES, PREMIUMS = [0.3, 0.25, 0.2, 0.15, 0.1], np.array([60, 0, 25, -20, 10])
SQUARE_FEET = 10.764

SIZES, MOST_FALSE_ALARMS = (100, 500, 5000), 0.01
# A break counts as caught if the check fails on this share of its nights.
BREAK_ROWS, CAUGHT, LEAST_CAUGHT = 500, 0.95, 14


def sales(rng, n):
    """Prices in thousands, with skewed noise that grows with the price."""
    area, district = rng.lognormal(np.log(85), 0.35, n), rng.choice(len(SHARES), n, p=SHARES)
    price = (50 + 3 * area + PREMIUMS[district]) * rng.lognormal(0, 0.12, n)
    return pd.DataFrame(
        {"price": price.round(1), "area": area.round(), "district": DISTRICTS[district]}
    )


def some(rows, share, rng):
    return rng.random(len(rows)) < share


BREAKS = {
    "The price times 1,000": lambda t, rng: t.assign(price=t.price * 1000),
    "The price times 0.001": lambda t, rng: t.assign(price=t.price * 0.001),
    "The price times 0.85": lambda t, rng: t.assign(price=t.price * 0.85),
    "The price times 0": lambda t, rng: t.assign(price=0.0),
    "The price plus 100": lambda t, rng: t.assign(price=t.price + 100),
    "The area in square feet": lambda t, rng: t.assign(area=t.area * SQUARE_FEET),
    "The same, in a tenth of the rows": lambda t, rng: t.assign(
        area=t.area.mask(some(t, 0.1, rng), t.area * SQUARE_FEET)
    ),
    "The area shuffled": lambda t, rng: t.assign(area=rng.permutation(t.area)),
    "The district shuffled": lambda t, rng: t.assign(district=rng.permutation(t.district)),
    "A district renamed": lambda t, rng: t.replace({"district": {"north": "North End"}}),
    "Two districts swapped": lambda t, rng: t.replace(
        {"district": {"north": "south", "south": "north"}}
    ),
    "Half the districts `NULL`": lambda t, rng: t.assign(
        district=t.district.mask(some(t, 0.5, rng), "NULL")
    ),
    "Half the rows gone": lambda t, rng: t.head(len(t) // 2),
    "Half the areas empty": lambda t, rng: t.assign(area=t.area.mask(some(t, 0.5, rng))),
    "Every row twice": lambda t, rng: pd.concat([t, t], ignore_index=True),
}


def night(rng, n, damage=None):
    """Whether the job fails, and whether `drift_p` alone would. Row counts vary by a tenth."""
    reference, tonight = sales(rng, n), sales(rng, round(n * rng.uniform(0.9, 1.1)))
    tonight = damage(tonight, rng) if damage else tonight
    try:
        result = cvboot.cv(reference, FORMULA, test=tonight, check=CHECKS, jobs=1)
    except cvboot.CvbootError:
        return True, False
    return not result.passed, not result.to_dict()["checks"][0]["passed"]


def show(name, n, count, seed, damage=None):
    rng = np.random.default_rng(seed)
    shares = np.mean([night(rng, n, damage) for _ in range(count)], axis=0)
    print_row(name, f"{n:,}", f"{count:,}", *(f"{share:.1%}" for share in shares))
    return shares[0]


def main(count=1000):
    print_header("Tonight's file", "Rows", "Nights", "The job fails", "`drift_p` fails")
    false_alarms = max(show("Ordinary", n, count, [0, n]) for n in SIZES)
    caught = sum(
        show(name, BREAK_ROWS, max(1, count // 10), [1, at], damage) >= CAUGHT
        for at, (name, damage) in enumerate(BREAKS.items())
    )
    print(
        f"\nAt most {false_alarms:.1%} false alarms; {caught} of {len(BREAKS)} breaks caught on "
        f"at least {CAUGHT:.0%} of their nights."
    )
    return int(false_alarms > MOST_FALSE_ALARMS or caught < LEAST_CAUGHT)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
