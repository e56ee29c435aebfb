"""cvboot beside its peers, as whole processes, once their answers agree.

Usage: python benchmarks/against_peers.py [WORD ...] runs the jobs whose name has such a word.
"""

import json
import math
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from statistics import mean

from peer_jobs import JOBS
from timing import cvboot, data_file, print_header, print_row, side_by_side

PEERS = Path(__file__).parent / "peers"
R_PACKAGES = ("boot", "data.table", "forecast", "glmnet", "leaps", "sandwich")
HOW_TO_INSTALL = f"""Each peer runs in the first Rscript or python on PATH that has its packages:
  apt-get install r-base-core libopenblas0-pthread {" ".join(f"r-cran-{n}" for n in R_PACKAGES)}
  conda create -n fixest -c conda-forge r-fixest r-data.table
  python -m venv peers && peers/bin/pip install statsforecast pyarrow"""


@cache
def interpreter(language, package):
    """The first on PATH that has what a peer needs; None if none has."""
    if language == "R":
        name, own = "Rscript", []
        needed = ("data.table", package) if package else R_PACKAGES
        test = ["-e", f"stopifnot(sapply(c{needed}, requireNamespace))"]
    else:
        name, own, test = "python", [sys.executable], ["-c", f"import {package or 'sklearn'}"]
    on_path = filter(None, (shutil.which(name, path=folder) for folder in os.get_exec_path()))
    for program in [*own, *on_path]:
        if not subprocess.run([program, *test], capture_output=True).returncode:
            return program
    return None


def peer_command(peer, path):
    program = interpreter(peer.language, peer.package)
    return program and [program, str(PEERS / f"peers.{peer.language}"), peer.name, str(path)]


def compare(job):
    """Print a row for each peer, and give a line for each that is absent or under its floor."""
    path = data_file(job.data)
    peers = [peer for peer in job.peers if peer_command(peer, path)]
    problems = [f"Skipped: {job.name}, {p.description}." for p in job.peers if p not in peers]
    own = cvboot(job.command, path)
    commands = [own, [*own, "--json"], *(peer_command(peer, path) for peer in peers)]
    table, as_json, *theirs = side_by_side(commands, runs=5)
    results = map(json.loads, as_json.output.splitlines()[: job.groups_compared])
    ours = [mean(values) for values in zip(*map(job.answer, results), strict=True)]
    work = job.name, f"{table.seconds:.2f} / {as_json.seconds:.2f}"
    work += (f"{max(table.megabytes, as_json.megabytes):.0f}",)
    for peer, timing in zip(peers, theirs, strict=True):
        pairs = zip(ours, map(float, timing.output.split()), strict=True)
        if not all(math.isclose(a, b, rel_tol=job.tolerance) for a, b in pairs):
            sys.exit(f"{job.name}: cvboot gives {ours}, but {peer.description} {timing.output}")
        ratio, floor = timing.seconds / table.seconds, f"{peer.floor:g}x" if peer.floor else ""
        cells = peer.description, f"{timing.seconds:.2f}", f"{timing.megabytes:.0f}"
        print_row(*work, *cells, f"{ratio:.1f}x", floor)
        work = ("", "", "")
        if peer.floor and ratio < peer.floor:
            problems.append(f"Under its floor: {job.name}, {ratio:.2f}x of {peer.description}.")
    return problems


def main(words):
    print_header("Work", "cvboot s, table / JSON", "MB", "Peer", "s", "MB", "Ratio", "Floor")
    jobs = [job for job in JOBS if not words or any(w.lower() in job.name.lower() for w in words)]
    problems = [problem for job in jobs for problem in compare(job)]
    print("", *problems, sep="\n")
    if any(problem.startswith("Skipped") for problem in problems):
        print(HOW_TO_INSTALL)


if __name__ == "__main__":
    main(sys.argv[1:])
