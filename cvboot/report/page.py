"""Paragraphs and tables on a terminal of any width and encoding. Text is never markup."""

import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cvboot.data.counts import Missing, RowCounts
from cvboot.formula.response import Response
from cvboot.phrases import counted, listing, quote
from cvboot.report.envelope import Document
from cvboot.report.words import NO_BREAK, describe_check, escape_controls

_IN_ASCII = str.maketrans(
    {"²": "2", "±": "+/-", "α": "alpha", "ρ": "rho", "σ": "sigma", "─": "-", "│": "|"}
    | dict.fromkeys("┌┐└┘├┤┬┴┼", "+")
)
_GAP = 2
_NARROWEST_TEXT = 12
# Past this many cells rich takes seconds, and plain padded lines look the same.
_MOST_RICH_CELLS = 1500


@dataclass(frozen=True)
class Column:
    header: str
    cells: Sequence[str]
    # Text may wrap. A number never does, and is never cut.
    is_text: bool = False


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Page:
    def __init__(self) -> None:
        self.console = _Console(file=sys.stdout, markup=False, emoji=False, highlight=False)
        self.is_ascii = self.console.options.ascii_only

    @property
    def width(self) -> int:
        return max(self.console.width, 20)

    def _shown(self, text: str) -> str:
        text = escape_controls(text)
        if self.is_ascii:
            encoding = self.console.encoding
            text = text.translate(_IN_ASCII).encode(encoding, "backslashreplace").decode(encoding)
        return text

    def say(self, text: str, style: str = "") -> None:
        """A no-break space keeps its words on one line. No word or number is ever broken."""
        for line in textwrap.wrap(
            escape_controls(text), self.width, break_long_words=False, break_on_hyphens=False
        ):
            self.console.print(
                self._shown(line.replace(NO_BREAK, " ")), style=style, soft_wrap=True
            )

    def gap(self) -> None:
        self.console.print()

    def draw(self, picture: str) -> None:
        for line in picture.rstrip().splitlines():
            self.console.print(self._shown(line.rstrip()), soft_wrap=True)

    def table(
        self, columns: Sequence[Column], title: str = "", bold_row: int | None = None
    ) -> None:
        self.gap()
        if title:
            self.say(title)
        shown = [[self._shown(cell) for cell in (c.header, *c.cells)] for c in columns]
        if len(columns) * len(shown[0]) > _MOST_RICH_CELLS:
            self._plain_table(columns, shown)
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        needed = _GAP * (len(columns) - 1)
        for column, (header, *cells) in zip(columns, shown, strict=True):
            least = _least_width(column, header, cells)
            needed += least
            if column.is_text:
                table.add_column(header, overflow="fold")
            else:
                table.add_column(header, justify="right", no_wrap=True)
        for at, row in enumerate(zip(*(cells[1:] for cells in shown), strict=True)):
            table.add_row(*row, style="bold" if at == bold_row else None)
        options = self.console.options.update(width=max(self.width, needed))
        for segments in self.console.render_lines(table, options, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self.console.print(line, soft_wrap=True)

    def _plain_table(self, columns: Sequence[Column], shown: list[list[str]]) -> None:
        padded = []
        for column, cells in zip(columns, shown, strict=True):
            width = max(map(cell_len if column.is_text else len, cells))
            pad = set_cell_size if column.is_text else str.rjust
            padded.append([pad(cell, width) for cell in cells])
        header, *lines = ((" " * _GAP).join(row) for row in zip(*padded, strict=True))
        self.draw(f"{header}\n{'─' * cell_len(header)}")
        self.console.file.write("".join(f"{line.rstrip()}\n" for line in lines))

    def success(self, response: Response | None) -> None:
        """Say which value of a binomial response counts as 1."""
        if response and response.success:
            self.say(f"Modelling the probability that {response.name} is {response.success}")

    def notes(self, sentences: Iterable[str]) -> None:
        """What was skipped or set aside in reading, each once."""
        for sentence in dict.fromkeys(sentences):
            self.say(sentence, "dim")

    def checks(self, results: Sequence[Document]) -> None:
        if results:
            self.gap()
        for check in results:
            self.say(describe_check(check), "green" if check["passed"] else "bold red")


def _least_width(column: Column, header: str, cells: list[str]) -> int:
    if not column.is_text:
        return max(map(cell_len, [header, *cells]))
    words = [word for cell in (header, *cells) for word in cell.split()]
    # A long name may be folded, but not a word that holds a number.
    return max(
        (cell_len(w) if "=" in w else min(cell_len(w), _NARROWEST_TEXT) for w in words), default=0
    )


def describe_rows(rows: RowCounts) -> str:
    """The rows in use, and what became of the others."""
    notes = []
    if rows.missing:
        dropped = rows.dropped - rows.without_lag
        causes = (_describe_missing(each, len(rows.missing) > 1) for each in rows.missing)
        notes.append(f"{dropped:,} dropped: {listing(causes)}")
    if rows.without_lag:
        notes.append(f"{rows.without_lag:,} {'has' if rows.without_lag == 1 else 'have'} no lag")
    if rows.unscored:
        notes.append(f"{rows.unscored:,} not scored")
    return f"{counted(rows.used, 'row')} of {rows.source}" + f" ({'; '.join(notes)})" * bool(notes)


def _describe_missing(missing: Missing, with_count: bool) -> str:
    markers = " or ".join(quote(marker) if marker else "empty" for marker in missing.markers)
    return f"{missing.column} is {markers or 'missing'}" + f" in {missing.rows:,}" * with_count
