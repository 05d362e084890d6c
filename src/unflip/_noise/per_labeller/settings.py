"""Every constant that steers how labellers are fitted and judged. docs/votes.md places each.

Those marked as tuned were chosen on public sets of votes by crowds, rules and language models.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class VoteSettings:
    """Limits on sizes and guards against 0 stay beside their code."""

    # Expectation-maximisation
    max_rounds: int = 40
    settled: float = 1e-3  # the mean change of a row's posterior in the last round
    first_doubt: float = 0.1  # of a vote, over all classes: EM would never leave a certain start

    # The priors on a labeller, weighed in votes. Tuned.
    usual_skill: float = 0.7
    prior_votes: float = 3.0  # on a skill, and on each class of a habit
    row_prior_votes: float = 10.0  # on each row of a T
    # Labellers who err alike can pull the full matrices to classes of their own making. At a
    # correlation of 1, the simple description has this share of the say.
    simple_share: float = 0.5

    # Rules
    rule_surprise: float = 10.0  # in nats: how unlikely it must be to give one class by chance
    # Added to `prior_votes` where rules give all the votes: they seldom meet, so that their votes
    # say little of their skill. Tuned.
    rule_prior_votes: float = 100.0
    echo_of_rules: float = 0.7  # the share of the features' evidence that repeats theirs. Tuned.

    # The correlation of labellers' mistakes. Most of what they share passes for the true class,
    # and only about one part in `hidden_factor` shows in their residuals. Tuned.
    hidden_factor: float = 10.0
    usual_correlation: float = 0.4
    usual_pairs: float = 3000  # the weight of that prior, in ordered pairs of votes
    gauge_votes: int = 30_000  # in the sample that it is measured on

    # Copies
    copy_disagreement: float = 0.25  # they differ at most this often, against the usual pair
    copy_confidence: float = 0.99  # with which a pair must be below that
    agreement_errors: float = 4.0  # standard errors by which the others must agree beyond chance
    compared_pairs: tuple[int, int] = (200_000, 2_000_000)  # of votes: one a vote, within these

    # Features and answers
    # The features err with the labellers less than those do with each other, so their evidence is
    # divided by only this power of the design effect. Tuned.
    feature_design_power: float = 0.5
    least_lift: float = 0.001  # the features may make a class this much less likely, and no more
    n_folds: int = 5  # of the verified rows

    # A labeller's accuracy. The model's opinion counts for so many of its rows verified: the first
    # where it votes alone or beside rules, and the second among many others. Tuned for coverage.
    model_rows: tuple[float, float] = (1.0, 20.0)
    doubt_bias: float = 0.3  # of an accuracy, for each unit of p (1 − p): p is cautious by design
    least_variance: float = 0.01  # of a vote's residual: a sample with no mistake rules none out

    # Remarks on a labeller, and the standard errors by which each must hold
    guessing_kappa: float = 0.25  # it guesses if its accuracy beyond chance is less
    guessing_errors: float = 1.64
    inverted_share: float = 0.75  # a label is inverted if right at most so often, against chance
    inverting_errors: float = 5.0


VOTES = VoteSettings()
