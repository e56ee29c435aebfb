"""Names for the kinds of array that pass between stages."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Instants: TypeAlias = NDArray[np.datetime64]
# Floats or instants, which `are_instants` tells apart. Most code can treat them alike.
Times: TypeAlias = NDArray[Any]
# Positions of rows. A slice reads them in place.
Rows: TypeAlias = Ints | slice
# Whatever can go between an array's brackets.
Index: TypeAlias = Rows | Bools | int | tuple[Rows | Bools | int, ...]
# For a function that gives back the kind of array that it is given.
Scalar = TypeVar("Scalar", bound=np.generic)

EVERY_ROW = slice(None)
