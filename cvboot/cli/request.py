"""One command line, parsed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cvboot.settings import (
    Fitting,
    Forecasting,
    LeavingOut,
    Polynomial,
    Reading,
    Resampling,
    Run,
    Scoring,
    Splitting,
    refuse,
)


@dataclass(frozen=True)
class Request:
    command: str
    data: Path
    formulas: Sequence[str]
    plan: Splitting | LeavingOut | Forecasting | Resampling
    polynomial: Polynomial
    run: Run
    reading: Reading
    scoring: Scoring = field(default_factory=Scoring)
    fitting: Fitting = field(default_factory=Fitting)

    def __post_init__(self) -> None:
        is_twice = str(self.data) == str(self.test_file) == "-"
        refuse(is_twice, "Standard input cannot be both DATA and --test.", "save one to a file.")
        refuse(
            self.run.by and self.scoring.per_fold and not self.run.json,
            "--per-fold has no effect on the one table of --by.",
            "add --json.",
        )

    @property
    def test_file(self) -> Path | None:
        return self.plan.test if isinstance(self.plan, Splitting) else None

    @property
    def csv_file(self) -> Path | None:
        return (
            self.plan.replicates if isinstance(self.plan, Resampling) else self.scoring.predictions
        )

    def columns(self, *roles: str) -> list[str]:
        """The columns that --by and these options may mean: a:b is one, or else a and b."""
        given = {"by": self.run.by} | {role: getattr(self.plan, role, None) for role in roles}
        names = []
        for role, value in given.items():
            if value:
                names += [value, *value.split("," if role == "time" else ":")]
        return [name for name in dict.fromkeys(names) if name]
