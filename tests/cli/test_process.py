"""What only shows in a real process: signals, pipes, terminals, memory caps and imports."""

import os
import pty
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cvboot import __version__
from cvboot.models.families import FAMILIES
from cvboot.resampling.schemes import SCHEMES
from cvboot.validation.metrics import RANKING_METRICS
from tests.support import PROGRAM, cvboot, mixed_data, process, refusal

CURVE = 'cv auto.csv "mpg ~ horsepower" --degree 1-3'
SLOW = 'bootstrap auto.csv "I(mpg > 23) ~ weight" --family binomial --refit -B 1000000'


def start(command, **options):
    return subprocess.Popen([*PROGRAM, *shlex.split(command)], **options)


def read_until(terminal, word):
    seen = b""
    while word not in seen:
        seen += os.read(terminal, 4096)
    return seen


@pytest.mark.parametrize("command", ["", "cv", "loocv", "lfo", "bootstrap"])
def test_help_says_what_a_command_does_before_its_examples(command):
    lines = [line.strip() for line in cvboot(f"{command} --help").out.splitlines() if line.strip()]
    examples = lines.index("Examples:")
    assert examples > 1
    assert lines[examples - 1].endswith(".")
    assert lines[examples + 1].startswith(f"cvboot {command}")


def test_the_version_is_printed():
    assert cvboot("--version").out == f"cvboot {__version__}\n"


@pytest.mark.parametrize("command", ["cv", f"{CURVE} --folds many", f"{CURVE} --nonsense", "guess"])
def test_wrong_usage_is_json_too(command):
    assert "--help" in refusal(command, status=2)


@pytest.mark.parametrize(
    ("command", "module"),
    [("--help", "numpy"), ('bootstrap coin.csv --stat "mean(heads)"', "pandas")],
)
def test_heavy_imports_wait_until_they_are_needed(command, module):
    imported = process(command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert " typer\n" in imported
    assert f" {module}\n" not in imported


@pytest.mark.parametrize("output", ["", "--json"])
def test_a_closed_pipe_ends_quietly(output):
    child = start(f"{CURVE} {output}", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    child.stdout.close()
    assert (child.stderr.read(), child.wait()) == (b"", 141)


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_an_interrupted_run_shows_progress_and_leaves_nothing_behind(stop, status, tmp_path):
    (tmp_path / "r.csv").write_text("kept")
    ours, theirs = pty.openpty()
    child = start(
        f"{SLOW} --replicates {tmp_path}/r.csv",
        stderr=theirs,
        start_new_session=True,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    )
    seen = read_until(ours, b"Resamples")
    os.killpg(child.pid, stop) if stop == signal.SIGINT else child.send_signal(stop)
    assert child.wait(60) == status
    os.close(theirs)
    # Reading fails once every process that held the terminal, the workers too, has gone.
    with pytest.raises(OSError):
        while True:
            seen += os.read(ours, 4096) or os.read(-1, 1)
    assert b"Traceback" not in seen
    assert b"Warning" not in seen
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"r.csv": "kept"}


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.parametrize("command", ['lfo - "温 ~ x" --degree 0-2', 'bootstrap - "x ~ 温"'])
def test_a_stream_that_is_not_utf_8_still_gets_the_whole_report(command, encoding):
    data = mixed_data().rename(columns={"y": "温"})
    outcome = process(command, data, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert outcome.status == 0
    assert outcome.out.isascii()
    assert set(outcome.out.replace("\\u6e29", "")) & {"\\", "?"} == set()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color_turns_colour_off(no_color):
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    child = start(f"{CURVE} --check 'mse < 1'", stdout=theirs, stderr=theirs, env=environment)
    assert (b"31m" in read_until(ours, b"FAILED")) == (not no_color)
    assert child.wait() == 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_a_million_identifiers_are_refused_under_a_memory_cap():
    data = "y,customer_id\n" + "".join(f"{n % 7},c{n}\n" for n in range(10**6))
    cap = (2 * 2**30,) * 2
    outcome = process(
        'cv - "y ~ customer_id"',
        data,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap),
    )
    assert outcome.status == 1
    assert "1,000,000 columns" in outcome.err


def test_redirected_input_is_not_overwritten(tmp_path):
    mixed_data().to_csv(tmp_path / "d.csv")
    with (tmp_path / "d.csv").open() as file:
        assert start(f'cv - "y ~ x" --predictions {file.name}', stdin=file).wait() == 2


def test_the_shell_can_complete_options():
    words = {
        "_CVBOOT_COMPLETE": "complete_bash",
        "COMP_WORDS": "cvboot cv --fol",
        "COMP_CWORD": "2",
    }
    assert process("", env=os.environ | words).out.split() == ["--folds", "--fold-column"]


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/fd/1", "log"])
def test_predictions_sent_to_standard_output_are_appended_to_its_log(target, tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        assert start(f"{CURVE} --predictions {tmp_path / target}", stdout=file).wait() == 0
    assert log.read_text().startswith("earlier\nmodel,row,")
    assert "Lowest MSE" in log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("output", ["", "--json"])
def test_a_full_disk_on_standard_output_is_an_error_that_replaces_no_file(output, tmp_path):
    (tmp_path / "p.csv").write_text("kept")
    with Path("/dev/full").open("w") as full:
        command = f"{CURVE} {output} --predictions {tmp_path}/p.csv"
        child = start(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert child.stderr.read().splitlines()[:-1] == [
        "Error: Cannot write standard output: No space left on device."
    ]
    assert child.wait() == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"p.csv": "kept"}


def test_a_notebooks_back_end_does_not_stop_a_plot(tmp_path):
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    assert process(f"{CURVE} --blocked --plot {tmp_path}/p.png", env=environment).err == ""
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "twice", ["--group origin --cluster year", "-k 3 --folds=4", "--seed 1 --seed 1"]
)
def test_an_option_that_takes_one_value_cannot_be_given_twice(twice):
    assert "more than once" in refusal(f"{CURVE} {twice}", status=2)


@pytest.mark.parametrize(
    "option", ["-k x", "--holdout half", "--family foo", "--metric ''", "--seed 1.5"]
)
def test_a_bad_value_is_named_in_our_own_words(option):
    assert refusal(f"{CURVE} {option}", status=2).startswith(
        option.replace("-k", "--folds").split()[0] + " is "
    )


def test_help_lists_what_the_registries_hold():
    text = " ".join((cvboot("cv --help").out + cvboot("bootstrap --help").out).split())
    assert [name for name in (*RANKING_METRICS, *FAMILIES, *SCHEMES) if name not in text] == []
