"""Names for the kinds of array that pass between stages."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# NumPy's stubs lose the dtype through most arithmetic, so these name an intent only.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]
