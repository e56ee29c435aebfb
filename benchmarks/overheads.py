"""Start-up against the bare imports, and the growth of lfo and --by."""

import sys

from timing import CVBOOT, cvboot, data_file, print_header, print_row, side_by_side

STATSMODELS = "import pandas; from statsmodels.regression.linear_model import OLS"
ARIMA = "from statsmodels.tsa.arima.model import ARIMA"
SMALL = [
    ("auto.csv", 'cv DATA "mpg ~ horsepower" --degree 1-10'),
    ("auto.csv", 'loocv DATA "mpg ~ horsepower" --degree 1-10'),
    ("auto.csv", 'bootstrap DATA "mpg ~ horsepower"'),
    ("auto.csv", 'bootstrap DATA --stat "median(mpg)"'),
]
SERIES = [
    ("nile.csv", 'lfo DATA "volume ~ 1" --time year --horizon 3'),
    ("nile.csv", 'bootstrap DATA "volume ~ 1" --ar 1'),
]


def against(reference, name, commands):
    base, *timings = side_by_side([reference, *commands.values()], runs=9, budget=30)
    for label, timing in zip(commands, timings, strict=True):
        ratio = f"{timing.seconds / base.seconds:.2f}x"
        cells = f"{timing.seconds:.2f}", f"{timing.megabytes:.0f}", name, f"{base.seconds:.2f}"
        print_row(f"`{label}`", *cells, ratio)


def labelled(*jobs):
    return {text.replace("DATA", data): cvboot(text, data_file(data)) for data, text in jobs}


def main():
    print_header("Command", "s", "MB", "Against", "s", "Ratio")
    flags = {flag: [CVBOOT, *flag.split()] for flag in ("--version", "--help", "cv --help")}
    against([sys.executable, "-c", "import typer"], "importing typer", flags)
    imports = [sys.executable, "-c", STATSMODELS]
    against(imports, "importing pandas and OLS", labelled(*SMALL))
    against([sys.executable, "-c", ARIMA], "importing ARIMA", labelled(*SERIES))
    by = ("grouped-100000-3-1000.csv", 'cv DATA "y ~ ." --by g')
    against(imports, "importing pandas and OLS", labelled(by))
    tenth = cvboot('lfo DATA "y ~ 1"', data_file("series-100000.csv"))
    against(tenth, "100,000 points", labelled(("series-1000000.csv", 'lfo DATA "y ~ 1"')))


if __name__ == "__main__":
    main()
