"""A cheaper copy of a forest or a booster, for the fits that only score the training rows.

Such a fit has to rank classes, not to squeeze out the last mistake, and a smaller one learns fewer
wrong labels by heart. On a small table the saving is slight and the loss is not.
"""

from sklearn.base import clone

from unflip._core.types import Classifier
from unflip._learners.external.forests import LEAST_TREES, is_bagged
from unflip._learners.external.pipelines import final_step

LARGE_ROWS = 5000
# Trees that draw half as many rows miss a row 61% of the time, not 37%: 60 give the votes of 100.
TREE_SHARE, ROW_SHARE = 0.6, 0.5
ROUND_SHARE, LEAST_ROUNDS = 1 / 3, 33
RATE_FACTOR, MOST_RATE = 1.7, 0.17  # Newton's steps overshoot on rare classes at higher rates
ROUNDS = {
    "HistGradientBoostingClassifier": "max_iter",
    "GradientBoostingClassifier": "n_estimators",
    "LGBMClassifier": "n_estimators",
    "XGBClassifier": "n_estimators",
}
USUAL_ROUNDS = 100  # XGBoost's, which it leaves unset


def lighter(estimator: Classifier, n_rows: int) -> Classifier | None:
    """Return the cheaper copy, or None where there is none."""
    name = ROUNDS.get(type(final_step(estimator)).__name__)
    if n_rows <= LARGE_ROWS or not (name or is_bagged(estimator)):
        return None
    learner = final_step(light := clone(estimator))
    if name:
        rounds, rate = getattr(learner, name) or USUAL_ROUNDS, learner.learning_rate
        if rounds <= LEAST_ROUNDS:
            return None
        learner.set_params(**{name: max(int(ROUND_SHARE * rounds), LEAST_ROUNDS)})
        if rate and rate < MOST_RATE:
            learner.set_params(learning_rate=min(RATE_FACTOR * rate, MOST_RATE))
    elif learner.max_samples is None:
        n_trees = max(int(TREE_SHARE * learner.n_estimators), LEAST_TREES)
        learner.set_params(n_estimators=n_trees, max_samples=ROW_SHARE)
    return light
