"""The jobs on which cvboot is timed beside its peers."""

from dataclasses import dataclass
from typing import NamedTuple


def estimates(result):
    return [model["metrics"]["mse"] for model in result["models"]]


def log_score(result):
    return [model["metrics"]["log_score"] for model in result["models"]]


def errors(result):
    return [statistic["se"] for statistic in result["statistics"]]


class Peer(NamedTuple):
    description: str
    # The script in peers/, and the job's name in it.
    language: str
    name: str
    # The least ratio that a release may have.
    floor: float | None = None
    # One that it needs beyond the usual ones, and that may be in another environment.
    package: str | None = None


@dataclass(frozen=True)
class Job:
    name: str
    data: str
    command: str
    peers: list[Peer]
    answer: object = estimates
    # Wider where the two sides draw different random numbers.
    tolerance: float = 1e-7
    # Under --by, the answer is the mean over so many of the first groups.
    groups_compared: int = 1


CURVE = 'cv DATA "y ~ x" --degree 1-10'
FOLDS = 'cv DATA "y ~ ." --fold-column fold'
PAIRS = Peer("R `boot`, `.lm.fit`, percentile", "R", "pairs")
LEFT_OUT = 'loocv DATA "y ~ . - fold"'
JOBS = [
    Job(
        "Auto, LOOCV, degrees 1-10",
        "auto.csv",
        'loocv DATA "mpg ~ horsepower" --degree 1-10',
        [
            Peer("R `cv.glm`", "R", "auto_cv_glm", floor=4),
            Peer("R `lm`, `hatvalues`", "R", "auto_hatvalues"),
        ],
    ),
    Job(
        "10-fold, degrees 1-10, 500,000 rows",
        "cubic-500000.csv",
        f"{CURVE} --fold-column fold",
        [
            Peer("R `.lm.fit` per fold and degree", "R", "degree_curve", floor=3),
            Peer("R, one QR per fold by hand", "R", "degree_curve_one_qr"),
        ],
    ),
    Job(
        "10 x 10-fold, degrees 1-10, 100,000 rows",
        "cubic-100000.csv",
        f"{CURVE} --repeats 10",
        [
            Peer("R `.lm.fit` per fold and degree", "R", "repeated_curve", floor=2),
            Peer("R, one QR per fold by hand", "R", "repeated_curve_one_qr"),
            Peer("scikit-learn", "py", "repeated_curve", floor=2),
        ],
        tolerance=1e-3,
    ),
    Job(
        "10-fold, 2,000,000 x 20",
        "folded-2000000-20.csv",
        FOLDS,
        [Peer("scikit-learn, pyarrow", "py", "k_fold", floor=2)],
    ),
    Job(
        "LOOCV, 2,000,000 x 20",
        "folded-2000000-20.csv",
        LEFT_OUT,
        [Peer("R `fread`, `lm`, `hatvalues`", "R", "loocv", floor=1.25)],
    ),
    Job(
        "Leave one of 2,000 groups out, 100,000 x 5",
        "grouped-100000-5-2000.csv",
        'loocv DATA "y ~ ." --group g',
        [
            Peer("R `.lm.fit`", "R", "groups", floor=2),
            Peer("scikit-learn", "py", "groups", floor=2),
        ],
    ),
    Job(
        "Forward selection, 10 folds, 20,000 x 40",
        "folded-20000-40.csv",
        f"{FOLDS} --select forward",
        [Peer("R `step`", "R", "forward_step", floor=2), Peer("R `leaps`", "R", "forward_leaps")],
    ),
    Job(
        "Nested 10-fold, degrees 1-10, 100,000 rows",
        "cubic-100000.csv",
        f"{CURVE} --fold-column fold --nested",
        [Peer("R, one QR per fold by hand", "R", "nested")],
        lambda result: [result["nested"]["estimate"]],
    ),
    Job(
        "Tuned lasso, 10 folds, 20,000 x 40",
        "folded-20000-40.csv",
        f"{FOLDS} --penalty lasso",
        [Peer("R `cv.glmnet`", "R", "lasso"), Peer("scikit-learn `LassoCV`", "py", "lasso")],
        tolerance=2e-3,
    ),
    Job(
        "Tuned lasso, 10 folds, 200 x 2,000",
        "sparse-200-2000.csv",
        f"{FOLDS} --penalty lasso",
        [Peer("R `cv.glmnet`", "R", "lasso", floor=0.75)],
        tolerance=0.05,
    ),
    Job(
        "Tuned ridge, 10 folds, 200 x 2,000",
        "sparse-200-2000.csv",
        f"{FOLDS} --penalty ridge",
        [Peer("R `cv.glmnet`", "R", "ridge", floor=2.5)],
        tolerance=0.05,
    ),
    Job(
        "10-fold, 1,000,000 x 5 and 20,000 levels",
        "levels-1000000-5-20000.csv",
        FOLDS,
        [Peer("R `feols`", "R", "fixed_effects", floor=2, package="fixest")],
    ),
    Job(
        "Logistic, 10 folds, 100,000 x 10",
        "binary-100000-10.csv",
        f"{FOLDS} --family binomial",
        [Peer("R `glm.fit`", "R", "logistic"), Peer("scikit-learn", "py", "logistic")],
        log_score,
        1e-5,
    ),
    Job(
        "Logistic, 10 folds, 1,000,000 x 20",
        "binary-1000000-20.csv",
        f"{FOLDS} --family binomial",
        [Peer("scikit-learn, pyarrow", "py", "logistic", floor=2)],
        log_score,
        1e-5,
    ),
    Job(
        "Poisson, 10 folds, 1,000,000 x 20",
        "counts-1000000-20.csv",
        f"{FOLDS} --family poisson",
        [Peer("scikit-learn, pyarrow", "py", "poisson", floor=2)],
        tolerance=1e-4,
    ),
    Job(
        "Logistic LOOCV, 5,000 x 5",
        "binary-5000-5.csv",
        f"{LEFT_OUT} --family binomial",
        [Peer("R `glm.fit` from the full fit", "R", "logistic_loocv", floor=4)],
        log_score,
    ),
    Job(
        "Poisson LOOCV, 5,000 x 5",
        "counts-5000-5.csv",
        f"{LEFT_OUT} --family poisson",
        [Peer("R `glm.fit` from the full fit", "R", "poisson_loocv", floor=4)],
        log_score,
    ),
    Job(
        "`lfo --by`, 5,000 series of 120, last 12",
        "panel-5000-120.csv",
        'lfo DATA "y ~ 1" --time t --by g --last 12',
        [Peer("statsforecast, 500 of them", "py", "panel", floor=2.5, package="statsforecast")],
        tolerance=1e-3,
        groups_compared=500,
    ),
    Job(
        "AR(1) lfo, 5,000 points",
        "series-5000.csv",
        'lfo DATA "y ~ 1" --min-train 10',
        [Peer("R `tsCV`, `arima`", "R", "lfo", floor=25)],
        tolerance=1e-3,
    ),
    Job(
        "Pairs bootstrap, 20,000 x 10, percentile",
        "linear-20000-10.csv",
        'bootstrap DATA "y ~ ." --ci percentile',
        [PAIRS._replace(floor=8)],
        errors,
        0.05,
    ),
    Job(
        "Pairs bootstrap, 20,000 x 10, default interval",
        "linear-20000-10.csv",
        'bootstrap DATA "y ~ ."',
        [PAIRS._replace(floor=6)],
        errors,
        0.05,
    ),
    Job(
        "Wild bootstrap, 20,000 x 10, 500 clusters",
        "grouped-20000-10-500.csv",
        'bootstrap DATA "y ~ ." --group g --method wild',
        [Peer("R `vcovBS`", "R", "wild", floor=4)],
        errors,
        0.05,
    ),
    Job(
        "Cluster bootstrap, 20,000 x 10, 500 clusters",
        "grouped-20000-10-500.csv",
        'bootstrap DATA "y ~ ." --group g',
        [Peer("R `vcovBS`", "R", "cluster", floor=4)],
        errors,
        0.05,
    ),
    Job(
        "Bootstrap mean, 100,000 values",
        "skewed-100000.csv",
        'bootstrap DATA --stat "mean(x)"',
        [Peer("SciPy, percentile", "py", "mean", floor=4)],
        errors,
        0.05,
    ),
    Job(
        "Bootstrap median, 100,000 values",
        "skewed-100000.csv",
        'bootstrap DATA --stat "median(x)"',
        [Peer("SciPy, percentile", "py", "median", floor=8)],
        errors,
        0.05,
    ),
    Job(
        "Ratio of two arms' means, 2,000,000 ratings",
        "arms-2000000.csv",
        "bootstrap DATA --stat \"mean(y[arm == 'B']) / mean(y[arm == 'A'])\"",
        [Peer("SciPy, 500 resamples", "py", "ratio", floor=2.5)],
        errors,
        # Three times the Monte Carlo error of the peer's SE.
        0.1,
    ),
]
