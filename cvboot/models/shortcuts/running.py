"""OLS and AR errors at every origin in linear time, from running sums of products.

Sums are never subtracted. The origins of a segment share a core of rows, and each window is that
core plus a suffix sum before it and a prefix sum after it. Every segment has its own basis, learned
from its first window, so that the sums stay well conditioned and hold nothing from the future.
A segment also ends where its windows learn other knots or levels. With a spline that is at every
origin, so each window is summed anew.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.basis import block_rows
from cvboot.formula.learned import window_classes
from cvboot.models.ar.forecast import OriginFits
from cvboot.models.shortcuts.sparse_windows import SparseBasis
from cvboot.models.shortcuts.windows import LocalBasis, Windows
from cvboot.models.sparse_grams import outer_products

# How far past its first window a basis is used, in windows. Origins that prove too far from their
# basis, as after a level shift or at a high degree, are tried again with the next.
_REACHES = (0.5, 0.06, 0.008)
_TASK_VALUES = 2**21
# So many origins cost no more than NumPy's overhead for one more task.
_FREE_PADDING = 200
# Of each segment in a block, or its products would cost more in overhead than in arithmetic.
_LEAST_TERMS = 256

# Origins, shaped (segments, origins); their fits; and which of those are sure.
Batch = tuple[Ints, OriginFits, Bools]
Task = Callable[[], Batch]


def fit_origins(windows: Windows, consume: Callable[[Ints, OriginFits, Bools], None]) -> Bools:
    """Hand each batch of fits to `consume`, and mark the origins that are left to refit."""
    done = np.zeros(len(windows.origins), bool)

    def run(task: Task) -> None:
        with np.errstate(all="ignore"):
            which, fits, sure = task()
            consume(which, fits, sure)
        done[which[sure]] = True

    for reach in _REACHES:
        pending = np.flatnonzero(windows.suitable() & ~done)
        if len(pending):
            parallel.for_each(run, list(_tasks(windows, pending, reach)), "Origins")
    return ~done


def _tasks(windows: Windows, pending: Ints, reach: float) -> Iterator[Task]:
    design, origins = windows.design, windows.origins
    most = max(8, _TASK_VALUES // (windows.values_per_origin + 8))
    if origins.window:
        length = max(1, int(reach * origins.window))
        labels = origins.seen[pending] // length
        together = min(most // length, 2**18 // origins.window)
    else:
        # Windows grow from the first row of their series, of which there may be several end to end.
        labels = origins.low[pending]
        sizes = np.floor(np.log(origins.high[pending] - labels) / np.log1p(reach))
        if sizes.min() < sizes.max():
            order = np.argsort(sizes, kind="stable")
            for alike in np.split(pending[order], np.flatnonzero(np.diff(sizes[order])) + 1):
                yield from _tasks(windows, alike, reach)
            return
        together = most // int(np.bincount(labels).max())
    is_new = np.diff(labels) != 0
    if design.is_learned:
        bounds = origins.low[pending], origins.high[pending]
        is_new |= np.diff(window_classes(design.formula.predictors, design.frame, *bounds)) != 0
    starts = np.flatnonzero(np.append(True, is_new))
    ends = np.append(starts[1:], len(pending))
    is_short = ends - starts <= most
    for start, end in zip(starts[~is_short], ends[~is_short], strict=True):
        yield from _long_segment(windows, pending[start:end], most)
    starts, ends = starts[is_short], ends[is_short]
    if design.is_learned:
        rows = origins.high[pending[ends - 1]] - origins.low[pending[starts]] + origins.horizon
        spans = list(_packed(ends - starts, rows * (design.width + 2), most))
    else:
        spans = parallel.spans(len(starts), together)
    for span in spans:
        padded = starts[span, None] + np.arange((ends - starts)[span].max())
        yield partial(_short_segments, windows, pending[np.minimum(padded, ends[span, None] - 1)])


def _packed(sizes: Ints, values: Ints, most: int) -> Iterator[slice]:
    """Runs of segments, with so many origins and stacked values, that make a task when padded."""
    start = largest = longest = total = 0
    for at, (size, length) in enumerate(zip(sizes.tolist(), values.tolist(), strict=True)):
        largest, longest, total = max(largest, size), max(longest, length), total + size
        count = at + 1 - start
        has_room = count * largest <= min(most, 2 * total + _FREE_PADDING)
        if count > 1 and not (has_room and count * longest <= 2 * _TASK_VALUES):
            yield slice(start, at)
            start, largest, longest, total = at, size, length, size
    if len(sizes):
        yield slice(start, len(sizes))


def _learn(windows: Windows, which: Ints) -> LocalBasis:
    return (SparseBasis if windows.pattern else LocalBasis).learn(windows, which)


def _short_segments(windows: Windows, which: Ints) -> Batch:
    local, (low, high) = _learn(windows, which), windows.bounds(which)
    return _around_core(local, which, _total(local, low[:, -1], high[:, 0]))


def _long_segment(windows: Windows, members: Ints, most: int) -> Iterator[Task]:
    """Cut a segment into tasks. Their cores differ by whole stretches, summed just once."""
    local = _learn(windows, members[None])
    parts = [members[None, span] for span in parallel.spans(len(members), most)]
    low = windows.bounds(np.array([part[:, -1] for part in parts]))[0]
    high = windows.bounds(np.array([part[:, 0] for part in parts]))[1]
    if low[-1] > high[0]:
        # Holes have left these windows no rows in common.
        yield from (partial(_short_segments, windows, part) for part in parts)
        return
    before = [np.zeros(1)]
    for at in reversed(range(len(parts) - 1)):
        before.append(before[-1] + _total(local, low[at], low[at + 1]))
    core = _total(local, low[-1], high[0])
    for at, part in enumerate(parts):
        core = core + _total(local, high[max(at - 1, 0)], high[at])
        yield partial(_around_core, local, part, core + before.pop())


def _around_core(local: LocalBasis, which: Ints, core: Floats) -> Batch:
    low, high = local.windows.bounds(which)
    before = _edge(local, low[:, 0], low[:, -1], low[:, -1:] - low, is_suffix=True)
    after = _edge(local, high[:, 0], high[:, -1], high - high[:, :1], is_suffix=False)
    fits, sure = local.fit(which, after + core + before)
    return which, fits, sure & (low[:, -1:] <= high[:, :1])


def _total(local: LocalBasis, start: Ints, stop: Ints) -> Floats:
    """(gaps, features, features, segments, 1): the products summed over start:stop."""
    total: Floats = np.zeros(1)
    size = max(block_rows(local.width) // (len(local.windows.distinct) * len(start)), _LEAST_TERMS)
    for span in parallel.spans(int((stop - start).max()), size):
        features = local.features(start + span.start, stop, span.stop - span.start).swapaxes(1, 2)
        total = total + np.moveaxis(features @ features.mT, 1, -1)[..., None]
    if local.windows.pattern and total.ndim > 1:
        return local.windows.pattern.of_whole(total)
    return total


def _edge(local: LocalBasis, start: Ints, stop: Ints, counts: Ints, is_suffix: bool) -> Floats:
    """For each origin, the products summed over the last or first `counts` terms of start:stop."""
    length = int((stop - start).max())
    if is_suffix and not length:
        return np.zeros(1)
    # The extra term is zero, and is put first to stand for an empty sum.
    features = local.features(start, stop, length + 1)
    if is_suffix:
        features, counts = features[..., ::-1], length - (stop - start)[:, None] + counts
    else:
        features = np.roll(features, 1, axis=-1)
    sums = np.moveaxis(outer_products(features.swapaxes(0, 1), local.windows.pattern), 2, 0)
    np.cumsum(sums, axis=-1, out=sums)
    flat = counts + np.arange(len(start))[:, None] * (length + 1)
    return sums.reshape(*sums.shape[:3], -1).take(flat, axis=-1)
