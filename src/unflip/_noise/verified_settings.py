"""The constants of learning from verified rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VerifiedSettings:
    """Those marked as tuned were chosen on the benchmarks' tables with real noise."""

    # Without so many rows drawn at random, nothing shows that what holds for the verified rows
    # holds for the others.
    least_drawn: int = 10
    most_anchors: int = 2000  # the verified rows in a Gaussian process; bounds its cubic cost
    # The prior variances of a residual: by label, by each kernel alone and within a label, and of
    # the row's own. Tuned, but the marginal likelihood then moves them.
    label_variance: float = 0.05
    kernel_variance: float = 0.3
    own_variance: float = 0.5
    variance_prior_rows: float = 2.0  # how firmly they are held
    variance_steps: int = 5
    variance_rows: int = 300  # enough to fit half a dozen variances
    effective_classes: int = 4  # with many classes, most residuals of a row are 0 and say nothing
    pool_rows: int = 2000  # the answers and guesses in the propagation; a cubic cost too
    # Its intercept's variance, and the variances of an answer and of a guess. Tuned.
    class_intercept: float = 0.1
    answer_ridge: float = 0.3
    guess_ridge: float = 1.0
    # Spread over the classes before the log of a posterior, and of a process's estimate. Tuned.
    smoothing: float = 0.1
    process_smoothing: float = 0.3
    linear_scale: float = 5.0  # brings a probability to the range of a log. Tuned.
    slope_precision: float = 2.0  # of the stacking's prior. Tuned.
    bias_precision: float = 3.0
    even_odds_rows: int = 40  # so many verified rows are, a priori, as good as the noise model
    most_prior_odds: float = 2.5
    slip: float = 0.005  # one answer that a model ruled out, perhaps a slip, settles nothing
    n_folds: int = 5
    # Of the rows. More verified ones, if they measure nothing, enter training at its start.
    most_waiting_share: float = 0.3
    # The stacking is shrunk, and the sample's own count is noisy: T lies between the two. Tuned.
    recount_share: float = 0.4
    # That is for a sample of all the verified rows, and so many a class. In a smaller one a single
    # draw would make a rare mix-up look common.
    recount_rows: int = 10


VERIFIED = VerifiedSettings()
