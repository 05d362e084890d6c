"""How often the 95% intervals cover the truth, and how wide they are beside Wilson's.

    python benchmarks/evaluation_coverage.py [--data FOLDER] [--repetitions 200]

FOLDER holds Parquet tables, at any depth. Those with a noisy `label` and a reference `gold` are
used; the features are a `text` column or else all other columns.

Each cell reads "coverage, mean width ÷ Wilson's". Coverage is over the entries that are not 0,
since empty ones are easy. Wilson's intervals come from 100 uniform rows alone.
"""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold
from sklearn.naive_bayes import MultinomialNB

from unflip._core.encoding import count_pairs
from unflip._survey.estimator import estimate_table, wilson_interval
from unflip._survey.ratios import divide
from unflip.evaluation import corrected_report
from unflip.verification import draw_plan

N_VERIFIED = 100
MIN_COVERAGE = 0.9


class Case(NamedTuple):
    name: str
    true: np.ndarray
    given: np.ndarray
    proba: np.ndarray  # held out, from the features alone
    matrix: np.ndarray | None = None  # T, where the noise was made from one


def corrupt(true, matrix, rng):
    return (rng.random((len(true), 1)) > matrix.cumsum(axis=1)[true, :-1]).sum(axis=1)


def simulated_cases(rng, n_rows=3000):
    for name, shares, noise, separation, sharpness in [
        ("2 classes, good model", [1, 1], 0.2, 2.5, 1),
        ("2 classes, no noise", [1, 1], 0, 1.5, 1),
        ("4 classes, over-confident", [1] * 4, 0.3, 2, 8),
        ("4 classes, useless model", [1] * 4, 0.3, 0, 1),
        ("4 classes, one rare", [33, 33, 33, 1], 0.2, 2.5, 1),
        ("77 classes", [1] * 77, 0.2, 3.5, 1),
    ]:
        identity, prior = np.eye(len(shares)), np.divide(shares, sum(shares))
        matrix = (1 - noise) * identity + noise * np.roll(identity, 1, axis=1)
        true = rng.choice(len(shares), n_rows, p=prior)
        signal = rng.normal(separation * identity[true]) * (separation or 5)
        proba = softmax(sharpness * (signal + np.log(prior)), axis=1)
        yield Case(name, true, corrupt(true, matrix, rng), proba, matrix)


def real_cases(folder):
    for path in sorted(folder.rglob("*.parquet")):
        table = pd.read_parquet(path)
        if not {"label", "gold"} <= set(table):
            continue
        classes, codes = np.unique(table[["gold", "label"]].to_numpy(str), return_inverse=True)
        true, given = codes.reshape(-1, 2).T
        if "text" in table:
            X, model = TfidfVectorizer().fit_transform(table["text"]), MultinomialNB(alpha=0.1)
        else:
            X = table.drop(columns=["gold", "label"]).to_numpy(float)
            model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3)
        proba = np.zeros((len(true), len(classes)))
        for train, test in KFold(5, shuffle=True, random_state=0).split(true):
            model.fit(X[train], given[train])
            proba[np.ix_(test, model.classes_)] = model.predict_proba(X[test])
        yield Case(path.stem, true, given, proba)


def shares_of(counts):
    """Return (share, rows behind it) for the off-diagonal, the classes and the rows' cells."""
    n_rows, by_class = counts.sum(), counts.sum(axis=1, keepdims=True)
    return [
        (1 - np.trace(counts) / n_rows, n_rows),
        (by_class[:, 0] / n_rows, n_rows),
        (divide(counts, by_class), by_class),
    ]


