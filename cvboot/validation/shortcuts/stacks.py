"""The running sums of many short series at once.

A short series spends its time in calls on tiny arrays. So those with the same model are put end to
end, as one long series in which no window reaches back into the series before its own.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.categories import Categories
from cvboot.errors import CvbootError
from cvboot.formula.design import Design
from cvboot.formula.frame import Frame
from cvboot.splits.origins import Origins
from cvboot.validation.shortcuts.running_sums import by_running_sums
from cvboot.validation.task import HeldOut, OriginTask, Predicted

Key = TypeVar("Key")

# Wider sums are work enough for each call.
_MOST_COLUMNS = 32


def by_stacking(tasks: Mapping[Key, OriginTask]) -> dict[Key, Predicted]:
    """For the tasks that have others like them."""
    stacks: list[list[Key]] = []
    for key, task in tasks.items():
        if not _can_stack(task):
            continue
        if stack := next((each for each in stacks if _are_alike(tasks[each[0]], task)), None):
            stack.append(key)
        else:
            stacks.append([key])
    found: dict[Key, Predicted] = {}
    for stack in stacks:
        if len(stack) > 1:
            # A task meets any error again when it is predicted alone.
            with suppress(CvbootError):
                found.update(zip(stack, _predict([tasks[key] for key in stack]), strict=False))
    return found


def _can_stack(task: OriginTask) -> bool:
    """Knots are learned from one series' rows, and scores of training rows are summed over them."""
    design, scoring = task.path.design, task.scoring
    keeps_more = scoring.keeps_train_scores or scoring.keeps_parameters
    return design.width <= _MOST_COLUMNS and not (
        design.is_learned or keeps_more or task.path.spec.refit
    )


def _are_alike(first: OriginTask, second: OriginTask) -> bool:
    ours, theirs = first.path.design, second.path.design
    return (
        first.path.spec == second.path.spec
        and ours.formula == theirs.formula
        and ours.columns == theirs.columns
        and [each.levels for each in ours.categories.values()]
        == [each.levels for each in theirs.categories.values()]
    )


def _predict(tasks: Sequence[OriginTask]) -> list[Predicted]:
    origins = Origins.end_to_end([task.origins for task in tasks])
    design = _end_to_end([task.path.design for task in tasks], origins)
    predicted = by_running_sums(
        OriginTask(replace(tasks[0].path, design=design), tasks[0].scoring, origins)
    )
    if predicted is None:
        return []
    (held,), unsure = predicted
    ends = np.cumsum([len(task.origins) for task in tasks]).tolist()
    return [
        ([HeldOut(held.predictive[own], held.train_scores[own])], unsure[own])
        for own in map(slice, [0, *ends], ends)
    ]


def _end_to_end(designs: Sequence[Design], origins: Origins) -> Design:
    first = designs[0]

    def of_responses(name: str) -> Floats | None:
        parts = [getattr(design.response, name) for design in designs]
        return None if parts[0] is None else np.concatenate(parts)

    response = replace(
        first.response,
        values=np.concatenate([design.response.values for design in designs]),
        weights=of_responses("weights"),
        offset=of_responses("offset"),
        original=of_responses("original"),
    )
    numbers = {
        node: np.concatenate([np.asarray(design.frame.values[node]) for design in designs])
        for node, column in first.frame.values.items()
        if not isinstance(column, Categories)
    }
    categories = {
        node: replace(own, codes=np.concatenate([each.categories[node].codes for each in designs]))
        for node, own in first.categories.items()
    }
    frame = Frame(origins.steps, {**categories, **numbers})
    return replace(first, frame=frame, response=response, categories=categories)
