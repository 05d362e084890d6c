"""The constants of an audit's decisions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AuditSettings:
    """Those marked as tuned were chosen on the `cleaning` benchmark's real tables."""

    # The standard errors by which suggestions must have beaten the labels that they replace.
    proof: float = 1.5
    # A plan draws at random until the interval of the errors left should be this narrow, but
    # within these shares of its rows. Tuned.
    wanted_width: float = 0.13
    least_random_share: float = 0.05
    most_random_share: float = 0.4
    caution: float = 0.25  # how far towards their interval's high end the errors left may lie
    least_doubt: float = 0.05  # of a chosen row, once answers have put the doubts to the test
    spare_draws: int = 5  # beyond the least sample, for answers that do not come
    trial_rows: int = 8  # a first plan asks about so many of the surest suggestions, to test them
    # A row is chosen by its doubt, times the variance of its residual to this power, among so many
    # of the most doubtful rows for each that is wanted. Tuned.
    novelty: float = 2.0
    pool_factor: int = 6
    most_pool_rows: int = 2000  # bounds the cubic cost; larger plans go by doubt alone

    # Slices
    most_slices: int = 5
    slice_level: float = 0.05  # the chance of naming a group that is like any other
    slice_answers: int = 4  # the fewest in a group
    slice_beam: int = 12  # the best conditions, which are tried together with every other
    slice_certainty: float = 0.99  # the most that the model's word counts for


AUDIT = AuditSettings()
