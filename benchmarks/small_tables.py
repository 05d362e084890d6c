"""Plain random flips in tables of 100 to 1,000 rows, beside cleanlab on logistic regression.

Each table's right labels are flipped to another class at a rate from 12% to 20%. cleanlab gets
TF-IDF for texts and standardised columns for numbers. Both libraries flag rows by their own
default. unflip must find as many flips, at no lower precision, at every size.
"""

import zlib

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from benchmarks.cases import features, out_of_fold
from benchmarks.common import conclude, make_parser, print_table, run_all
from benchmarks.contenders import cleanlab_audit
from benchmarks.tables import tables

SIZES = (100, 150, 300, 600, 1000)
MOST_CLASSES = 10


def topical_texts(n_classes, n_topic_words, rng, n_rows=5000):
    """Write texts of a few words of their class's own, a stray one, and common words."""
    gold, common = rng.integers(n_classes, size=n_rows), [f"common{at}" for at in range(60)]
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (n_classes, n_topic_words, 6))
    topics = np.array([["".join(word) for word in own] for own in letters])
    texts = [
        " ".join([*rng.choice(topics[code], 3), rng.choice(topics.ravel()), *rng.choice(common, 5)])
        for code in gold
    ]
    return pd.DataFrame({"text": texts, "gold": gold})


def sources(folder, only):
    """Yield the kind, name and frame of each table whose classes fit into 100 rows."""
    rng = np.random.default_rng(0)
    for n_classes, n_words in ((2, 10), (3, 6), (5, 12)):
        yield "simulated text", f"{n_classes} topics", topical_texts(n_classes, n_words, rng)
    found = [*tables(folder, "clean", only), *(tables(folder, "real", only) if folder else ())]
    for name, table in found:
        is_text = "text" in table
        if table.gold.nunique() <= MOST_CLASSES and (is_text or "label" not in table):
            yield (
                "real text" if is_text else "numbers",
                name,
                table.drop(columns="label", errors="ignore"),
            )


def draw(name, table, n_rows, seed):
    """Return some rows' features as a user has them, their flipped labels and their right ones."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), n_rows, seed])
    table = table.iloc[rng.permutation(len(table))[:n_rows]]
    n_rows = len(table)  # it may have fewer
    classes, gold = np.unique(table.gold.to_numpy(str), return_inverse=True)
    shift = rng.integers(1, len(classes), n_rows) * (rng.random(n_rows) < rng.uniform(0.12, 0.2))
    present, y = np.unique((gold + shift) % len(classes), return_inverse=True)
    return table.drop(columns="gold"), y, present[y] != gold


def tally(library, flags, suspicion, wrong):
    return {
        "library": library,
        "flips": wrong.sum(),
        "flagged": flags.sum(),
        "found": (flags & wrong).sum(),
        "average precision": average_precision_score(wrong, suspicion),
    }


def peer(table, y):
    X = TfidfVectorizer().fit_transform(table.text) if "text" in table else features(table)
    proba = out_of_fold(lambda: LogisticRegression(max_iter=500), X, y, y.max() + 1)
    return cleanlab_audit(y, proba)


def score(kind, name, table, n_rows, seed):
    from unflip import NoisyLabelClassifier

    table, y, wrong = draw(name, table, n_rows, seed)
    audit, theirs = NoisyLabelClassifier(random_state=seed).fit(table, y).audit_, peer(table, y)
    ours = tally("unflip", audit.is_suspect, audit.error_probability, wrong)
    # Flags trade the flips found against precision, so also compare lists of one length.
    as_many = np.argsort(np.argsort(-audit.error_probability)) < theirs.flags.sum()
    rows = [
        ours,
        tally("unflip, as many rows as cleanlab", as_many, audit.error_probability, wrong),
        tally("cleanlab", theirs.flags, theirs.suspicion, wrong),
    ]
    return [{"kind": kind, "rows": n_rows} | row for row in rows]


def summarize(scores):
    groups = scores.groupby(["kind", "rows", "library"], sort=False)
    sums = groups[["flips", "flagged", "found"]].sum()
    shares = {"flips found": sums.found / sums.flips, "precision": sums.found / sums.flagged}
    return pd.DataFrame(shares | {"average precision": groups["average precision"].mean()})


def main():
    parser = make_parser(__doc__, data=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    jobs = {
        f"{name}, {n_rows} rows, seed {seed}": (kind, name, table, n_rows, seed)
        for kind, name, table in sources(args.data, args.only)
        for n_rows in SIZES
        for seed in range(args.first_seed, args.first_seed + args.seeds)
    }
    summary = summarize(run_all(score, jobs))
    print_table("Plain flips in small tables", summary.reset_index())
    ours, theirs = (summary.xs(library, level="library") for library in ("unflip", "cleanlab"))
    behind = (ours < theirs)[["flips found", "precision"]].stack()
    return conclude(
        [f"{kind}, {rows} rows: {measure}" for kind, rows, measure in behind[behind].index]
    )
