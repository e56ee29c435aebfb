"""Paragraphs and tables on a terminal of any width and encoding. Text is never markup."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.style import Style

from cvboot.report.formatting import NO_BREAK, escape_controls

_IN_ASCII = str.maketrans(
    {"²": "2", "±": "+/-", "α": "alpha", "ρ": "rho", "σ": "sigma", "─": "-", "│": "|"}
    | dict.fromkeys("┌┐└┘├┤┬┴┼", "+")
)
_GAP = "  "
_BOLD = Style(bold=True)


@dataclass(frozen=True)
class TableColumn:
    header: str
    cells: Sequence[str]
    # Text may wrap between its words. A number is set to the right, and never wraps.
    is_text: bool = False

    @property
    def widest(self) -> int:
        return max(map(_width, (self.header, *self.cells)))

    @property
    def narrowest(self) -> int:
        if not self.is_text:
            return self.widest
        return max(_width(word) for cell in (self.header, *self.cells) for word in cell.split(" "))

    def lines(self, cell: str, width: int) -> list[str]:
        """The cell, wrapped and padded to this width."""
        if not self.is_text:
            return [" " * (width - _width(cell)) + cell]
        lines = [cell] if _width(cell) <= width else _wrapped(cell, width)
        return [line + " " * (width - _width(line)) for line in lines]


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _wrapped(text: str, width: int) -> list[str]:
    lines: list[str] = []
    for word in text.split(" "):
        if lines and _width(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


@dataclass(frozen=True)
class _Table:
    """A rich renderable. rich's own table cuts numbers that do not fit, and is too slow for a row
    for each of 100,000 folds.
    """

    columns: Sequence[TableColumn]
    bold_row: int | None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        widths = self._widths(options.max_width)
        yield Segment(self._row([column.header for column in self.columns], widths), _BOLD)
        rule = "-" if options.ascii_only else "─"
        yield Segment(f"\n{rule * (sum(widths) + len(_GAP) * (len(widths) - 1))}\n")
        for at, cells in enumerate(zip(*(column.cells for column in self.columns), strict=True)):
            yield Segment(self._row(cells, widths), _BOLD if at == self.bold_row else None)
            yield Segment.line()

    def _widths(self, available: int) -> list[int]:
        """The widest text gives way first. If that is not enough, the table runs past the edge."""
        widths = [column.widest for column in self.columns]
        excess = sum(widths) + len(_GAP) * (len(widths) - 1) - available
        if excess > 0:
            least = [column.narrowest for column in self.columns]
            for _ in range(min(excess, sum(widths) - sum(least))):
                spare = (at for at, width in enumerate(widths) if width > least[at])
                widths[max(spare, key=widths.__getitem__)] -= 1
        return widths

    def _row(self, cells: Sequence[str], widths: Sequence[int]) -> str:
        blocks = map(TableColumn.lines, self.columns, cells, widths)
        lines = (
            _GAP.join(
                part or " " * width for part, width in zip(parts, widths, strict=True)
            ).rstrip()
            for parts in zip_longest(*blocks)
        )
        return "\n".join(lines).replace(NO_BREAK, " ")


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
            text = text.replace(NO_BREAK, " ").translate(_IN_ASCII)
            text = text.encode(encoding, "backslashreplace").decode(encoding)
        return text

    def say(self, text: str, style: str = "") -> None:
        """A no-break space keeps its words on one line. No word or number is ever broken."""
        lines = textwrap.wrap(
            escape_controls(text), self.width, break_long_words=False, break_on_hyphens=False
        )
        for line in lines:
            self.console.print(
                self._shown(line.replace(NO_BREAK, " ")), style=style, soft_wrap=True
            )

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
        self.console.print(_Table(shown, bold_row), crop=False)
