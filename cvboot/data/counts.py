"""How a run's rows were accounted for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RowCounts:
    source: str
    read: int
    used: int
    # Usable, and due to be held out, but given no score.
    unscored: int = 0

    @property
    def dropped(self) -> int:
        return self.read - self.used
