"""--plot: the picture of a result, with matplotlib."""

import io
import threading
from typing import Any

import matplotlib

from cvboot import diagnostics, host
from cvboot.diagnostics import Diagnostic
from cvboot.report.bootstrap_figures import bootstrap_figure
from cvboot.report.cv_figures import comparison_figure
from cvboot.report.drawing import fill
from cvboot.report.outputs import OutputFile
from cvboot.resampling.results import BootstrapResult
from cvboot.validation.results import CVResult

_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "date.converter": "concise",
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
    "svg.hashsalt": "cvboot",
}
# matplotlib has one style for the whole process.
_STYLE_LOCK = threading.Lock()


def save_figure(result: CVResult | BootstrapResult, output: OutputFile) -> list[Diagnostic]:
    """Draw the result, or say why not: a picture must never cost the result."""
    try:
        picture = _render(result, output.path.suffix[1:].lower())
    except Exception as error:
        output.discard()
        return [diagnostics.no_picture(str(output.path), error)]
    with output.writing() as file:
        file.write(picture)
    return []


def _render(result: CVResult | BootstrapResult, kind: str) -> bytes:
    with (
        _STYLE_LOCK,
        matplotlib.rc_context(_STYLE),
        host.ignoring_warnings(UserWarning, RuntimeWarning),
    ):
        figure = (
            bootstrap_figure(result)
            if isinstance(result, BootstrapResult)
            else comparison_figure(result)
        )
        figure.suptitle(fill(result.description, 64), x=0.01, ha="left", weight="bold", size=11)
        # Without a date, the same run gives the same file.
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        picture = io.BytesIO()
        figure.savefig(picture, format=kind, metadata=undated)
    return picture.getvalue()
