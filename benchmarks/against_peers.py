"""cvboot beside R, scikit-learn and SciPy, as whole processes, once their answers agree.

Usage: python benchmarks/against_peers.py [WORD ...] runs the jobs whose name has such a word.
"""

import json
import math
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from timing import cvboot, data_file, print_header, print_row, side_by_side

PEERS = Path(__file__).parent / "peers"
R_PACKAGES = ("boot", "data.table", "forecast", "glmnet", "leaps", "sandwich")
INSTALL_R = "apt-get install r-base-core libopenblas0-pthread " + " ".join(
    f"r-cran-{name}" for name in R_PACKAGES
)


def estimates(result):
    return [model["metrics"]["mse"] for model in result["models"]]


def errors(result):
    return [statistic["se"] for statistic in result["statistics"]]


@dataclass(frozen=True)
class Job:
    name: str
    data: str
    command: str
    # Each is a description, the script, and the job's name in it.
    peers: list[tuple[str, str, str]]
    answer: object = estimates
    # Wider where the two sides draw different random numbers.
    tolerance: float = 1e-7


CURVE = 'cv DATA "y ~ x" --degree 1-10'
FOLDS = 'cv DATA "y ~ ." --fold-column fold'
PAIRS = [("R `boot`, `.lm.fit`, percentile", "R", "pairs")]
JOBS = [
    Job(
        "Auto, LOOCV, degrees 1-10",
        "auto.csv",
        'loocv DATA "mpg ~ horsepower" --degree 1-10',
        [("R `cv.glm`", "R", "auto_cv_glm"), ("R `lm`, `hatvalues`", "R", "auto_hatvalues")],
    ),
    Job(
        "10-fold, degrees 1-10, 500,000 rows",
        "cubic-500000.csv",
        f"{CURVE} --fold-column fold",
        [
            ("R `.lm.fit` per fold and degree", "R", "degree_curve"),
            ("R, one QR per fold by hand", "R", "degree_curve_one_qr"),
        ],
    ),
    Job(
        "10 x 10-fold, degrees 1-10, 100,000 rows",
        "cubic-100000.csv",
        f"{CURVE} --repeats 10",
        [
            ("R `.lm.fit` per fold and degree", "R", "repeated_curve"),
            ("R, one QR per fold by hand", "R", "repeated_curve_one_qr"),
            ("scikit-learn", "py", "repeated_curve"),
        ],
        tolerance=1e-3,
    ),
    Job(
        "10-fold, 2,000,000 x 20",
        "folded-2000000-20.csv",
        FOLDS,
        [("scikit-learn, pyarrow", "py", "k_fold")],
    ),
    Job(
        "LOOCV, 2,000,000 x 20",
        "folded-2000000-20.csv",
        'loocv DATA "y ~ . - fold"',
        [("R `fread`, `lm`, `hatvalues`", "R", "loocv")],
    ),
    Job(
        "Leave one of 2,000 groups out, 100,000 x 5",
        "grouped-100000-5-2000.csv",
        'loocv DATA "y ~ ." --group g',
        [("R `.lm.fit`", "R", "groups"), ("scikit-learn", "py", "groups")],
    ),
    Job(
        "Forward selection, 10 folds, 20,000 x 40",
        "folded-20000-40.csv",
        f"{FOLDS} --select forward",
        [("R `step`", "R", "forward_step"), ("R `leaps`", "R", "forward_leaps")],
    ),
    Job(
        "Nested 10-fold, degrees 1-10, 100,000 rows",
        "cubic-100000.csv",
        f"{CURVE} --fold-column fold --nested",
        [("R, one QR per fold by hand", "R", "nested")],
        lambda result: [result["nested"]["estimate"]],
    ),
    Job(
        "Tuned lasso, 10 folds, 20,000 x 40",
        "folded-20000-40.csv",
        f"{FOLDS} --penalty lasso",
        [("R `cv.glmnet`", "R", "lasso"), ("scikit-learn `LassoCV`", "py", "lasso")],
        tolerance=2e-3,
    ),
    Job(
        "Logistic, 10 folds, 100,000 x 10",
        "binary-100000-10.csv",
        f"{FOLDS} --family binomial",
        [("R `glm.fit`", "R", "logistic"), ("scikit-learn", "py", "logistic")],
        lambda result: [result["models"][0]["estimate"]],
        1e-5,
    ),
    Job(
        "AR(1) lfo, 5,000 points",
        "series-5000.csv",
        'lfo DATA "y ~ 1" --min-train 10',
        [("R `tsCV`, `arima`", "R", "lfo")],
        tolerance=1e-3,
    ),
    Job(
        "Pairs bootstrap, 20,000 x 10, percentile",
        "linear-20000-10.csv",
        'bootstrap DATA "y ~ ." --ci percentile',
        PAIRS,
        errors,
        0.05,
    ),
    Job(
        "Pairs bootstrap, 20,000 x 10, default interval",
        "linear-20000-10.csv",
        'bootstrap DATA "y ~ ."',
        PAIRS,
        errors,
        0.05,
    ),
    Job(
        "Wild bootstrap, 20,000 x 10, 500 clusters",
        "grouped-20000-10-500.csv",
        'bootstrap DATA "y ~ ." --group g --method wild',
        [("R `vcovBS`", "R", "wild")],
        errors,
        0.05,
    ),
    Job(
        "Cluster bootstrap, 20,000 x 10, 500 clusters",
        "grouped-20000-10-500.csv",
        'bootstrap DATA "y ~ ." --group g',
        [("R `vcovBS`", "R", "cluster")],
        errors,
        0.05,
    ),
    Job(
        "Bootstrap mean, 100,000 values",
        "skewed-100000.csv",
        'bootstrap DATA --stat "mean(x)"',
        [("SciPy, percentile", "py", "mean")],
        errors,
        0.05,
    ),
    Job(
        "Bootstrap median, 100,000 values",
        "skewed-100000.csv",
        'bootstrap DATA --stat "median(x)"',
        [("SciPy, percentile", "py", "median")],
        errors,
        0.05,
    ),
]


