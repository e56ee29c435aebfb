"""What reports call models, and which of many coefficients they list."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

from cvboot.phrases import counted, listing
from cvboot.report.formatting import unbroken, whole
from cvboot.report.layout import width_of
from cvboot.validation.results import ModelResult

_LEVEL = re.compile(r"\[.*?\](?=:|$)", re.DOTALL)
# A factor with no more levels than this is listed like any other term.
_FEW_LEVELS = 6


class Labelled(NamedTuple):
    """What names a model in a JSON result."""

    label: str
    formula: str
    ar: int | None


@dataclass(frozen=True)
class ModelNames:
    by_label: Mapping[str, str]
    # The letter of each formula; empty where they are written out.
    letters: Mapping[str, str]

    def __call__(self, label: str) -> str:
        """A benchmark keeps its label."""
        return self.by_label.get(label, label)

    @property
    def legend(self) -> list[str]:
        return [f"{letter}: {unbroken(formula)}" for formula, letter in self.letters.items()]


def variant(model: ModelResult | Labelled, with_order: bool) -> list[str]:
    """What tells a model from others of its formula: its degree, penalty or AR order."""
    parts = [part for part in model.label.removeprefix(model.formula).split(", ") if part]
    order = f"AR({model.ar})"
    return [*parts, order] if with_order and order not in parts else parts


def name_models(models: Sequence[ModelResult | Labelled], room: int) -> ModelNames:
    """Formulas become A, B, C where a name would be wider than `room`."""
    with_order = len({model.ar for model in models}) > 1
    formulas = list(dict.fromkeys(model.formula for model in models))

    def names(called: Mapping[str, str]) -> dict[str, str]:
        return {
            model.label: ", ".join(
                [called[model.formula]] * model.label.startswith(model.formula)
                + variant(model, with_order)
            )
            for model in models
        }

    written = names({formula: unbroken(formula) for formula in formulas})
    if max(map(width_of, written.values())) <= room:
        return ModelNames(written, {})
    if len(formulas) == 1:
        # The heading has it.
        return ModelNames(names({formulas[0]: "model"}), {})
    letters = {
        formula: f"{ascii_uppercase[at % 26]}{at // 26 or ''}"
        for at, formula in enumerate(formulas)
    }
    return ModelNames(names(letters), letters)


def has_level(name: str) -> bool:
    return _LEVEL.search(name) is not None


def abridged(names: Iterable[str], most: int) -> tuple[set[str], str]:
    """The coefficients to list, and a count of the others. Large factors go first."""
    terms = {name: _LEVEL.sub("", name) for name in names}
    sizes, left, hidden = Counter(terms.values()), len(terms), set()
    for term, size in sizes.most_common():
        # Some of the only factor's levels say more than the intercept alone.
        if len(terms) > most and size > _FEW_LEVELS and left - size > 1:
            hidden.add(term)
            left -= size
    shown = set([name for name, term in terms.items() if term not in hidden][:most])
    rest = Counter(term for name, term in terms.items() if name not in shown)
    levels = {term: count for term, count in rest.items() if sizes[term] > _FEW_LEVELS}
    others = rest.total() - sum(levels.values())
    counts = [count_levels(levels), counted(others, "other coefficient") * bool(others)]
    return shown, " and ".join(filter(None, counts))


def count_levels(levels: Mapping[str, int]) -> str:
    return listing(f"{counted(count, 'level')} of {whole(term)}" for term, count in levels.items())
