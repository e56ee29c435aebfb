"""Every command and family of options at three sizes: as a table, as JSON, and in Python.

Usage: python benchmarks/wide.py [WORD ...] runs the commands that have such a word.
"""

import sys
import tempfile

from timing import cvboot, data_file, print_header, print_row, run_once

MODEL = '"sales ~ x1 + x2 + x3 + region"'
EXPORT, WIDE = "export-{}.csv", "linear-{}-200.csv"
# Gives the same options to the library's function, in a process that it does not own.
IN_PYTHON = """
import sys, typer, cvboot
from cvboot.cli.commands import app
from cvboot.cli.runner import given_keywords
name, *args = sys.argv[1:]
given = typer.main.get_command(app).commands[name].make_context(name, args).params
getattr(cvboot, name)(**given_keywords(given)).to_dict()
"""
# A file, a command, and the largest number of rows; the others are a tenth and a hundredth of it.
JOBS = [
    (EXPORT, f"cv DATA {MODEL}", 10**6),
    ("export-{}.ssv", f"cv DATA {MODEL}", 10**6),
    ("export-{}.csv.gz", f"cv DATA {MODEL}", 10**6),
    ("export-{}.parquet", f"cv DATA {MODEL}", 10**6),
    (EXPORT, f"cv - {MODEL}", 10**6),
    (EXPORT, 'cv DATA "sales ~ x1 + gappy + time"', 10**6),
    (EXPORT, 'cv DATA "sales ~ x1 + shop"', 10**6),
    ("levels-{}-5-4900.csv", 'cv DATA "y ~ . - fold"', 10**6),
    (WIDE, 'cv DATA "y ~ ."', 10**5),
    (EXPORT, f"cv DATA {MODEL} --predictions OUT.csv", 10**6),
    (EXPORT, f"cv DATA {MODEL} --plot OUT.png", 10**6),
    (EXPORT, f"cv DATA {MODEL} --repeats 5 --stratify sales --metric mae", 10**6),
    (EXPORT, f"cv DATA {MODEL} --group shop --predictive t", 10**6),
    (EXPORT, f"cv DATA {MODEL} --blocked --gap 24", 10**6),
    (EXPORT, f"cv DATA {MODEL} --holdout 0.2 --test TEST", 10**6),
    (EXPORT, f"cv DATA {MODEL} --refit", 10**6),
    (EXPORT, 'cv DATA "sales ~ x1" --degree 1-10 --nested', 10**6),
    (EXPORT, 'cv DATA "sales ~ ns(x1, df=5) + x2"', 10**6),
    (WIDE, 'cv DATA "y ~ ." --select forward', 10**5),
    (WIDE, 'cv DATA "y ~ ." --select top:20', 10**5),
    (WIDE, 'cv DATA "y ~ ." --penalty ridge', 10**5),
    (WIDE, 'cv DATA "y ~ ." --penalty lasso', 10**5),
    (EXPORT, 'cv DATA "y ~ x1 + x2 + x3 + region" --family binomial', 10**6),
    (EXPORT, 'cv DATA "visits ~ x1 + x2" --family poisson', 10**6),
    (EXPORT, 'cv DATA "sales ~ x1" --by region --check "rmse < 9"', 10**6),
    (EXPORT, f"loocv DATA {MODEL}", 10**6),
    (EXPORT, 'loocv DATA "sales ~ x1 + shop"', 10**6),
    (EXPORT, 'loocv DATA "y ~ x1 + x2 + x3" --family binomial', 10**6),
    (WIDE, 'loocv DATA "y ~ ."', 10**5),
    (EXPORT, f"loocv DATA {MODEL} --leave-out 3", 10**6),
    (EXPORT, f"loocv DATA {MODEL} --per-fold", 10**5),
    (EXPORT, 'loocv DATA "sales ~ ns(x1, df=4)"', 10**4),
    (EXPORT, 'lfo DATA "sales ~ 1" --time time', 10**6),
    (EXPORT, 'lfo DATA "sales ~ x1 + gappy" --time time', 10**6),
    (EXPORT, 'lfo DATA "sales ~ time" --degree 3 --window 200', 10**6),
    (EXPORT, 'lfo DATA "sales ~ lag(sales) + x1" --horizon 12', 10**6),
    (EXPORT, 'lfo DATA "sales ~ 1" --predictions OUT.csv', 10**6),
    (EXPORT, 'lfo DATA "sales ~ 1" --ar 2 --last 500', 10**5),
    ("holed-{}.csv", 'lfo DATA "y ~ 1" --time t --ar 2', 2 * 10**5),
    (EXPORT, 'lfo DATA "sales ~ season(168)" --time time --min-train 400', 5 * 10**4),
    (EXPORT, 'lfo DATA "sales ~ ns(x1, df=5)"', 10**4),
    ("levels-{}-5-100.csv", 'bootstrap DATA "y ~ . - fold"', 10**5),
    ("levels-{}-5-1000.csv", 'bootstrap DATA "y ~ . - fold | g" --group g', 10**6),
    (EXPORT, f"bootstrap DATA {MODEL} --at x1=0,x2=0,x3=1,region=East", 10**5),
    (EXPORT, f"bootstrap DATA {MODEL} --method residual", 10**5),
    (EXPORT, f"bootstrap DATA {MODEL} --method wild", 10**5),
    (EXPORT, f"bootstrap DATA {MODEL} --group shop", 10**6),
    (EXPORT, f"bootstrap DATA {MODEL} --stratify region --ci bca", 10**5),
    (EXPORT, 'bootstrap DATA "sales ~ x1" --method stationary --time time', 10**5),
    (EXPORT, 'bootstrap DATA "sales ~ x1" --ar 1', 10**5),
    (EXPORT, 'bootstrap DATA "y ~ x1" --family binomial -B 1000', 10**4),
    (WIDE, 'bootstrap DATA "y ~ ." -B 1000', 10**5),
    (EXPORT, 'bootstrap DATA --stat "cor(sales, x1)" --replicates OUT.csv', 10**6),
    (EXPORT, "bootstrap DATA --stat \"quantile(sales[region == 'East'], 0.9)\"", 10**6),
    (EXPORT, 'bootstrap DATA --stat "mean(sales)" --method block', 10**5),
]


def main(words):
    print_header(
        "Command", "File", "Rows", "s at 1/100", "s at 1/10", "s", "s as JSON", "s in Python", "MB"
    )
    for data, command, most in JOBS:
        if words and not any(word in command for word in words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            timings = []
            for rows, output in (
                (most // 100, []),
                (most // 10, []),
                (most, []),
                (most, ["--json"]),
            ):
                path = data_file(data.format(rows))
                test = data_file(data.format(rows // 10)) if "TEST" in command else ""
                text = command.replace("OUT", f"{folder}/out").replace("TEST", str(test))
                argv = cvboot(text, path)
                timings.append(run_once([*argv, *output], piped=path if "-" in argv else None))
            in_python = [sys.executable, "-c", IN_PYTHON, *argv[1:]]
            timings.append(run_once(in_python, piped=path if "-" in argv else None))
        seconds = (f"{timing.seconds:.2f}" for timing in timings)
        peak = max(timing.megabytes for timing in timings)
        shown = f"`{command.replace(MODEL, 'M').replace(' DATA', '')}`"
        print_row(shown, data.replace("-{}", ""), f"{most:,}", *seconds, f"{peak:.0f}")


if __name__ == "__main__":
    main(sys.argv[1:])
