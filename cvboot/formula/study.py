"""Formulas on one table: the rows and the response that they share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from cvboot import diagnostics, limits
from cvboot.arrays import Bools
from cvboot.data.table import Table
from cvboot.errors import UsageError
from cvboot.formula import rewrite
from cvboot.formula.centring import Mixing
from cvboot.formula.design import Design
from cvboot.formula.frame import Frame, gather
from cvboot.formula.response import Response, read_response
from cvboot.formula.syntax import Node
from cvboot.formula.terms import Formula, build_formula
from cvboot.settings import Family, Polynomial


def has_lag(trees: Iterable[Node]) -> bool:
    """Whether formulas or statistics, as written, read earlier rows."""
    return any(part.is_call("lag") for tree in trees for part in tree.walk())


@dataclass(frozen=True)
class Study:
    table: Table
    # Each at the highest of `degrees`.
    formulas: Sequence[Formula]
    degrees: Sequence[int | None]
    frame: Frame
    response: Response

    @classmethod
    def of(
        cls,
        trees: Sequence[Node],
        table: Table,
        polynomial: Polynomial,
        family: Family,
        reserved: Sequence[str | None],
        others: Iterable[Node] = (),
    ) -> "Study":
        """`.` leaves out the time and `reserved` labels. Rows also need values for `others`."""
        degrees: Sequence[int | None] = polynomial.degrees or [None]
        if len(trees) * len(degrees) > limits.MODELS:
            message = f"Formulas times degrees is more than {limits.MODELS} models."
            raise UsageError("limit", message, "compare fewer at a time.")
        left_out = {part for name in reserved if name for part in table.parts(name, ":")}
        left_out.update(table.parts(table.time, ",") if table.time else ())
        formulas = [build_formula(tree, table, left_out) for tree in trees]
        nodes = [*(node for formula in formulas for node in formula.nodes), *others]
        frame = gather(table, nodes)
        response = read_response(formulas, frame, table, family)
        if polynomial.degrees:
            for at, formula in enumerate(formulas):
                factor = rewrite.polynomial_factor(formula, polynomial.poly, frame, table)
                formulas[at] = rewrite.with_degree(formula, factor, polynomial.degrees[-1])
        return cls(table, formulas, degrees, frame, response)

    def simplified(self) -> "Study":
        """For runs that judge predictions, and so need only the span of each model."""
        return replace(self, formulas=list(map(rewrite.without_needless_learning, self.formulas)))

    def subset(self, keep: Bools) -> "Study":
        if keep.all():
            return self
        response = replace(self.response, values=self.response.values[keep])
        return replace(self, frame=self.frame.subset(keep), response=response)

    def design(self, formula: Formula, mixing: Mixing = Mixing.ANY) -> Design:
        return Design.of(formula, self.frame, self.response.values, mixing)

    def label(self, formula: Formula, degree: int | None, *more: str) -> str:
        """The shortest name that tells a model from the others."""
        parts = [*([] if degree is None else [f"degree {degree}"]), *more]
        return ", ".join([formula.text, *parts] if len(self.formulas) > 1 or not parts else parts)

    @property
    def diagnostics(self) -> list[diagnostics.Diagnostic]:
        return [diagnostic for formula in self.formulas for diagnostic in formula.diagnostics]
