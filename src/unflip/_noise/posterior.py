"""What the noise model concludes about some rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unflip._core.labels import Labels
from unflip._core.types import FloatArray, IntArray
from unflip._noise.candidates import Candidates


@dataclass(frozen=True)
class Posterior:
    """Distributions over each row's candidates, (n_candidates, n_rows)."""

    labels: Labels
    candidates: Candidates
    proba: FloatArray  # from the features alone
    from_labels: FloatArray  # from the features and the given label, never the row's verified label

    def __getitem__(self, rows: slice | IntArray) -> "Posterior":
        proba, guess = self.proba[:, rows], self.from_labels[:, rows]
        return Posterior(self.labels[rows], self.candidates[rows], proba, guess)

    @cached_property
    def from_answers(self) -> FloatArray:
        """The guess, or the verified class where there is one."""
        if not self.labels.is_verified.any():
            return self.from_labels
        known = self.candidates.marks(self.labels.verified)
        return np.where(self.labels.is_verified, known, self.from_labels)

    @cached_property
    def error_probability(self) -> FloatArray:
        """The chance that each given label is wrong; 0 where there is none."""
        return self.chance_of_error(self.from_answers)

    def full_posterior(self) -> FloatArray:
        """Return the posterior over all classes, (n_rows, n_classes)."""
        return self.candidates.expand(self.from_answers)

    def guessed_error(self) -> FloatArray:
        """Return the chance that each given label is wrong, as if no row had been verified."""
        return self.chance_of_error(self.from_labels)

    def chance_of_error(self, shares: FloatArray) -> FloatArray:
        """Return how much of the guess or the posterior lies off each row's given label."""
        # Summing the others keeps tiny chances apart, which 1 − the label's would round away.
        differs = (self.candidates.classes != self.labels.given) & self.labels.is_given
        return np.asarray(np.minimum(np.einsum("sr,sr->r", shares, differs), 1), float)

    def suggested(self) -> IntArray:
        """Return the given class, or the likeliest other where an error is more likely than not."""
        suggested, wrong = self.labels.best_known, self.error_probability > 0.5
        rows = np.flatnonzero(wrong & ~self.labels.is_verified)
        candidates = self.candidates[rows]
        others = self.from_labels[:, rows] - candidates.marks(self.labels.given[rows])
        suggested[rows] = candidates.best_class(others)
        return suggested.astype(np.int32)

    def counts(self) -> FloatArray:
        """Return the expected number of rows of each (true class, given label)."""
        return self.count(self.from_answers)

    def count(self, shares: FloatArray) -> FloatArray:
        """Tabulate the guess or the posterior by (true class, given label)."""
        return self.candidates.count(shares * self.labels.is_given, self.labels.given)
