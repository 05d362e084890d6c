"""Every constant that steers the fit of the calibration and of T. docs/mathematics.md places each.

Unless it is marked as derived, a value was tuned on public tables under added and real noise.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Sizes of blocks, tolerances of optimisers and guards against 0 stay beside their code."""

    # Signal, in standard errors. Derived: rows that score one another widen those by up to √2.
    signal_errors: float = 3.5
    swapped_errors: float = 6.0

    # Vertices
    cluster_steps: int = 2
    vertex_prior_rows: float = 2.0  # pull the vertex of a nearly empty class to its own corner
    vertex_ridge: float = 1e-3
    softening: float = 0.008  # unmixed probabilities below this are mostly the learner's scatter

    # The calibration's prior. Quirks of the scores, such as folds that differ, do not fade with
    # more rows, so two precisions grow with them.
    slope_precision: float = 0.1
    bias_precision: float = 2.0
    backward_precision: float = 100.0  # on slopes by which a higher score makes a class less likely
    backward_precision_a_row: float = 0.03
    quirk_precision_a_row: float = 1e-3  # on all slopes, for each row past `quirk_rows`
    quirk_rows: int = 10_000

    # The rates' start: the mistakes among each class's most confident rows
    confident_share: float = 0.5
    pooled_prior: tuple[float, float] = (1, 20)  # imagined mistakes and rows, of all classes
    pooling_rows: float = 5  # at the pooled rate, added to each class
    least_advantage: float = 0.05  # of a class's own label over a guess

    # The rates' prior, on the scale arcsin √rate
    clean_rows: float = 1.0  # imagined right labels a class: of equal fits, the least noise wins
    usual_spread: float = 0.15  # among classes. Derived: rates of 10% to 30% around 20%
    anchor_spread: float = 0.08  # of their mean, about the confident rows'

    # Turns between the rates and the confusions
    rounds: int = 3
    settled_rate: float = 0.02  # a round is the last if it moves no rate by this much
    settled_share: float = 0.04  # or, with many classes, their mean by this share of it
    counting_steps: int = 2
    first_strength: float = 1.0  # of the confusions' Dirichlet prior, in rows a class
    strengths: tuple[float, ...] = tuple(0.25 * 3**power for power in range(8))

    # A learner that has seen n rows of a class fails to recognise 1 / (1 + (n / this)²) of others
    recognition_rows: float = 3

    # The plateau rule
    plateau_fall: float = 2  # how much further doubt is taken to fall, past the surest hundredth
    least_plateau: float = 0.01
    most_plateau_rate: float = 0.45
    plateau_rows: int = 40  # smaller classes can show a plateau only together
    plateau_least_rows: int = 8  # and still smaller ones have no say in it
    plateau_tenth_rows: int = 20  # the fewest that stand for a class's surest tenth

    # Matrix scaling
    scaling_gain: float = 0.05  # in log-likelihood a row, beyond what its parameters gain by chance
    scaling_rows_a_parameter: float = 4
    scaling_c: float = 0.1  # the inverse of its penalty
    scaling_rounds: int = 2

    # Little noise: under this rate, and under this share of the rows where model and label differ
    little_rate: float = 0.02
    little_share: float = 0.5
    cell_mistakes: float = 10  # in each cell off T's diagonal, at which T and the margin tie
    balance: float = 0.5  # the power of the label shares that the margin's scores are divided by

    self_trained_share: float = 0.65  # of the second round's scores, in a geometric mean

    # A new batch
    earlier_rows: float = 10  # a class, that the earlier T counts for
    earlier_guess_rows: float = 0.1  # a class, so that labels that were clean may still go wrong
    new_batch_steps: int = 20

    # Candidates
    tail_scatter: float = 0.02  # differences within a tail mean little below this share of its mean


SETTINGS = Settings()