def audit_runs(case, planned, rng):
    """Yield estimates of the noise rate, the class shares and T."""
    n_rows, n_classes = case.proba.shape
    one_hot = np.eye(n_classes)[case.given]
    proxy = (case.proba + 1e-9) * (0.8 * one_hot + 0.2 / n_classes)
    proxy /= proxy.sum(axis=1, keepdims=True)
    doubt = 1 - (proxy * one_hot).sum(axis=1)
    key = doubt if planned else np.zeros(n_rows)
    is_asked, chance = np.zeros(n_rows, bool), np.full(n_rows, 0.5)
    proxy_table = proxy.T @ one_hot
    while True:
        plan = draw_plan(np.zeros(0, int), N_VERIFIED, is_asked, chance, key, rng)
        verified = (case.true, case.given, proxy, plan.inclusion_probability)
        table = estimate_table(proxy_table, *(values[plan.rows] for values in verified))
        yield table.off_diagonal, table.class_shares, table.by_row


def evaluation_runs(case, from_matrix, rng):
    """Yield estimates of the accuracy, the precision and the recall."""
    n_rows, n_classes = case.proba.shape
    predicted = case.proba.argmax(axis=1)
    while True:
        if from_matrix:
            given, known = corrupt(case.true, case.matrix, rng), {"transition_matrix": case.matrix}
        else:
            shown = np.where(rng.permutation(n_rows) < N_VERIFIED, case.true, np.nan)
            given, known = (
                case.given,
                {"y_verified": shown, "inclusion_probability": N_VERIFIED / n_rows},
            )
        report = corrected_report(given, predicted, labels=np.arange(n_classes), **known)
        yield report.accuracy, report.precision, report.recall


def scores_of(counts):
    """Return (share, rows behind it) for the accuracy, the precision and the recall."""
    hits, totals = np.diag(counts), (counts.sum(axis=0), counts.sum(axis=1))
    return [(hits.sum() / counts.sum(), counts.sum()), *((divide(hits, n), n) for n in totals)]


def measure(runs, summaries, case, column, repetitions, rng):
    """Return each summary's coverage and its mean width over Wilson's."""
    n_rows, n_classes = case.proba.shape
    truths = [share for share, _ in summaries(count_pairs(case.true, column, n_classes))]
    covered, width, wilson = np.zeros((3, len(truths)))
    for _ in range(repetitions):
        rows = rng.choice(n_rows, N_VERIFIED, replace=False)
        seen = summaries(count_pairs(case.true[rows], column[rows], n_classes))
        for at, ((_, low, high), truth) in enumerate(zip(next(runs), truths, strict=True)):
            inside = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
            covered[at] += np.mean(inside, where=(truth > 0) | (np.size(truth) == 1))
            width[at] += np.mean(high - low)
            wilson[at] -= np.mean(np.subtract(*wilson_interval(*seen[at])))
    return covered / repetitions, width / wilson


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder of Parquet tables")
    parser.add_argument("--repetitions", type=int, default=200)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    cases = [*simulated_cases(rng), *(real_cases(args.data) if args.data else [])]
    audit = (audit_runs, shares_of, ("noise rate", "class shares", "T"))
    evaluation = (evaluation_runs, scores_of, ("accuracy", "precision", "recall"))
    lowest = 1.0
    for title, (runs, summaries, names), option, chosen in [
        ("Labels, 100 uniform rows", audit, False, cases),
        ("Labels, 100 unequal draws", audit, True, cases),
        ("A model, 100 uniform rows", evaluation, False, cases),
        ("A model, from T", evaluation, True, [c for c in cases if c.matrix is not None]),
    ]:
        print(f"\n{title:28}" + "".join(f"{name:>15}" for name in names))
        for case in chosen:
            column = case.given if runs is audit_runs else case.proba.argmax(axis=1)
            result = measure(
                runs(case, option, rng), summaries, case, column, args.repetitions, rng
            )
            cells = (f"{share:.1%}, {width:.2f}" for share, width in zip(*result, strict=True))
            print(f"  {case.name:26}" + "".join(f"{cell:>15}" for cell in cells))
            lowest = min(lowest, *result[0])
    print(f"\nLowest coverage {lowest:.1%}; the target is {MIN_COVERAGE:.0%}.")
    return int(lowest < MIN_COVERAGE)


if __name__ == "__main__":
    sys.exit(main())
