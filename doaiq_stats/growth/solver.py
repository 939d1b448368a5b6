"""Least squares for many Weibull curves.

The asymptote is linear, so it is solved exactly at every step (variable projection). That leaves
Levenberg-Marquardt the log scale, log shape and lag, and straightens the long valley of a curve
that has not levelled off.

Loading numba takes as long as interpreting dozens of curves, so a process's first few are
interpreted and the rest compiled. The code is the same, and so are the answers, to the last bit.
"""

from collections.abc import Callable
from functools import cache
from math import exp, expm1, inf, log

import numpy as np

from doaiq_stats._core.arrays import Bools, Floats, Ints

_SHAPES = (0.5, 1.4, 4.0)  # one start misses about 1% of the optima
_LAGS = 8
_ANCHORS = 8
_STEPS = 300
_cells_to_interpret = 200  # about a tenth of a second's work


def _residual_sum(cells: Floats, point: Floats, box: Floats, work: Floats) -> tuple[float, float]:
    """The sum of squares and asymptote at `point`. `work` keeps what the derivatives need.

    `cells` has a row for each time: the time, its log, the mean reading and its weight.
    """
    shape, lag = exp(point[1]), point[2]
    squares = products = 0.0
    for i in range(len(cells)):
        work[i, 0] = work[i, 4] = work[i, 5] = 0.0
        if cells[i, 0] > lag:
            logs = cells[i, 1] if lag == 0 else log(cells[i, 0] - lag)
            work[i, 4] = min(shape * (logs - point[0]), 50.0)
            work[i, 5] = exp(work[i, 4])
            work[i, 0] = -expm1(-work[i, 5])
        squares += cells[i, 3] * work[i, 0] * work[i, 0]
        products += cells[i, 3] * work[i, 0] * cells[i, 2]
    if not squares > 1e-200:
        return inf, box[0, 0]
    asymptote = min(max(products / squares, box[0, 0]), box[1, 0])
    total = 0.0
    for i in range(len(cells)):
        residual = cells[i, 2] - asymptote * work[i, 0]
        total += cells[i, 3] * residual * residual
    return total, asymptote


def _normal_equations(
    cells: Floats, point: Floats, asymptote: float, box: Floats, work: Floats, system: Floats
) -> None:
    """Fill `system` with [J'WJ, J'Wr], with zeros for a parameter that its bound holds back."""
    shape = exp(point[1])
    for i in range(len(cells)):
        slope = asymptote * work[i, 5] * (1 - work[i, 0])
        work[i, 1], work[i, 2] = -slope * shape, slope * work[i, 4]
        work[i, 3] = work[i, 1] / (cells[i, 0] - point[2]) if slope else 0.0
        work[i, 4] = cells[i, 2] - asymptote * work[i, 0]
    for k in range(3):
        along = squares = pull = 0.0
        for i in range(len(cells)):
            along += cells[i, 3] * work[i, 0] * work[i, k + 1]
            squares += cells[i, 3] * work[i, 0] * work[i, 0]
        along = along / squares if box[0, 0] < asymptote < box[1, 0] else 0.0
        for i in range(len(cells)):
            work[i, k + 1] -= along * work[i, 0]
            pull += cells[i, 3] * work[i, k + 1] * work[i, 4]
        if (point[k] <= box[0, k + 1] and pull <= 0) or (point[k] >= box[1, k + 1] and pull >= 0):
            pull = 0.0
            for i in range(len(cells)):
                work[i, k + 1] = 0.0
        system[k, 3] = pull
        for j in range(k + 1):
            total = 0.0
            for i in range(len(cells)):
                total += cells[i, 3] * work[i, k + 1] * work[i, j + 1]
            system[k, j] = system[j, k] = total


def _descend(
    cells: Floats, point: Floats, box: Floats, work: Floats, scratch: Floats
) -> tuple[float, float, bool]:
    """Move `point` to a local minimum; return its sum of squares, asymptote and convergence."""
    system, damped, trial = scratch[:3], scratch[3:6], scratch[6]
    total, asymptote = _residual_sum(cells, point, box, work)
    damping, moved = 1e-3, True
    for _ in range(_STEPS if total < inf else 0):
        if moved:
            _normal_equations(cells, point, asymptote, box, work, system)
        # Damping in the logs' own units keeps a direction that has gone flat from running away.
        size = system[0, 0] + system[1, 1]
        for k in range(3):
            for j in range(4):
                damped[k, j] = system[k, j]
            damped[k, k] += damping * (size if k < 2 else system[2, 2]) + 1e-14 * system[k, k]
            damped[k, k] += 1e-290
        for k in range(3):
            for row in range(3):
                ratio = damped[row, k] / damped[k, k] if row != k else 0.0
                for j in range(4):
                    damped[row, j] -= ratio * damped[k, j]
        promised = 0.0
        for k in range(3):
            trial[k] = damped[k, 3] / damped[k, k]
            promised += trial[k] * system[k, 3]
        shorten = max(1.0, abs(trial[0]) * min(exp(point[1]), 1.0) / 3, abs(trial[1]))
        for k in range(3):
            trial[k] = min(max(point[k] + trial[k] / shorten, box[0, k + 1]), box[1, k + 1])
        if not promised > 1e-16 * total:
            return total, asymptote, True
        new_total, new_asymptote = _residual_sum(cells, trial, box, work)
        moved = new_total < total
        if moved:
            gain = (total - new_total) * shorten / promised
            damping *= 0.1 if gain > 0.6 else 1.0 if gain > 0.25 else 3.0
            total, asymptote = new_total, new_asymptote
            for k in range(3):
                point[k] = trial[k]
        elif damping > 1e8 or promised < 1e-13 * total:
            return total, asymptote, True
        else:
            damping = max(10 * damping, 1e-14)
    return total, asymptote, False


