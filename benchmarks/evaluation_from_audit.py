"""How often `corrected_report` covers the truth when T is estimated by an audit.

Logistic regression is audited on 1,000 noisy rows, and scored on 10,000 other noisy rows. Each
cell reads "coverage, mean width", for the accuracy and then for the precisions and recalls.
"""

import argparse
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import cross_val_predict

from unflip import audit_labels
from unflip.corruptions import make_label_noise
from unflip.evaluation import corrected_report

N_AUDITED, N_SCORED, N_VERIFIED, MIN_COVERAGE = 1_000, 10_000, 100, 0.9
CASES = {
    "2 classes, apart": (3, [[0.9, 0.1], [0.3, 0.7]]),
    "2 classes, overlapping": (1.5, [[0.8, 0.2], [0.2, 0.8]]),
    "4 classes, uniform noise": (3, 0.7 * np.eye(4) + 0.3 / 4),
    "10 classes, pair noise": (3.5, 0.8 * np.eye(10) + 0.2 * np.roll(np.eye(10), 1, axis=1)),
}
WAYS = ("its T, as exact", "audit, assumed", "audit, measured")


def run(separation, matrix, rng):
    """Yield whether each way's intervals cover, and their widths."""
    identity = np.eye(len(matrix))
    true = rng.randint(len(matrix), size=N_AUDITED + N_SCORED)
    X, y = rng.normal(separation * identity[true]), make_label_noise(true, matrix, random_state=rng)
    audited, scored = slice(N_AUDITED), slice(N_AUDITED, None)
    proba = cross_val_predict(LogisticRegression(), X[audited], y[audited], method="predict_proba")
    predicted = LogisticRegression().fit(X[audited], y[audited]).predict(X[scored])
    audit = audit_labels(y[audited], proba)
    answers = np.where(rng.permutation(N_AUDITED) < N_VERIFIED, true[audited], np.nan)
    measured = audit.with_answers(answers, N_VERIFIED / N_AUDITED)
    truths = precision_recall_fscore_support(true[scored], predicted, zero_division=0)[:2]
    truths = np.mean(predicted == true[scored]), np.concatenate(truths)
    for known in (audit.transition_matrix, audit.assuming_class_conditional(), measured):
        with warnings.catch_warnings(action="ignore"):  # that an exact T gives impossible scores
            report = corrected_report(y[scored], predicted, transition_matrix=known)
        found = report.accuracy, np.hstack([report.precision, report.recall])
        yield [
            (np.mean((low <= truth) & (truth <= high)), np.mean(high - low))
            for truth, (_, low, high) in zip(truths, found, strict=True)
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repetitions", type=int, default=40)
    repetitions, rng, lowest = parser.parse_args().repetitions, np.random.RandomState(0), 1.0
    print(f"{'':26}" + "".join(f"{way:>26}" for way in WAYS))
    for name, case in CASES.items():
        means = np.mean([list(run(*case, rng)) for _ in range(repetitions)], axis=0)
        cells = ("; ".join(f"{share:.0%}, {width:.2f}" for share, width in way) for way in means)
        print(f"{name:26}" + "".join(f"{cell:>26}" for cell in cells), flush=True)
        lowest = min(lowest, means[1:, :, 0].min())
    print(f"\nLowest coverage from an audit {lowest:.0%}; the target is {MIN_COVERAGE:.0%}.")
    return int(lowest < MIN_COVERAGE)
