"""Paragraphs and tables on a terminal of any width and encoding. Text is never markup."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TextIO

from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.style import Style

from cvboot.report.formatting import NO_BREAK, escape_controls
from cvboot.report.layout import Grid, TableColumn, grids, span, wrapped

_IN_ASCII = str.maketrans(
    {"²": "2", "±": "+/-", "α": "alpha", "ρ": "rho", "σ": "sigma", "─": "-", "│": "|"}
    | dict.fromkeys("┌┐└┘├┤┬┴┼", "+")
)
_BOLD = Style(bold=True)


@dataclass(frozen=True)
class _Table:
    """A rich renderable."""

    grid: Grid
    bold_row: int | None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        grid = self.grid
        yield Segment(grid.row([column.header for column in grid.columns]), _BOLD)
        rule = "-" if options.ascii_only else "─"
        yield Segment(f"\n{rule * span(grid.widths)}\n")
        for at, cells in enumerate(zip(*(column.cells for column in grid.columns), strict=True)):
            yield Segment(grid.row(cells), _BOLD if at == self.bold_row else None)
            yield Segment.line()


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Page:
    """A report that is being written to a file. With a `width`, it is plain text."""

    def __init__(self, file: TextIO, width: int | None = None) -> None:
        self.console = _Console(
            file=file,
            width=width,
            force_terminal=False if width else None,
            force_jupyter=False,
            markup=False,
            emoji=False,
            highlight=False,
        )
        self.is_ascii = self.console.options.ascii_only

    @property
    def width(self) -> int:
        return max(self.console.width, 20)

    def _shown(self, text: str) -> str:
        text = escape_controls(text)
        if self.is_ascii:
            encoding = self.console.encoding
            text = NO_BREAK.join(
                part.encode(encoding, "backslashreplace").decode(encoding)
                for part in text.translate(_IN_ASCII).split(NO_BREAK)
            )
        return text

    def say(self, text: str, style: str = "", hanging: int = 0) -> None:
        """Lines after the first are indented by `hanging`."""
        for at, line in enumerate(wrapped(self._shown(text), self.width - hanging)):
            indent = " " * hanging if at else ""
            line = indent + line.replace(NO_BREAK, " ").rstrip()
            self.console.print(line, style=style, soft_wrap=True)

    def legend(self, entries: Iterable[str]) -> None:
        for entry in entries:
            self.say(entry, hanging=len("A: "))

    def explain(self, sentences: Iterable[str]) -> None:
        """One dim paragraph, on the odd words of the table above."""
        if text := " ".join(sentences):
            self.say(text, "dim")

    def notes(self, sentences: Iterable[str]) -> None:
        """Dim lines, each once."""
        for sentence in dict.fromkeys(sentences):
            self.say(sentence, "dim")

    def gap(self) -> None:
        self.console.print()

    def draw(self, picture: str) -> None:
        for line in picture.rstrip().splitlines():
            self.console.print(self._shown(line.rstrip()), soft_wrap=True)

    def table(
        self, columns: Iterable[TableColumn], title: str = "", bold_row: int | None = None
    ) -> None:
        self.gap()
        if title:
            self.say(title)
        shown = [
            TableColumn(
                self._shown(column.header), list(map(self._shown, column.cells)), column.is_text
            )
            for column in columns
        ]
        for at, grid in enumerate(grids(shown, self.width)):
            if at:
                self.gap()
            self.console.print(_Table(grid, bold_row), crop=False)
