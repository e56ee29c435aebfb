"""How often cvboot's default 95% intervals hold the truth, beside SciPy's default or a naive one.

Usage: python benchmarks/interval_coverage.py [DATA SETS FOR EACH SETTING] [TEXT IN ITS NAME]
"""

import json
import os
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from coverage_settings import bootstrap, validation
from timing import cvboot, print_header, print_row

SETTINGS = [*validation.SETTINGS, *bootstrap.SETTINGS]
FALLING_SHORT = [*validation.FALLING_SHORT, *bootstrap.FALLING_SHORT]


def results(setting, sets):
    """One JSON result for each data set, from one run of the program."""
    table = pd.concat(pd.DataFrame(data).assign(set=f"s{at:06}") for at, data in enumerate(sets))
    command = cvboot(f"{setting.command} --by set --jobs 1 --json", None)
    done = subprocess.run(command, input=table.to_csv(index=False), capture_output=True, text=True)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    if len(found) != len(sets):
        sys.exit(f"{setting.name}: {done.stdout[:500]}{done.stderr}")
    return found


def measure(setting, count):
    """Coverage and median width, ours and the other's, over the data sets that have an estimate."""
    # A seed from the name keeps a setting's data the same as others come and go.
    rng = np.random.default_rng(zlib.crc32(setting.name.encode()))
    sets = [setting.make(rng) for _ in range(count)]
    pairs = [
        pair for pair in zip(results(setting, sets), sets, strict=True) if "error" not in pair[0]
    ]
    figures = []
    for read in (setting.ours, setting.other):
        hits, widths = np.array([read(*pair) for pair in pairs]).T
        figures += [hits.mean(), np.nanmedian(widths)]
    return figures


def show(settings, count):
    print_header("Setting", "Covers", "Width", "Beside", "Covers", "Width")
    shares = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        measured = pool.map(lambda setting: measure(setting, count), settings)
        for setting, (ours, width, other, other_width) in zip(settings, measured, strict=True):
            beside = setting.other_name, f"{other:.1%}", f"{other_width:.3g}"
            print_row(setting.name, f"{ours:.1%}", f"{width:.3g}", *beside)
            shares.append((ours, other))
    ours, other = np.mean(shares, axis=0)
    print_row("**Mean**", f"{ours:.1%}", "", "", f"{other:.1%}", "")


def main(count="1000", text=""):
    for settings in (SETTINGS, FALLING_SHORT):
        if chosen := [each for each in settings if text in each.name]:
            show(chosen, int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
