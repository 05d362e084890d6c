"""The constants that steer the built-in learner's statistics.

"Tuned" ones were chosen on simulated and public tables, by the error on held-out rows. "A budget"
trades a little accuracy for time. Those that prediction reads are stored with each model.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The built-in learner's constants."""

    training_rows: int = 100_000  # a budget: more are scored, but add too little to train on
    verified_appeal: float = 100.0  # how much likelier a verified row is to be among those
    softness: float = 0.03  # tuned: where a regression's scores start to bend away from 0

    # The dense view
    components: int = 200  # a budget: the directions that a wide sparse X is projected on
    projected_columns: int = 20_000  # a budget: the most used ones, which give those directions
    narrow_columns: int = 256  # a sparse X of no more is treated as a dense one
    rare_share: float = 0.25  # tuned: a column that is seldom off its median is scaled down…
    rare_power: float = 0.4  # …by this power of how seldom, or it would rule all distances
    gap_weight: float = 2.0  # tuned: a missing value's indicator, in standard deviations

    # The kernel machine
    landmarks: int = 1000  # a budget
    sharpness: float = 2.0  # tuned: the exponent between two rows that are the usual way apart

    # The forest
    noisy_leaf: int = 4  # tuned: the rows in a leaf, which must outvote wrong labels…
    posterior_leaf: int = 1  # …until those are mended
    least_trees: int = 48
    most_trees: int = 160
    forest_rows: int = 320_000  # a budget: the rows of all trees together, which sets their number
    in_bag: float = 0.6  # tuned: the share of the units that a tree sees, at most…
    tree_rows: int = 6000  # …and a budget: so many rows, and `tree_share` of all
    tree_share: float = 0.1
    noisy_trees: int = 20  # a budget: those that are kept for prediction, of the first forest…
    posterior_trees: int = 48  # …and of the second, which has the larger say
    split_features: int = 16  # a budget: the most that a split chooses from, else their root
    random_cut_factor: int = 4  # tuned: with so many times the choice, random cuts are as good
    split_classes: int = 128  # a budget: more classes are dealt into so many for splitting

    # Logistic regression
    dense_c: float = 5.0  # tuned: C, for rows of mean squared norm 1
    sparse_c: float = 10.0  # tuned: likewise, for a wide sparse X
    linear_folds: int = 5
    answers_c: float = 30.0  # tuned: posteriors need less of a penalty than labels do
    answers_folds: int = 2  # each round of answers waits for them, and more gained nothing
    linear_cells: int = 2**19  # a budget: the coefficients on a wide sparse X…
    linear_columns: int = 5000  # …which may have this many columns in any case


SETTINGS = Settings()