def has_r():
    test = f"stopifnot(sapply(c{R_PACKAGES}, requireNamespace))"
    if not shutil.which("Rscript"):
        return False
    return not subprocess.run(["Rscript", "-e", test], capture_output=True).returncode


def peer_command(language, name, path):
    program = "Rscript" if language == "R" else sys.executable
    return [program, str(PEERS / f"peers.{language}"), name, str(path)]


def compare(job, languages):
    path = data_file(job.data)
    peers = [peer for peer in job.peers if peer[1] in languages]
    own = cvboot(job.command, path)
    commands = [own, [*own, "--json"], *(peer_command(*peer[1:], path) for peer in peers)]
    table, as_json, *theirs = side_by_side(commands, runs=5)
    ours = job.answer(json.loads(as_json.output))
    for (description, *_), timing in zip(peers, theirs, strict=True):
        pairs = zip(ours, map(float, timing.output.split()), strict=True)
        if not all(math.isclose(a, b, rel_tol=job.tolerance) for a, b in pairs):
            sys.exit(f"{job.name}: cvboot gives {ours}, but {description} gives {timing.output}")
        print_row(
            job.name,
            f"{table.seconds:.2f} / {as_json.seconds:.2f}",
            f"{max(table.megabytes, as_json.megabytes):.0f}",
            description,
            f"{timing.seconds:.2f}",
            f"{timing.megabytes:.0f}",
            f"{timing.seconds / table.seconds:.1f}x",
        )


def main(words):
    languages = ["py", "R"] if has_r() else ["py"]
    if "R" not in languages:
        print(f"R's peers are skipped. On Debian: {INSTALL_R}")
    print_header("Work", "cvboot s, table / JSON", "MB", "Peer", "s", "MB", "Ratio")
    for job in JOBS:
        if not words or any(word.lower() in job.name.lower() for word in words):
            compare(job, languages)


if __name__ == "__main__":
    main(sys.argv[1:])
