"""L-BFGS with a preconditioner that may change at each step (Nocedal and Wright, section 7.2).

SciPy's takes no preconditioner, and spends longer on a sparse model's millions of coefficients
than the loss does.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unflip._core.types import FloatArray

MEMORY = 10
MAX_TRIALS = 25
ROUNDING = 1e-6  # the relative error of a value that was computed in float32


class Point(NamedTuple):
    """A function at `x`. `precondition` multiplies by a rough inverse of its Hessian there."""

    x: FloatArray
    value: float
    gradient: FloatArray
    precondition: Callable[[FloatArray], FloatArray]


def minimize(
    evaluate: Callable[[FloatArray], Point],
    start: FloatArray,
    tolerance: Callable[[float], float],
    max_iter: int,
) -> tuple[FloatArray, int]:
    """Descend until a full step promises under `tolerance(value)`. Return x and the steps taken."""
    point, history = evaluate(start), _History(start)
    lowest, lowest_at = point.value, 0
    for iteration in range(max_iter):
        direction = history.direction(point)
        if -np.vdot(point.gradient, direction) / 2 <= tolerance(point.value):
            return point.x, iteration
        reached = _line_search(evaluate, point, direction)
        if reached is None or iteration > lowest_at + MEMORY:  # rounding hides any further descent
            return point.x, iteration
        if reached.value < lowest:
            lowest, lowest_at = reached.value, iteration
        history.add(reached.x - point.x, reached.gradient - point.gradient)
        point = reached
    return point.x, max_iter


class _History:
    """The last moves and the changes of the gradient, each pair scaled to a product of 1.

    They are rows of two tables, so that each loop of the two-loop recursion is a triangular
    system.
    """

    def __init__(self, x: FloatArray) -> None:
        self._moves, self._changes = np.empty((2, MEMORY, x.size), x.dtype)
        self._products = np.eye(MEMORY)  # of each move with the changes that are no older
        self._n_added = 0

    def add(self, move: FloatArray, change: FloatArray) -> None:
        if (curvature := float(np.vdot(move, change))) > 0:
            at, n_held = self._n_added % MEMORY, min(self._n_added + 1, MEMORY)
            np.multiply(move.ravel(), curvature**-0.5, out=self._moves[at])
            np.multiply(change.ravel(), curvature**-0.5, out=self._changes[at])
            self._products[at] = 0
            self._products[:n_held, at] = self._moves[:n_held] @ self._changes[at]
            self._products[at, at] = 1
            self._n_added += 1

    def direction(self, point: Point) -> FloatArray:
        if not self._n_added:
            return point.precondition(-point.gradient)
        held, shape = slice(min(self._n_added, MEMORY)), point.x.shape
        moves, changes = self._moves[held], self._changes[held]
        inverse = np.linalg.inv(self._products[held, held]).astype(moves.dtype)
        last = changes[(self._n_added - 1) % MEMORY].reshape(shape)
        amounts = inverse @ (moves @ point.gradient.ravel())
        direction = point.precondition((amounts @ changes).reshape(shape) - point.gradient)
        direction /= np.vdot(last, point.precondition(last))
        direction -= ((amounts + changes @ direction.ravel()) @ inverse @ moves).reshape(shape)
        return direction


def _line_search(
    evaluate: Callable[[FloatArray], Point], point: Point, direction: FloatArray
) -> Point | None:
    """Find a step that meets the weak Wolfe conditions, or failing that any that descends."""
    slope = float(np.vdot(point.gradient, direction))
    ceiling = point.value + ROUNDING * (1 + abs(point.value))
    short, long, length, best = 0.0, np.inf, 1.0, None
    for _ in range(MAX_TRIALS):
        trial = evaluate(point.x + length * direction)
        new_slope = np.vdot(trial.gradient, direction)
        # Near the minimum, float32 shows a descent in the slope after it is lost in the value.
        level = trial.value <= ceiling and new_slope <= -0.8 * slope
        if not (level or trial.value <= point.value + 1e-4 * length * slope):
            long = length
        elif new_slope < 0.9 * slope:
            short, best = length, trial
        else:
            return trial
        length = 4 * length if long == np.inf else short + 0.3 * (long - short)
    return best
