"""Sizes past which input is refused. docs/input.md lists them."""

DESIGN_COLUMNS = 5_000
DEGREE = 30
AR_ORDER = 24
HORIZON = 1_000
MODELS = 200
REPEATS = 1_000
RESAMPLES = 10_000_000
# Resamples times statistics: exact quantiles need every replicate.
REPLICATE_VALUES = 100_000_000
# Origins times horizons, and the rows held out over all subsets of --leave-out.
PREDICTIONS = 100_000_000
LEAVE_OUT_SUBSETS = 10_000
NESTED_FOLDS = 2_000
SERIES_STEPS = 50_000_000
EXPRESSION_LENGTH = 50_000
EXPRESSION_DEPTH = 60
LINES_ABOVE_HEADER = 1_000
LINE_BYTES = 2**22
UNPACKED_BYTES = 8 * 2**30
# Real tables pack some 3 to 50 times. Small files may pack any amount.
UNPACKED_RATIO = 200
UNPACKED_ANY_RATIO_BYTES = 128 * 2**20