def _place(cells: Floats, point: Floats, box: Floats, work: Floats) -> None:
    """Set the scale at which the curve's rise best lines up with one of the times."""
    best, scale, last = inf, min(max(0.0, box[0, 1]), box[1, 1]), len(cells) - 1
    anchors = min(last, _ANCHORS)
    for anchor in range(anchors + 1 if box[0, 1] < box[1, 1] else 0):
        elapsed = cells[anchor * last // max(anchors, 1), 0] - point[2]
        for log_hazard in (-1.2, 0.7):
            if elapsed > 0:
                point[0] = log(elapsed) - log_hazard * exp(-point[1])
                point[0] = min(max(point[0], box[0, 1]), box[1, 1])
                total = _residual_sum(cells, point, box, work)[0]
                if total < best:
                    best, scale = total, point[0]
    point[0] = scale


def _from_every_start(
    cells: Floats, box: Floats, found: Floats, work: Floats, scratch: Floats
) -> bool:
    """Put one curve's best fit in `found`, and say whether it converged."""
    point, converged = scratch[7], False
    # The sum of squares has a kink wherever the lag crosses a time, so lags start all along the
    # stretch before the curve is half risen.
    top, risen = -inf, 0
    for i in range(len(cells)):
        top = max(top, cells[i, 2])
    while risen < len(cells) - 1 and cells[risen, 2] < top / 2:
        risen += 1
    reach = max(min(cells[risen, 0], box[1, 3]) - box[0, 3], 0.0)
    for lag in range(_LAGS if reach else 1):
        for shape in range(len(_SHAPES) if box[0, 2] < box[1, 2] else 1):
            point[1] = min(max(log(_SHAPES[shape]), box[0, 2]), box[1, 2])
            point[2] = box[0, 3] + reach * lag / (_LAGS - 0.7)
            _place(cells, point, box, work)
            total, asymptote, settled = _descend(cells, point, box, work, scratch)
            if total < found[4]:
                found[0], found[4], converged = asymptote, total, settled
                for k in range(3):
                    found[k + 1] = point[k]
    return converged


def _each_curve(cells: Floats, edges: Ints, boxes: Floats, found: Floats, converged: Bools) -> None:
    work, scratch = np.empty((len(cells), 6)), np.empty((8, 4))
    for curve in range(len(boxes)):
        own, box = cells[edges[curve] : edges[curve + 1]], boxes[curve]
        if len(own) and box[0, 0] == box[0, 0]:
            converged[curve] = _from_every_start(own, box, found[curve], work, scratch)


@cache
def _compiled() -> Callable[..., None]:
    from numba.extending import register_jitable

    from doaiq_stats._core.compiled import compiled

    for function in (_residual_sum, _normal_equations, _descend, _place, _from_every_start):
        register_jitable(fastmath=False, error_model="numpy")(function)  # rounds as Python does
    return compiled(_each_curve)


def solve(cells: Floats, edges: Ints, boxes: Floats) -> tuple[Floats, Bools]:
    """Each curve's asymptote, log scale, log shape, lag and sum of squares; and its convergence.

    `boxes[curve]` has the lower and the upper limits of the first four. A curve without cells,
    or whose first limit is NaN, gets NaN.
    """
    global _cells_to_interpret
    _cells_to_interpret -= len(cells) * (_LAGS if (boxes[:, 0, 3] < boxes[:, 1, 3]).any() else 1)
    found, converged = np.full((len(boxes), 5), inf), np.zeros(len(boxes), dtype=bool)
    kernel = _each_curve if _cells_to_interpret >= 0 else _compiled()
    with np.errstate(all="ignore"):
        kernel(cells, edges, boxes, found, converged)
    found[np.isinf(found[:, -1])] = np.nan
    return found, converged
