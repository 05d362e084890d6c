"""What an audit's figures come to, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass

from unflip._core.estimate import Estimate
from unflip._survey.design import Flaw

WELL_DETERMINED = 0.15  # the widest interval of a noise rate that is still called so
FLAWS: dict[Flaw, str] = {
    "too few": "Too few of the verified rows were drawn at random to measure the noise.",
    "hand-picked": (
        "The verified rows are not a random sample, so they cannot measure the noise; rows that "
        "unflip picks would."
    ),
    "corrections only": (
        "Nearly every answer changes its label, as if rows with a right label had been left blank. "
        "Such answers cannot measure the noise: answer every row that you check."
    ),
    "approvals only": (
        "Every answer confirms its label, as if rows with a wrong label had been left blank. Such "
        "answers measure the noise only once every row that unflip asked about has one."
    ),
}


@dataclass(frozen=True)
class Verdict:
    """What held-out data says of an audit. ``str(verdict)`` gives it in plain words.

    Attributes
    ----------
    headline : str
        The main finding, in one sentence.
    findings, caveats : tuple of str
        What else was found, and what cannot be known.
    has_signal : bool
        Whether the features predict the labels well enough to say anything about them.
    well_determined : bool
        Whether the noise rate's interval is at most 15 points wide, which takes a measurement or
        the user's word that the noise is class-conditional.
    accuracy_gain : Estimate or None
        The held-out true accuracy with the correction, less that without; None unless it is
        measured, or the noise is assumed to be class-conditional.
    correction_helped : bool or None
        Whether that gain is above 0 beyond chance; None where it cannot be measured, or there was
        nothing to correct.
    feature_dependent : bool or None
        Whether verified rows show mistakes that T does not explain. None if they show none, but
        are too few or too far from random to rule them out.
    in_sample : bool
        Whether the probabilities look as if their model was trained on these very rows.

    Examples
    --------
    >>> from unflip import audit_labels
    >>> verdict = audit_labels([0, 1] * 50, [[0.5, 0.5]] * 100).verdict
    >>> verdict.has_signal
    False
    >>> verdict.headline
    'No label can be judged: the features carry too little signal about the labels.'
    """

    headline: str
    findings: tuple[str, ...]
    caveats: tuple[str, ...]
    has_signal: bool
    well_determined: bool
    accuracy_gain: Estimate[float] | None
    correction_helped: bool | None
    feature_dependent: bool | None
    in_sample: bool

    def __str__(self) -> str:
        return " ".join([self.headline, *self.findings, *self.caveats])


@dataclass(frozen=True)
class Facts:
    """What a verdict is drawn from."""

    noise_rate: Estimate[float]
    errors_left: Estimate[float] | None
    n_rows: int
    n_suspects: int
    n_verified: int
    n_corrected: int  # by answers
    n_relabelled: int  # by suggestions
    n_added: int  # since the sample was drawn
    n_skipped: int
    flaw: Flaw | None  # what keeps the verified rows from measuring the others
    assumed: bool  # the user's word that the noise is class-conditional
    has_signal: bool
    in_sample: bool
    accuracy_gain: Estimate[float] | None
    feature_dependent: bool | None
    has_votes: bool = False  # whether the labels are plurality votes

    @property
    def is_measured(self) -> bool:
        """Whether the rate comes from a random sample of verified rows."""
        return self.flaw is None

    @property
    def well_determined(self) -> bool:
        """Whether the noise rate is pinned down."""
        is_bounded = self.is_measured or (self.assumed and self.has_signal and not self.in_sample)
        return is_bounded and self.noise_rate.high - self.noise_rate.low <= WELL_DETERMINED


def give_verdict(facts: Facts) -> Verdict:
    """Put the facts in words, none of which come from the user's data."""
    gain = facts.accuracy_gain
    return Verdict(
        headline=_headline(facts),
        findings=tuple(_findings(facts)),
        caveats=tuple(_caveats(facts)),
        has_signal=facts.has_signal,
        well_determined=facts.well_determined,
        accuracy_gain=gain,
        correction_helped=None if gain is None else bool(gain.low > 0),
        feature_dependent=facts.feature_dependent,
        in_sample=facts.in_sample,
    )


