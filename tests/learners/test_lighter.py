import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from unflip import NoisyLabelClassifier
from unflip._learners.external import lighter as module
from unflip._learners.external.lighter import lighter

LARGE = module.LARGE_ROWS + 1


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (HistGradientBoostingClassifier(), {"max_iter": 33, "learning_rate": 0.17}),
        (LGBMClassifier(n_estimators=600, learning_rate=0.01), {"n_estimators": 200}),
        (LGBMClassifier(learning_rate=0.01), {"n_estimators": 33, "learning_rate": 0.017}),
        (XGBClassifier(), {"n_estimators": 33, "learning_rate": None}),
        (RandomForestClassifier(), {"n_estimators": 60, "max_samples": 0.5}),
        (RandomForestClassifier(max_samples=0.2), {"n_estimators": 100, "max_samples": 0.2}),
    ],
)
def test_the_copy_is_smaller_and_the_users_own_is_untouched(learner, expected):
    before = learner.get_params()
    params = lighter(make_pipeline(StandardScaler(), learner), LARGE)[-1].get_params()
    assert {name: params[name] for name in expected} == pytest.approx(expected)
    assert learner.get_params() == before


def test_small_tables_small_boosters_and_other_learners_have_none():
    assert lighter(RandomForestClassifier(), LARGE - 1) is None
    assert lighter(HistGradientBoostingClassifier(max_iter=30), LARGE) is None
    assert lighter(GaussianNB(), LARGE) is None


@pytest.mark.parametrize("rate", [0, 0.3], ids=["clean", "noisy"])
@pytest.mark.parametrize(
    ("learner", "size"),
    [
        (RandomForestClassifier(70, min_samples_leaf=5), lambda fit: len(fit.estimators_)),
        (
            HistGradientBoostingClassifier(max_iter=70, min_samples_leaf=150),
            lambda fit: fit.n_iter_,
        ),
    ],
    ids=["forest", "booster"],
)
def test_the_fit_that_predicts_has_its_full_size(gaussians, monkeypatch, learner, size, rate):
    monkeypatch.setattr(module, "LARGE_ROWS", 500)
    data = gaussians([[1 - rate, rate], [0, 1]], 800, gap=7)
    model = NoisyLabelClassifier(learner, random_state=0).fit(data.X, data.y)
    assert size(model.estimator_) == 70
    assert np.mean(model.audit_.is_suspect == data.wrong) > 0.98
