"""--stat expressions: arithmetic on summaries of columns and on coefficients."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.evaluate import Value, numeric, require_listed
from cvboot.formula.frame import Frame
from cvboot.formula.syntax import Node, arguments, name_argument, parse
from cvboot.phrases import as_name, quote, suggest
from cvboot.resampling.draws import Draw, RowDraw
from cvboot.resampling.moment_errors import MomentErrors
from cvboot.resampling.moments import Sample
from cvboot.resampling.results import Replicates
from cvboot.resampling.shapes import MOMENTS, is_smooth, value_range
from cvboot.splits.units import Units

_QUANTILES = {"median": 0.5, "min": 0.0, "max": 1.0}
_BY_RANK = (*_QUANTILES, "quantile")
_PARAMETERS = {
    **dict.fromkeys(("mean", "sum", "var", "sd", *_QUANTILES), ("x",)),
    **dict.fromkeys(("cov", "cor"), ("x", "y")),
    "quantile": ("x", "probs"),
}
SUMMARIES = tuple(_PARAMETERS)


@dataclass(frozen=True)
class Stat:
    name: str
    node: Node

    @property
    def summaries(self) -> list[Node]:
        return [part for part in self.node.walk() if part.is_call(*SUMMARIES)]

    @property
    def coefficients(self) -> list[Node]:
        return [part for part in self.node.walk() if part.is_call("coef")]

    @property
    def leaves(self) -> list[Node]:
        """Its distinct summaries and coefficients."""
        return list(dict.fromkeys([*self.summaries, *self.coefficients]))

    @property
    def is_smooth_in_moments(self) -> bool:
        return is_smooth(self.node, *MOMENTS) and all(map(_is_fixed, self.summaries))

    def value(self, known: Mapping[Node, Floats]) -> Floats:
        """Given those of its leaves."""
        return numeric(self.node, partial(_scalar, known))

    def slopes(self, point: Floats, steps: Floats) -> Floats:
        """In each of its leaves, by central differences."""
        above, below = (
            self.value(dict(zip(self.leaves, point[:, None] + np.diag(move), strict=True)))
            for move in (steps, -steps)
        )
        return np.asarray((above - below) / (2 * steps))


def parse_stat(text: str) -> Stat:
    node = parse(text)
    name = node.text
    if node.is_operator("=") and node.args[0].kind in ("name", "text"):
        name, node = node.args[0].head, node.args[1]
    require_listed(node, (*SUMMARIES, "coef", "lag", "c"))
    stat = Stat(name, _with_quoted_coefficients(node))
    if not stat.summaries and not stat.coefficients:
        message = f"The statistic {quote(text)} summarises nothing."
        raise UsageError("syntax", message, 'write it like "mean(x)" or "median(x) / sd(x)".')
    return stat


def _with_quoted_coefficients(node: Node) -> Node:
    """A shell often strips the quotes from coef("x"), and x must not pass for a column."""
    if not node.is_call("coef"):
        return node.map(_with_quoted_coefficients)
    return replace(node, args=(Node("text", name_argument(node)),))


def coefficient_index(call: Node, names: Sequence[str]) -> int:
    written = "".join(call.args[0].head.split())
    for at, name in enumerate(names):
        if written in ("".join(name.split()), f"({name})"):
            return at
    message = f"The model has no coefficient {quote(written)}."
    raise UsageError("unknown_name", message, suggest(written, names, "coefficients"))


@dataclass(frozen=True)
class Statistics:
    """Evaluates statistics on draws. What does not depend on the draw is prepared once."""

    stats: Sequence[Stat]
    frame: Frame
    units: Units
    # Where each coef() is among the model's values.
    coefficients: Mapping[Node, int]
    # Inner ones first, as an outer one needs their values.
    summaries: Sequence[Node]
    # Of the summaries that hold no other.
    samples: Mapping[Node, Sample]
    by_sums: bool

    @classmethod
    def prepare(
        cls,
        stats: Sequence[Stat],
        table: Table,
        frame: Frame,
        units: Units,
        coefficient_names: Sequence[str],
        by_sums: bool,
    ) -> "Statistics":
        calls = [call for stat in stats for call in stat.coefficients]
        coefficients = {call: coefficient_index(call, coefficient_names) for call in calls}
        summaries = list(dict.fromkeys(call for stat in stats for call in stat.summaries[::-1]))
        bare = cls(stats, frame, units, coefficients, summaries, {}, by_sums)
        fixed = filter(_is_fixed, summaries)
        return replace(bare, samples={call: bare._fixed_sample(call, table) for call in fixed})

    @property
    def columns(self) -> dict[str, Floats]:
        """What the summaries read, by name and in row order."""
        return {
            arg.text: values
            for call, sample in self.samples.items()
            for arg, values in zip(call.args, sample.kept.T, strict=False)
        }

    @property
    def needs_counts(self) -> bool:
        """Whether sums are not enough, so that each resample costs a pass over the rows."""
        return any(
            not self.by_sums or call not in self.samples or call.head in _BY_RANK
            for call in self.summaries
        )

    def replicates(
        self, draw: Draw, model: Replicates | None, studentized: Sequence[Stat]
    ) -> Replicates:
        """Every statistic on every resample, given the model's replicates on them."""
        known: dict[Node, Floats] = {}
        own_se: dict[Node, Floats] = {}
        for call, at in self.coefficients.items():
            assert model is not None
            known[call] = model.values[:, at, None]
        with np.errstate(all="ignore"):
            for call in self.summaries:
                assert isinstance(draw, RowDraw)
                sample = self.samples.get(call) or self._sample(call, known)
                if call.head in _BY_RANK:
                    known[call] = sample.quantile(draw, _probability(call))[:, None]
                    continue
                moments = sample.moments(draw, self.by_sums)
                known[call] = np.clip(moments.value(call.head), *value_range(call))[:, None]
                if call.head == "mean" and any(stat.node == call for stat in studentized):
                    own_se[call] = sample.standard_error_of_mean(draw, moments)
            for stat in studentized:
                assert isinstance(draw, RowDraw)
                if stat.node not in own_se:
                    own_se[stat.node] = self._errors[stat].standard_errors(draw)
        values = np.hstack([stat.value(known) for stat in self.stats])
        blank = np.full(len(values), np.nan)
        se = np.column_stack([own_se.get(stat.node, blank) for stat in self.stats])
        return Replicates(values, se if studentized else None)

    @cached_property
    def _errors(self) -> dict[Stat, MomentErrors]:
        return {
            stat: MomentErrors({call: self.samples[call] for call in stat.leaves}, stat.value)
            for stat in self.stats
            if stat.is_smooth_in_moments
        }

    def mean_of(self, stat: Stat) -> Sample | None:
        """What is averaged, if the statistic is a plain mean."""
        return self.samples.get(stat.node) if stat.node.is_call("mean") else None

    def _on_rows(self, known: Mapping[Node, Floats], node: Node) -> Value | None:
        if node.is_operator("["):
            return numeric(node.args[0], partial(self._on_rows, known))
        return self.frame.values[node] if node.kind == "name" else known.get(node)

    def _sample(self, call: Node, known: Mapping[Node, Floats]) -> Sample:
        lookup = partial(self._on_rows, known)
        variables = _variables(call)
        inside = np.ones((1, len(self.frame)), bool)
        for condition in _conditions(call, variables):
            truth = numeric(condition, lookup)
            if not np.isin(truth[~np.isnan(truth)], (0, 1)).all() or not condition.columns():
                message = f"The subset {quote(condition.text)} is not a test of each row."
                raise UsageError("syntax", message, "write it like cost[arm == 'drug'].")
            inside = inside & (truth == 1)
        inside, *values = np.broadcast_arrays(inside, *(numeric(v, lookup) for v in variables))
        stacked = np.where(inside[..., None], np.stack(values, axis=-1), 0)
        return Sample(self.units, stacked, inside, self.frame.weights)

    def _fixed_sample(self, call: Node, table: Table) -> Sample:
        sample = self._sample(call, {})
        if not sample.inside.any():
            message = f"No row is in the subset of {quote(call.text)}."
            raise DataError("no_rows", message, "check the condition.")
        wild = ~(np.abs(sample.values[0]) < 1e150).all(axis=1)
        if wild.any():
            place = table.locate(int(self.frame.rows[wild.argmax()]))
            message = f"{call.text} meets a value that is not finite on {place}."
            raise DataError("not_finite", message, "correct the row, or take a subset: x[x > 0].")
        return sample


