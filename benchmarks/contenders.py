"""Each library's answers to a case, and their scores. A contender yields (method, Answer) pairs.

Libraries are imported where they are used, since biquality-learn runs in a Python of its own.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.cases import LEARNERS, by_row, out_of_fold, pair_counts, shown


@dataclass(frozen=True)
class Answer:
    predictions: np.ndarray | None = None  # on the test set
    matrix: np.ndarray | None = None  # rows are true classes
    suspicion: np.ndarray | None = None  # for each training row, higher where its label looks wrong
    flags: np.ndarray | None = None  # for each training row, whether its label is called wrong


def grade_labels(answer, gold, noisy, rows=slice(None)):
    """Score what an answer says of T, and of the labels of these rows. Lower is better."""
    wrong, scores = (noisy != gold)[rows], {}
    if answer.matrix is not None:
        actual = by_row(pair_counts(gold, noisy, len(answer.matrix)))
        scores["matrix_error"] = np.abs(answer.matrix - actual).sum(axis=1).mean() / 2
    if answer.suspicion is not None and wrong.any():
        scores["ranking_loss"] = 1 - average_precision_score(wrong, answer.suspicion[rows])
    if answer.flags is not None:
        scores["flag_error"] = np.mean(answer.flags[rows] != wrong)
    return scores


def merged(case):
    return np.where(case.verified, case.gold, case.noisy)


def plain(case, learner):
    """No correction. `clean` sees every gold label, and is the reference for excess error."""

    def fit(X, y, **options):
        return Answer(LEARNERS[learner]().fit(X, y, **options).predict(case.X_test))

    yield "clean", fit(case.X, case.gold)
    yield "uncorrected", fit(case.X, merged(case))
    if (rows := case.verified).any():
        yield "verified rows only", fit(case.X[rows], case.gold[rows])
        for weight in (5, 20):
            weights = np.where(rows, weight, 1)
            yield f"verified rows weigh {weight}", fit(case.X, merged(case), sample_weight=weights)
        counts = pair_counts(case.gold[rows], case.noisy[rows], case.n_classes)
        yield "count verified pairs", Answer(matrix=by_row(counts + 1e-9 * np.eye(len(counts))))


def cleanlab(case, learner):
    from cleanlab.classification import CleanLearning

    present, labels = np.unique(merged(case), return_inverse=True)
    model = CleanLearning(LEARNERS[learner](), seed=0, find_label_issues_kwargs={"n_jobs": 1})
    yield "cleanlab", Answer(present[model.fit(case.X, labels).predict(case.X_test)])
    proba = out_of_fold(LEARNERS[learner], case.X, case.noisy, case.n_classes)
    yield "cleanlab self-confidence", cleanlab_audit(case.noisy, proba)
    yield "cleanlab margin", cleanlab_margin(case.noisy, proba)


def cleanlab_audit(y, proba):
    from cleanlab.count import estimate_py_and_noise_matrices_from_probabilities
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    return Answer(
        matrix=estimate_py_and_noise_matrices_from_probabilities(y, proba)[1].T,
        suspicion=-get_label_quality_scores(y, proba),
        flags=find_label_issues(y, proba, n_jobs=1),
    )


def cleanlab_margin(y, proba):
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    return Answer(
        suspicion=-get_label_quality_scores(y, proba, method="normalized_margin"),
        flags=find_label_issues(y, proba, filter_by="confident_learning", n_jobs=1),
    )


def bqlearn(case, learner):
    from bqlearn import metrics
    from bqlearn.irlnl import IRLNL
    from bqlearn.plugin import PluginCorrection
    from bqlearn.unbiased import LossCorrection

    make = LEARNERS[learner]
    options = {"transition_matrix": "gold"} if case.verified.any() else {}
    models = {"bqlearn plug-in": PluginCorrection(make(), **options)}
    if learner == "linear":  # the others need negative weights, which trees do not honour
        models["bqlearn reweighting"] = IRLNL(make(), make(), **options)
        models["bqlearn loss"] = LossCorrection(make(), **options)
    for method, model in models.items():
        try:
            model.fit(case.X, merged(case), sample_quality=case.verified.astype(int))
        except (ValueError, np.linalg.LinAlgError):  # its user would go on without a correction
            model = make().fit(case.X, merged(case))
        yield method, Answer(model.predict(case.X_test))
    proba = out_of_fold(make, case.X, case.noisy, case.n_classes)
    yield "bqlearn anchor", Answer(matrix=metrics.anchor_transition_matrix(proba))
    yield "bqlearn iterative", Answer(matrix=metrics.iterative_anchor_transition_matrix(proba))


def unflip(case, learner):
    y_verified = shown(case.gold, case.verified) if case.verified.any() else None
    model = unflip_model(learner).fit(case.X, case.noisy, y_verified=y_verified)
    classes, matrix = np.asarray(model.classes_, int), np.eye(case.n_classes)
    matrix[np.ix_(classes, classes)] = model.transition_matrix_
    error = model.audit_.error_probability
    yield "unflip", Answer(np.asarray(model.predict(case.X_test), int), matrix, error, error > 0.5)


def unflip_model(learner):
    from unflip import NoisyLabelClassifier

    estimator = None if learner == "default" else LEARNERS[learner]()
    return NoisyLabelClassifier(estimator, random_state=0)


def unflip_audit(y, proba, n_classes=None):
    from unflip import audit_labels

    audit = audit_labels(y, proba, labels=n_classes and np.arange(n_classes))
    error = audit.error_probability
    return Answer(matrix=audit.transition_matrix, suspicion=error, flags=error > 0.5)


CONTENDERS = {"unflip": unflip, "plain": plain, "cleanlab": cleanlab, "bqlearn": bqlearn}