def _headline(facts: Facts) -> str:
    rate, labels = facts.noise_rate, "plurality votes" if facts.has_votes else "labels"
    if facts.is_measured:
        return f"About {rate.value:.1%} of the {labels} are wrong ({_interval(rate)})."
    if facts.has_votes and not facts.has_signal:
        return "No label can be judged: no row has two votes, and no features tell the classes."
    if not facts.has_signal:
        return "No label can be judged: the features carry too little signal about the labels."
    if facts.assumed:
        doubt = "" if rate.low > 0 else ", though overlap between classes can look the same"
        return f"About {rate.value:.1%} of the {labels} look wrong ({_interval(rate)}){doubt}."
    if facts.has_votes:
        return (
            f"Weighing the labellers overturns the plurality vote on {facts.n_relabelled:,} of "
            f"{_rows(facts.n_rows)}."
        )
    n_suspects, n_open = facts.n_suspects, facts.n_rows - facts.n_verified
    labels = f"{n_open:,} {'unverified ' * bool(facts.n_verified)}labels"
    if not n_suspects:
        return f"None of the {labels} clearly disagrees with what the other rows teach."
    return (
        f"{n_suspects:,} of {labels} ({n_suspects / n_open:.1%}) clearly "
        f"disagree{'s' * (n_suspects == 1)} with what the other rows teach."
    )


def _findings(facts: Facts) -> Iterator[str]:
    if facts.in_sample:
        yield (
            "The probabilities agree with nearly every label, as in-sample ones do. If their model "
            "was trained on these rows, it hides their mistakes: use held-out probabilities."
        )
    if not (facts.is_measured or facts.assumed):
        yield "How many labels are wrong has not been measured."
    elif not (facts.has_signal or facts.n_relabelled):
        yield "The features do not show which rows are wrong."
    elif not facts.well_determined:
        yield "The amount of noise is poorly determined; more verified rows would narrow it."
    if not facts.has_votes or facts.n_corrected or facts.is_measured or facts.assumed:
        yield _changes(facts)
    if (left := facts.errors_left) is not None:
        yield f"About {left.value:.1%} of the final labels are still wrong ({_interval(left)})."
    if (gain := facts.accuracy_gain) is not None:
        points = f"{Estimate(*(100 * end for end in gain)):+z.1f} points"
        if gain.low > 0:
            yield f"Correcting helped: held-out true accuracy changed by {points}."
        elif gain.high < 0:
            yield f"Correcting did harm: held-out true accuracy changed by {points}."
        else:
            yield f"It is not clear whether correcting changed true accuracy: {points}."
    if facts.feature_dependent:
        yield (
            "The verified rows show that mistakes depend on the features, not only on the class, "
            "so the rate of each mix-up is an average."
        )


def _changes(facts: Facts) -> str:
    by_model = "by weighing the labellers" if facts.has_votes else "by suggestions"
    counts = {"by answers": facts.n_corrected, by_model: facts.n_relabelled}
    parts = [f"{count:,} {how}" for how, count in counts.items() if count]
    return f"Labels changed: {' and '.join(parts)}." if parts else "No label was changed."


def _caveats(facts: Facts) -> Iterator[str]:
    if facts.flaw is None:
        yield "The figures take the verified labels to be right."
        if facts.n_added:
            yield (
                f"No answer speaks for the {_rows(facts.n_added)} added since the sample was "
                "drawn, which widens the intervals. The next round of checking covers them."
            )
        if facts.n_skipped:
            yield f"The intervals allow for {_rows(facts.n_skipped)} asked but left unanswered."
        return
    if facts.assumed:
        yield (
            "The figures take your word that mistakes depend on the class alone. Those that a "
            "model can learn, such as a rule's, are invisible in noisy labels."
        )
    elif facts.has_votes:
        yield (
            "Labellers are judged by how they agree with the rest. A mistake that most of them "
            "share is invisible in the votes alone."
        )
    else:
        yield (
            "The true number may be far higher or lower. Mistakes that a model can learn, such as "
            "a rule's or a language model's, are invisible in noisy labels alone, and a right "
            "label can disagree where the outcome is chancy."
        )
    if facts.n_verified:
        yield FLAWS[facts.flaw]
    else:
        yield "Checking a few dozen rows that unflip picks would measure the noise."


def _interval(share: Estimate[float]) -> str:
    return f"95% interval: {share.low:.1%} to {share.high:.1%}"


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
