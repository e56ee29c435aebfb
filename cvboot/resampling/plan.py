"""What a bootstrap is asked to do."""

from dataclasses import dataclass

from cvboot import limits, options
from cvboot.options import refuse, refuse_clash
from cvboot.resampling.results import IntervalKind
from cvboot.resampling.schemes import SCHEMES, Innovations, Pairs, Scheme


@dataclass(frozen=True)
class ResamplingPlan:
    scheme: type[Scheme] = Pairs
    resamples: int = 10_000
    block_length: int | None = None
    group: str | None = None
    stratify: str | None = None
    time: str | None = None
    ci: IntervalKind = IntervalKind.AUTO
    level: float = 0.95

    @classmethod
    def parse(
        cls,
        method: str | None,
        ar: object,
        resamples: object,
        block_length: object,
        group: str | None,
        stratify: str | None,
        time: str | None,
        ci: object,
        level: object,
    ) -> "ResamplingPlan":
        """From the options of these names."""
        refuse(
            ar is not None and str(ar) != "1", f"--ar is {ar}.", "the bootstrap supports --ar 1."
        )
        plan = cls(
            Innovations
            if ar is not None
            else options.choice("--method", Pairs.name if method is None else method, SCHEMES),
            options.whole_number("--resamples", resamples, 2, limits.RESAMPLES),
            options.optional_whole_number("--block-length", block_length, 1),
            group,
            stratify,
            time,
            options.choice("--ci", ci, {kind.value: kind for kind in IntervalKind}),
            options.fraction("--level", level, 0.95),
        )
        given = {"--method": method, "--group": group, "--stratify": stratify}
        for option, why in plan.scheme.refuses.items():
            refuse_clash(plan.option, True, {option: given[option]}, why)
        return plan

    def __post_init__(self) -> None:
        refuse_clash(
            f"--ci {self.ci}",
            self.ci in (IntervalKind.BCA, IntervalKind.JACKKNIFE, IntervalKind.WILSON),
            {self.option: self.scheme.is_serial},
            "it needs independent rows or groups; use --ci student or percentile.",
        )
        hint = "add --method block or --method stationary."
        refuse(
            self.block_length and not self.scheme.has_blocks, "--block-length has no effect.", hint
        )
        refuse(
            self.group and self.group == self.stratify,
            "--group and --stratify name the same column.",
            "groups are drawn within strata, so each stratum needs several groups.",
        )

    @property
    def option(self) -> str:
        """The one that chose the scheme."""
        return "--ar" if self.scheme is Innovations else f"--method {self.scheme.name}"

    @property
    def has_independent_rows(self) -> bool:
        return not (self.group or self.scheme.is_serial)

    @property
    def chooses_interval(self) -> bool:
        """Whether a statistic gets the interval that suits it, unless it has the one asked for."""
        return self.ci in (IntervalKind.AUTO, IntervalKind.JACKKNIFE, IntervalKind.WILSON)
