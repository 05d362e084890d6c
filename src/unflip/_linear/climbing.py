"""The best of a row of settings, such as penalties, without trying them all."""

from collections.abc import Callable
from functools import cache


def climb(score: Callable[[int], float], n_settings: int, start: int) -> int:
    """Walk from `start` for as long as the score rises. With a single peak, that is the best."""
    score, at = cache(score), start
    for step in (-1, 1):
        while 0 <= at + step < n_settings and score(at + step) > score(at):
            at += step
    return at
