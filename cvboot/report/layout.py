"""Fit text and tables into a width, without cutting a number or breaking a name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len

from cvboot.report.formatting import NO_BREAK

GAP = "  "
# Text that is any narrower reads worse than a table in two parts.
_LEAST_TEXT = 12
# Where a word that is wider than the page may break after all, from the least harm to the most:
# before its value, between its terms (not in 1e+05 or 1,000), and at a space in a name.
_JOINTS = [re.compile(joint) for joint in ("(?==)", r"(?<=[+*:,])(?!\d)", f"(?<={NO_BREAK})")]


@dataclass(frozen=True)
class TableColumn:
    header: str
    cells: Sequence[str]
    # Text may wrap between its words. A number is set to the right, and never wraps.
    is_text: bool = False

    @property
    def widest(self) -> int:
        return max(map(width_of, (self.header, *self.cells)))

    @property
    def widest_word(self) -> int:
        cells = (self.header, *self.cells)
        return max(width_of(word) for cell in cells for word in cell.split(" "))

    def lines(self, cell: str, width: int) -> list[str]:
        """The cell, wrapped and padded to this width."""
        if not self.is_text:
            return [" " * (width - width_of(cell)) + cell]
        lines = [cell] if width_of(cell) <= width else wrapped(cell, width)
        return [line + " " * (width - width_of(line)) for line in lines]


def width_of(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def wrapped(text: str, width: int) -> list[str]:
    """A no-break space keeps its words on one line, if any line can hold them."""
    lines: list[str] = []
    for word in text.split(" "):
        for at, piece in enumerate(_pieces(word, width, _JOINTS)):
            joint = "" if at else " "
            if lines and width_of(lines[-1] + joint + piece) <= width:
                lines[-1] += joint + piece
            else:
                lines.append(piece)
    return lines


def _pieces(word: str, width: int, joints: Sequence[re.Pattern[str]]) -> list[str]:
    if width_of(word) <= width or not joints:
        return [word]
    return [piece for part in joints[0].split(word) for piece in _pieces(part, width, joints[1:])]


def span(widths: Sequence[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def room_beside(columns: Sequence[TableColumn], available: int) -> int:
    """What these columns leave for one more."""
    return max(_LEAST_TEXT, available - span([0, *(column.widest for column in columns)]))


@dataclass(frozen=True)
class Grid:
    """Columns that stand side by side. rich's own table cuts numbers that do not fit, and is too
    slow for a row for each of 100,000 folds.
    """

    columns: Sequence[TableColumn]
    widths: Sequence[int]
    available: int

    def row(self, cells: Sequence[str]) -> str:
        """A name that is too long for its column gets a line of its own."""
        cells, above, below = list(cells), [], []
        for at, column in enumerate(self.columns):
            if column.is_text and self._overhangs(cells[at], self.widths[at]):
                if at:
                    below += [GAP + line for line in wrapped(cells[at], self.available - len(GAP))]
                else:
                    above += wrapped(cells[at], self.available)
                cells[at] = ""
        lines = (
            GAP.join(
                part or " " * width for part, width in zip(parts, self.widths, strict=True)
            ).rstrip()
            for parts in zip_longest(*map(TableColumn.lines, self.columns, cells, self.widths))
        )
        return "\n".join([*above, *lines, *below]).replace(NO_BREAK, " ")

    @staticmethod
    def _overhangs(cell: str, width: int) -> bool:
        return width_of(cell) > width and max(map(width_of, cell.split(" "))) > width


def grids(columns: Sequence[TableColumn], available: int) -> Iterator[Grid]:
    """Columns that do not fit go on in a further grid, which repeats the first."""
    widest = [column.widest for column in columns]
    least = [
        min(width, _LEAST_TEXT) if column.is_text else width
        for column, width in zip(columns, widest, strict=True)
    ]
    parts = [[0]]
    for at in range(1, len(columns)):
        if len(parts[-1]) > 1 and span([least[each] for each in (*parts[-1], at)]) > available:
            parts.append([0])
        parts[-1].append(at)
    for part in parts:
        own, widths, floors = (
            [columns[at] for at in part],
            [widest[at] for at in part],
            [least[at] for at in part],
        )
        if span(widths) > available:
            words = [
                max(floor, column.widest_word) if column.is_text else floor
                for column, floor in zip(own, floors, strict=True)
            ]
            widths = _narrowed(_narrowed(widths, words, available), floors, available)
        yield Grid(own, widths, available)


def _narrowed(widths: Sequence[int], floors: Sequence[int], available: int) -> list[int]:
    """The widest gives way first."""
    widths = list(widths)
    for _ in range(min(span(widths) - available, sum(widths) - sum(floors))):
        spare = (at for at, width in enumerate(widths) if width > floors[at])
        widths[max(spare, key=widths.__getitem__)] -= 1
    return widths
