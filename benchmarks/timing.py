"""Time whole processes."""

import compileall
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parent.parent
CVBOOT = str(Path(sys.executable).with_name("cvboot"))
# As pip does on installing it. Where bytecode is never written, each run would compile it again.
compileall.compile_dir(ROOT / "cvboot", quiet=1)


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str


def data_file(name):
    """Written by another process: a child's peak memory counts its parent's at the fork."""
    sample = ROOT / "sample_data" / name
    path = Path(__file__).parent / "data" / name
    if not sample.exists() and not path.exists():
        code = f"import datasets; datasets.path_of({name!r})"
        subprocess.run([sys.executable, "-c", code], cwd=path.parent.parent, check=True)
    return sample if sample.exists() else path


def cvboot(command, path):
    return [CVBOOT, *(str(path) if word == "DATA" else word for word in shlex.split(command))]


def run_once(argv, piped=None):
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        started = time.perf_counter()
        feeder = subprocess.Popen(["cat", piped], stdout=subprocess.PIPE) if piped else None
        stdin = feeder.stdout if feeder else subprocess.DEVNULL
        process = subprocess.Popen(argv, stdin=stdin, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        out.seek(0)
        err.seek(0)
        if status:
            raise RuntimeError(f"{shlex.join(argv)} failed:\n{err.read().decode()}")
        unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
        return Timing(seconds, usage.ru_maxrss / unit, out.read(2**22).decode(errors="replace"))


def side_by_side(commands, runs, budget=10.0):
    """The median of runs taken in turn. A command stops repeating once it has used its budget."""
    timings = [[] for _ in commands]
    for _ in range(runs):
        for argv, own in zip(commands, timings, strict=True):
            if sum(timing.seconds for timing in own) < budget:
                own.append(run_once(argv))
    return [
        Timing(median(t.seconds for t in own), max(t.megabytes for t in own), own[0].output)
        for own in timings
    ]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
