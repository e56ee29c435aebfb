"""The shortcuts that a task can take. Each is an identity, or an iteration run to rounding error.

A `Shortcut` gives predictions for the splits that it is sure of, and a mask of the rest; or None
for a task that it does not suit. To add one, write its function and list it in `SHORTCUTS`.
"""

from collections.abc import Callable

from cvboot.validation.shortcuts.downdates import by_downdates, by_shared_variables
from cvboot.validation.shortcuts.glm_steps import by_glm_steps
from cvboot.validation.shortcuts.running_sums import by_running_sums
from cvboot.validation.task import Predicted, Task

Shortcut = Callable[[Task], Predicted | None]

SHORTCUTS: tuple[Shortcut, ...] = (
    by_downdates,
    by_glm_steps,
    by_shared_variables,
    by_running_sums,
)
