"""Cross-validation and bootstrap for a table and an R-style formula.

    import cvboot
    result = cvboot.cv(frame, "mpg ~ horsepower", degree="1-10")
    print(result)

Importing it is light: NumPy, pandas and statsmodels wait for the first call.
"""

from cvboot.api import bootstrap, cv, lfo, loocv
from cvboot.errors import CvbootError
from cvboot.result import Result
from cvboot.version import __version__

__all__ = ["CvbootError", "Result", "__version__", "bootstrap", "cv", "lfo", "loocv"]
