"""The running sums of many short series at once.

A short series spends its time in calls on tiny arrays. So those with the same model are put end to
end, as one long series in which no window reaches back into the series before its own.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.categories import Categories
from cvboot.errors import CvbootError
from cvboot.formula.design import Design
from cvboot.formula.frame import Frame
from cvboot.models.ar.forecast import OriginFits
from cvboot.models.shortcuts.running import fit_origins
from cvboot.models.shortcuts.windows import Windows
from cvboot.splits.origins import Origins
from cvboot.validation.shortcuts.running_sums import by_running_sums
from cvboot.validation.task import HeldOut, OriginTask, Predicted

Key = TypeVar("Key")

# Wider sums are work enough for each call.
_MOST_COLUMNS = 32


def predict_stacked(tasks: Mapping[Key, OriginTask]) -> dict[Key, Predicted]:
    """For the tasks that have others like them, unless more than predictions is to be kept."""
    found: dict[Key, Predicted] = {}
    plain = {key: task for key, task in tasks.items() if not task.scoring.keeps_train_scores}
    for keys, stack in _stacks(plain):
        # A task meets any error again when it is predicted alone.
        with suppress(CvbootError):
            if predicted := by_running_sums(stack):
                (held,), unsure = predicted
                ends = np.cumsum([len(tasks[key].origins) for key in keys]).tolist()
                for key, own in zip(keys, map(slice, [0, *ends], ends), strict=True):
                    found[key] = (
                        [HeldOut(held.predictive[own], held.train_scores[own])],
                        unsure[own],
                    )
    return found


def search_stacked(tasks: Mapping[Key, OriginTask]) -> dict[Key, Floats]:
    """The AR coefficients at the one origin of each task that has others like it, where sure."""
    found: dict[Key, Floats] = {}

    def keep(keys: Sequence[Key], which: Ints, fits: OriginFits, sure: Bools) -> None:
        found.update(zip((keys[at] for at in which[sure]), fits.ar[sure], strict=True))

    for keys, stack in _stacks(tasks):
        windows = Windows.of(stack.path.design, stack.path.spec.ar or 0, stack.origins)
        fit_origins(windows, partial(keep, keys))
    return found


def _stacks(tasks: Mapping[Key, OriginTask]) -> Iterator[tuple[list[Key], OriginTask]]:
    """Each set of like tasks, and the one task that they make together."""
    alike: list[list[Key]] = []
    for key, task in tasks.items():
        design = task.path.design
        # Knots and the like belong to one series.
        if design.is_learned or design.width > _MOST_COLUMNS or task.path.spec.refit:
            continue
        if keys := next((each for each in alike if _are_alike(tasks[each[0]], task)), None):
            keys.append(key)
        else:
            alike.append([key])
    for keys in alike:
        if len(keys) > 1:
            first, origins = tasks[keys[0]], Origins.end_to_end([tasks[k].origins for k in keys])
            design = _end_to_end([tasks[key].path.design for key in keys], origins)
            yield keys, OriginTask(replace(first.path, design=design), first.scoring, origins)


def _are_alike(first: OriginTask, second: OriginTask) -> bool:
    ours, theirs = first.path.design, second.path.design
    return (
        first.path.spec == second.path.spec
        and ours.columns == theirs.columns
        and ours.formula == theirs.formula
        and [each.levels for each in ours.categories.values()]
        == [each.levels for each in theirs.categories.values()]
    )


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
