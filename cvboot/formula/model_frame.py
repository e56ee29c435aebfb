"""Formulas on one table: the rows and the response that they share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cvboot import limits, options
from cvboot.arrays import Bools
from cvboot.data.source import Wanted
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.errors import UsageError
from cvboot.formula import rewrite
from cvboot.formula.centring import Mixing
from cvboot.formula.design import Design
from cvboot.formula.evaluate import as_numbers
from cvboot.formula.frame import Frame, gather
from cvboot.formula.response import (
    Response,
    Support,
    offset_of,
    read_response,
    scored_response,
    totals_of,
)
from cvboot.formula.scales import untransformed
from cvboot.formula.syntax import Node
from cvboot.formula.terms import Formula, build_formula, own_columns, parse_formula, split_at_bar
from cvboot.formula.variables import FACTORS, OF_FACTORS, SERIES_FUNCTIONS


def has_lag(trees: Iterable[Node]) -> bool:
    """Whether formulas or statistics, as written, need the rows in order."""
    return any(part.is_call(*SERIES_FUNCTIONS) for tree in trees for part in tree.walk())


@dataclass(frozen=True)
class Formulas:
    """A run's formulas as they were written, before there is a table."""

    trees: Sequence[Node]
    # Those of --degree, or just None; and the predictor that they apply to.
    degrees: Sequence[int | None] = (None,)
    poly: str | None = None
    # The value of --by, whose columns `.` leaves out.
    by: str | None = None
    # The column of --weights.
    weights: str | None = None

    @classmethod
    def parse(
        cls,
        texts: Sequence[str],
        degree: object,
        poly: str | None,
        by: str | None,
        weights: str | None,
    ) -> "Formulas":
        degrees = options.whole_numbers("--degree", degree, limits.DEGREE)
        options.refuse(poly and not degrees, "--poly has no effect alone.", "add --degree.")
        if len(texts) * max(len(degrees), 1) > limits.MODELS:
            message = f"Formulas times degrees is more than {limits.MODELS} models."
            raise UsageError("limit", message, "compare fewer at a time.")
        return cls([parse_formula(text) for text in texts], degrees or (None,), poly, by, weights)

    def __len__(self) -> int:
        """The number of models."""
        return len(self.trees) * len(self.degrees)

    @property
    def has_degrees(self) -> bool:
        return self.degrees[0] is not None

    def wanted(self, others: Iterable[Node] = ()) -> Wanted:
        """The columns that the formulas and some `others` read."""
        names = [column.head for tree in (*self.trees, *others) for column in tree.columns()]
        hint = 'give a formula, such as "y ~ x", or a statistic of a column: --stat "mean(y)".'
        options.refuse(set(names) <= {"."}, "The command names no column of the data.", hint)
        parts = (part for tree in self.trees for part in tree.walk())
        calls = [part for part in parts if part.is_call(*FACTORS, *OF_FACTORS)]
        calls += [effects for tree in self.trees if (effects := split_at_bar(tree)[1])]
        factors = [column.head for call in calls for column in call.columns()]
        names += [self.weights] if self.weights else []
        return Wanted([name for name in names if name != "."], factors, all_columns="." in names)

    def on(
        self,
        table: Table,
        support: Support,
        reserved: Sequence[str],
        others: Iterable[Node] = (),
        forecasts: bool = False,
    ) -> "ModelFrame":
        """`.` leaves out the time and the `reserved` labels. Rows also need values for `others`.

        Only a run that `forecasts` can undo the differences of a response.
        """
        labels = [*reserved, self.by] if self.by else reserved
        left_out = {part for name in labels for part in table.parts(name, ":")}
        left_out.update(table.parts(table.time, ",") if table.time else ())
        left_out.update([table.resolve(self.weights)] if self.weights else ())
        formulas = [build_formula(tree, table, left_out) for tree in self.trees]
        if forecasts:
            others = [*others, *(node for each in formulas for node in each.past_responses)]
        else:
            _refuse_differences(self.trees)
        scored = scored_response(formulas, support)
        nodes = [scored, *(node for formula in formulas for node in formula.nodes), *others]
        if self.weights and own_columns(scored) == {table.resolve(self.weights)}:
            message = f"The weights {self.weights} are the response, which a model cannot know."
            raise UsageError("leak", message, "weigh by another column, or model log(y).")
        frame = gather(table, nodes, self.weights, totals_of(scored))
        response = read_response(scored, frame, table, support)
        if (highest := self.degrees[-1]) is not None:
            for at, formula in enumerate(formulas):
                factor = rewrite.polynomial_factor(formula, self.poly, frame, table)
                formulas[at] = rewrite.with_degree(formula, factor, highest)
        return ModelFrame(table, formulas, self.degrees, frame, scored, response)


def _refuse_differences(trees: Iterable[Node]) -> None:
    for response in (tree.args[0] for tree in trees):
        options.refuse(
            response.is_call("diff"),
            f"Only lfo can undo the differences in the response {response.text}.",
            f"use lfo; or to model the changes themselves, write I({response.text}).",
        )


@dataclass(frozen=True)
class ModelFrame:
    table: Table
    # Each at the highest of `degrees`.
    formulas: Sequence[Formula]
    degrees: Sequence[int | None]
    frame: Frame
    # What all the models are scored on, which has no offset: its node, and its values.
    scored: Node
    response: Response

    def simplified(self) -> "ModelFrame":
        """For runs that judge predictions, and so need only the span of each model."""
        return replace(self, formulas=list(map(rewrite.without_needless_learning, self.formulas)))

    def subset(self, keep: Bools) -> "ModelFrame":
        if keep.all():
            return self
        return replace(self, frame=self.frame.subset(keep), response=self.response[keep])

    def design(
        self, formula: Formula, mixing: Mixing = Mixing.ANY, most_dummies: float = math.inf
    ) -> Design:
        response = replace(self.response, offset=offset_of(formula, self.frame))
        if formula.response != self.scored:
            response = replace(
                response,
                values=as_numbers(self.frame.values[formula.response], formula.response),
                original=response.values,
                transform=untransformed(formula.response)[1],
            )
        return Design.of(formula, self.frame, response, mixing, most_dummies)

    @property
    def remarks(self) -> list[str]:
        if all(formula.response == self.scored for formula in self.formulas):
            return []
        return [f"All models are scored on the scale of {self.scored.text}."]

    def label(self, formula: Formula, degree: int | None, *more: str) -> str:
        """The shortest name that tells a model from the others."""
        parts = list(more) if degree is None else [f"degree {degree}", *more]
        return ", ".join([formula.text, *parts] if len(self.formulas) > 1 or not parts else parts)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [diagnostic for formula in self.formulas for diagnostic in formula.diagnostics]
