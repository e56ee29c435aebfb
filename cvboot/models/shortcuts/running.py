"""OLS and AR errors at every origin in linear time, from running sums of products.

Sums are never subtracted. The origins of a segment share a core of rows, and each window is that
core plus a suffix sum before it and a prefix sum after it. Every segment has its own basis, learned
from its first window, so that the sums stay well conditioned and hold nothing from the future.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.design import block_rows
from cvboot.models.ar.forecast import OriginFits
from cvboot.models.shortcuts.windows import LocalBasis, Windows

# How far past its first window a basis is used, in windows. Origins that prove too far from their
# basis, as after a level shift or at a high degree, are tried again with the next.
_REACHES = (0.5, 0.06, 0.008)
_TASK_VALUES = 2**21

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
    origins, most = windows.origins, max(8, _TASK_VALUES // (windows.values_per_origin + 8))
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
    starts = np.flatnonzero(np.append(True, np.diff(labels)))
    ends = np.append(starts[1:], len(pending))
    is_short = ends - starts <= most
    for start, end in zip(starts[~is_short], ends[~is_short], strict=True):
        yield from _long_segment(windows, pending[start:end], most)
    starts, ends = starts[is_short], ends[is_short]
    for span in parallel.spans(len(starts), together):
        padded = starts[span, None] + np.arange((ends - starts)[span].max())
        yield partial(_short_segments, windows, pending[np.minimum(padded, ends[span, None] - 1)])


def _short_segments(windows: Windows, which: Ints) -> Batch:
    local, (low, high) = LocalBasis.learn(windows, which[:, 0]), windows.bounds(which)
    return _around_core(local, which, _total(local, low[:, -1], high[:, 0]))


def _long_segment(windows: Windows, members: Ints, most: int) -> Iterator[Task]:
    """Cut a segment into tasks. Their cores differ by whole stretches, summed just once."""
    local = LocalBasis.learn(windows, members[:1])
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
    total = np.zeros(1)
    size = block_rows(local.width) // len(local.windows.distinct)
    for span in parallel.spans(int((stop - start).max()), size):
        features = local.features(start + span.start, stop, span.stop - span.start).swapaxes(1, 2)
        total = total + np.moveaxis(features @ features.mT, 1, -1)[..., None]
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
    sums = features[:, :, None] * features[:, None]
    np.cumsum(sums, axis=-1, out=sums)
    flat = counts + np.arange(len(start))[:, None] * (length + 1)
    return sums.reshape(*sums.shape[:3], -1).take(flat, axis=-1)
