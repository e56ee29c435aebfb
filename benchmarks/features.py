"""What each modelling feature costs, beside the plain run of the same size.

Usage: python benchmarks/features.py [WORD ...] runs the features that have such a word.
"""

import sys
import tempfile

from timing import cvboot, data_file, print_header, print_row, side_by_side

X = "x1 + x2 + x3"
CV, LOGISTIC = f'cv DATA "sales ~ {X}"', f'cv DATA "y ~ {X}" --family binomial'
FACTOR, POISSON = f'cv DATA "sales ~ {X} + region"', f'cv DATA "visits ~ {X}" --family poisson'
LFO, BOOTSTRAP = 'lfo DATA "sales ~ 1" --time time', f'bootstrap DATA "sales ~ {X}" -B 1000'
# A name, the command, the plain one, and the largest number of rows.
FEATURES = [
    ("`--weights`", f"{CV} --weights size", CV, 10**6),
    ("`--where`", f'{CV} --where "x4 > -2"', CV, 10**6),
    ("`offset()`", POISSON.replace(X, f"{X} + offset(log(size))"), POISSON, 10**6),
    ("`cbind()`", LOGISTIC.replace("y ~", "cbind(y, size) ~"), LOGISTIC, 10**6),
    ("`--metric auc`", f"{LOGISTIC} --metric auc", LOGISTIC, 10**6),
    ("GLM ridge (refits)", f"{LOGISTIC} --penalty ridge --alpha 0.01", LOGISTIC, 10**6),
    (
        "`y` beside `log(y)`",
        f'cv DATA "size ~ x1" "log(size) ~ {X}"',
        f'cv DATA "size ~ x1" "size ~ {X}"',
        10**6,
    ),
    ("`relevel()`", FACTOR.replace("region", "relevel(region, 'West')"), FACTOR, 10**6),
    ("`cut()`", FACTOR.replace("region", "cut(x4, c(-Inf, -1:2, Inf))"), FACTOR, 10**6),
    ("fixed effects", FACTOR.replace("+ region", "| region"), FACTOR, 10**6),
    ("`impute()` (refits)", CV.replace("x3", "impute(gappy)"), CV, 10**6),
    ("`lump()` (refits)", FACTOR.replace("region", "lump(region, 5)"), FACTOR, 10**6),
    ("`weekday()`", FACTOR.replace("region", "weekday(time)"), FACTOR, 10**6),
    ("new rows", f"{CV} --test NEW --predictions OUT", f"{CV} --predictions OUT", 10**6),
    ("`diff()`", LFO.replace("sales", "diff(sales)"), LFO, 10**6),
    (
        "`season()`",
        LFO.replace("~ 1", "~ season(5)"),
        LFO.replace("~ 1", "~ region"),
        10**5,
    ),
    ("`lfo --weights`", f"{LFO} --weights size", LFO, 10**6),
    ("`bootstrap --weights`", f"{BOOTSTRAP} --weights size", BOOTSTRAP, 10**5),
]


def main(words):
    print_header("Feature", "Rows", "s", "Ratio at 1/100", "at 1/10", "at full size")
    for name, *commands, most in FEATURES:
        if words and not any(word in name for word in words):
            continue
        ratios = []
        for rows in (most // 100, most // 10, most):
            with tempfile.TemporaryDirectory() as folder:
                new = data_file(f"unlabelled-{rows // 10}.csv")
                texts = [
                    c.replace("OUT", f"{folder}/out.csv").replace("NEW", str(new)) for c in commands
                ]
                path = data_file(f"export-{rows}.csv")
                own, plain = side_by_side(
                    [cvboot(text, path) for text in texts], runs=3, budget=2.5
                )
            ratios.append(f"{own.seconds / plain.seconds:.2f}x")
        print_row(name, f"{most:,}", f"{own.seconds:.2f}", *ratios)


if __name__ == "__main__":
    main(sys.argv[1:])