def _scalar(known: Mapping[Node, Floats], node: Node) -> Value | None:
    if node.kind == "name":
        message = f"{quote(node.text)} is a whole column, where one number is needed."
        raise UsageError("syntax", message, f"summarise it, as in mean({as_name(node.text)}).")
    return known.get(node)


def _variables(call: Node) -> list[Node]:
    names = _PARAMETERS[call.head]
    given = arguments(call, *names, required=len(names))
    return [given[name] for name in names if name != "probs"]


def tail_share(call: Node) -> float | None:
    """For a quantile, the share of values on its nearer side."""
    return min(_probability(call), 1 - _probability(call)) if call.head in _BY_RANK else None


def _probability(call: Node) -> float:
    if call.head in _QUANTILES:
        return _QUANTILES[call.head]
    node = arguments(call, "x", "probs", required=2)["probs"]
    p = float(numeric(node, lambda _: None))
    if not 0 <= p <= 1:
        message = f"The probability in {quote(call.text)} is {node.text}."
        raise UsageError("syntax", message, "give a fraction from 0 to 1, such as 0.9.")
    return p


def _is_fixed(call: Node) -> bool:
    return not any(part.is_call(*SUMMARIES, "coef") for arg in call.args for part in arg.walk())


def _conditions(call: Node, variables: list[Node]) -> frozenset[Node]:
    """The subset of a summary's columns. They must all have the same, to pair up row by row."""

    def of_columns(node: Node, conditions: frozenset[Node]) -> Iterator[frozenset[Node]]:
        if node.kind == "name":
            yield conditions
        elif node.is_operator("["):
            yield from of_columns(node.args[0], conditions | {node.args[1]})
        elif not node.is_call(*SUMMARIES, "coef"):
            yield from (found for arg in node.operands for found in of_columns(arg, conditions))

    subsets = {found for variable in variables for found in of_columns(variable, frozenset())}
    if len(subsets) != 1:
        problem = "mixes different subsets of rows" if subsets else "reads no column"
        hint = "give all its columns one subset, as in cor(x[g == 'a'], y[g == 'a'])."
        raise UsageError("syntax", f"{quote(call.text)} {problem}.", hint)
    return subsets.pop()
