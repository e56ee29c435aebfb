"""How each training set is fitted, and what a model's fits give on one round."""

from dataclasses import dataclass, field

from cvboot.arrays import Floats
from cvboot.formula.columns import term_name
from cvboot.models.fit import Fit
from cvboot.models.fitter import Fitter
from cvboot.models.predictive import Predictive
from cvboot.settings import Metric
from cvboot.validation.results import Fitted


@dataclass(frozen=True)
class Procedure:
    """How each training set is fitted, and what is kept of it."""

    fitter: Fitter
    metric: Metric
    is_student: bool
    always_refits: bool
    keeps_train_scores: bool = False
    keeps_parameters: bool = False

    @property
    def needs_noise(self) -> bool:
        """Whether a fit without residuals is of no use."""
        return self.metric is Metric.LOG_SCORE


@dataclass
class HeldOut:
    """One model on one round."""

    predictive: Predictive
    train_score: Floats
    fitted: dict[int, Fitted] = field(default_factory=dict)
    # Why folds have no predictions, by fold.
    failures: dict[int, str] = field(default_factory=dict)


def describe(fit: Fit, with_parameters: bool = True) -> Fitted:
    terms = fit.basis.design.formula.terms
    chosen = None if fit.terms is None else [term_name(terms[at]) for at in fit.terms]
    return Fitted(fit.parameters() if with_parameters else {}, chosen, fit.alpha)
