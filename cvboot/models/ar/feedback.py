"""The parts of a model that read the response's past, and so its own forecasts further ahead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.errors import UsageError
from cvboot.formula.basis import Basis
from cvboot.formula.design import Design
from cvboot.formula.differences import LagWeights, lag_weights, lagged
from cvboot.formula.evaluate import as_numbers
from cvboot.formula.syntax import Node
from cvboot.formula.variables import is_learned
from cvboot.phrases import quote


@dataclass(frozen=True)
class Feedback:
    """The columns and offsets with a lag shorter than the horizon. Each is Σₖ cₖ yₜ₋ₖ."""

    design: Design
    columns: Mapping[int, LagWeights]
    offsets: Mapping[Node, LagWeights]

    @classmethod
    def of(cls, design: Design, horizon: int) -> "Feedback":
        formula = design.formula

        def weights(name: str, nodes: Sequence[Node], is_plain: bool) -> LagWeights | None:
            lag = min((k for node in nodes for k in formula.lags_response(node)), default=horizon)
            if lag >= horizon:
                return None
            found = lag_weights(nodes[0], formula.response) if is_plain else None
            if found and (len(found) == 1 or not is_learned(formula.response)):
                return found
            message = (
                f"{horizon} steps ahead, {quote(name)} is itself a forecast, and the model is not "
                "linear in it."
            )
            hint = f"use plain lag({formula.response.text}, k) terms, or --horizon {lag}."
            raise UsageError("usage", message, hint)

        columns = {}
        for at, column in enumerate(design.columns):
            powers, levels = column.monomial.powers, column.monomial.levels
            nodes = [variable.node for variable, _ in powers] + [node for node, _ in levels]
            is_plain = not levels and [power for _, power in powers] == [1]
            if found := weights(column.name, nodes, is_plain):
                columns[at] = found
        offsets = {
            node: found
            for node in formula.offsets
            if (found := weights(f"offset({node.text})", [node], True))
        }
        return cls(design, columns, offsets)

    def __bool__(self) -> bool:
        return bool(self.columns or self.offsets)

    def slopes(self, basis: Basis, coefficients: Floats) -> dict[int, Floats]:
        """For each lag, how far a forecast moves with the response so many steps before it."""
        parts = [
            (coefficients[..., at] / _unit(basis, at), own) for at, own in self.columns.items()
        ]
        parts += [(np.ones(1), self.offsets[n]) for n in self._offsets if n in self.offsets]
        slopes: dict[int, Floats] = {}
        for coefficient, weights in parts:
            for lag, weight in weights.items():
                slopes[lag] = slopes.get(lag, 0) + weight * coefficient
        return slopes

    def predictors(self, basis: Basis, rows: Ints, means: Sequence[Floats]) -> Floats:
        """X at `rows`, (width, *rows.shape), given the forecasts of the steps since the origin."""
        x = basis.predict_block(rows)
        for at, weights in self.columns.items():
            if min(weights) <= len(means):
                x[at] = _working(basis, at, self._value(weights, rows, means))
        return x

    def offset(self, rows: Ints, means: Sequence[Floats]) -> Floats | float:
        """The sum of the offsets at `rows`, given the same."""
        total: Floats | float = 0.0
        for node in self._offsets:
            weights = self.offsets.get(node)
            is_fed = weights and min(weights) <= len(means)
            total += (
                self._value(weights, rows, means) if weights and is_fed else self._read(node, rows)
            )
        return total

    @property
    def _offsets(self) -> Sequence[Node]:
        return self.design.formula.offsets

    def _value(self, weights: LagWeights, rows: Ints, means: Sequence[Floats]) -> Floats:
        """It is built anew, not corrected, so that no response after the origin is ever read."""
        response = self.design.formula.response
        parts = (
            weight * (means[-lag] if lag <= len(means) else self._read(lagged(response, lag), rows))
            for lag, weight in weights.items()
        )
        return np.asarray(sum(parts))

    def _read(self, node: Node, rows: Ints) -> Floats:
        return as_numbers(self.design.frame.values[node], node)[rows]


def _working(basis: Basis, column: int, values: Floats) -> Floats:
    """What a column that is linear in one variable would hold at these values."""
    ((variable, raw, _),) = basis.design.plan[0][column].powers
    polynomials = basis.polynomials[variable]
    return values / polynomials.size if raw else polynomials.linear(values)


def _unit(basis: Basis, column: int) -> Floats:
    ((variable, raw, _),) = basis.design.plan[0][column].powers
    return basis.polynomials[variable].size if raw else basis.polynomials[variable].spread
