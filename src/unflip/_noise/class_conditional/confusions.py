"""Where each class's wrong labels go: T without its diagonal, each row scaled to sum to 1.

These K² numbers are counted, not optimised, and shrunk towards destinations that all classes
share. A row is judged by the counts of the other rows, so that none explains its own label.
"""

from bisect import bisect_left

import numpy as np

from unflip._core.types import FloatArray
from unflip._linear.climbing import climb
from unflip._noise.class_conditional.evidence import Evidence, Split
from unflip._noise.settings import SETTINGS

STRENGTH_ROWS = 16_000  # enough to choose the prior's strength


class Confusions:
    """Expected counts of (true class, wrong label), from `Split.mistakes`."""

    def __init__(self, evidence: Evidence, mistakes: FloatArray) -> None:
        candidates, given = evidence.candidates, np.maximum(evidence.labels.given, 0)
        self._evidence, self._mistakes = evidence, mistakes
        arrivals = np.bincount(given, mistakes.sum(axis=0), candidates.n_classes)
        arrivals += arrivals.mean() + 1
        self._destinations = arrivals / arrivals.sum()
        # A class is no destination for itself.
        self._room = 1 - np.append(self._destinations, 0)[: candidates.n_codes]
        room = self._room.astype(np.float32).take(candidates.classes)
        prior = self._destinations.astype(np.float32).take(given) / room
        hits = evidence.cell_sums(mistakes)
        hits -= mistakes
        totals = candidates.class_sums(mistakes).astype(np.float32).take(candidates.classes)
        self._terms = hits, totals - mistakes, prior

    def shares(self, strength: float) -> FloatArray:
        """Return P(the row's label | the candidate, a wrong label), (n_candidates, n_rows)."""
        return _shrunk(*self._terms, strength)

    def best_strength(self, split: Split, near: float) -> float:
        """Climb from `near` to the strength at which other rows best predict each row's label."""
        terms = self._terms
        if not self._evidence.candidates.is_complete:
            # In a sparse table, two rows that share a cell by chance talk each other into being
            # mistakes, which passes for a pattern. So count afresh, with no pattern assumed.
            terms = Confusions(self._evidence, split.mistakes(terms[-1]))._terms
        # An odd stride meets both classes of a table in which two alternate.
        stride = len(split.right) // STRENGTH_ROWS | 1
        hits, totals, prior, *parts = (
            np.ascontiguousarray(values[..., ::stride]) for values in (*terms, *split)
        )

        strengths = SETTINGS.strengths

        def log_likelihood(at: int) -> float:
            return Split(*parts).log_likelihood(_shrunk(hits, totals, prior, strengths[at]))

        return strengths[climb(log_likelihood, len(strengths), bisect_left(strengths, near))]

    def matrix(self, rates: FloatArray, strength: float) -> FloatArray:
        """Return T, (n_codes, n_classes), given each class's rate of wrong labels."""
        candidates = self._evidence.candidates
        matrix = candidates.tabulate(self._mistakes, self._evidence.cells)
        matrix += np.outer(strength / self._room, self._destinations)
        np.fill_diagonal(matrix, 0)
        matrix *= (rates / matrix.sum(axis=1))[:, None]
        np.fill_diagonal(matrix, 1 - rates[: matrix.shape[1]])
        return matrix if candidates.is_complete else matrix.astype(np.float32)


def _shrunk(hits: FloatArray, totals: FloatArray, prior: FloatArray, strength: float) -> FloatArray:
    shares = prior * strength
    shares += hits
    shares /= totals + strength
    return shares
