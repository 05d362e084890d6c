"""`unflip demo`: spoil the labels of the digits, review some, and compare with the truth."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

from unflip._core.encoding import count_pairs
from unflip._core.estimate import Estimate
from unflip._core.matrix import normalize_rows
from unflip.app.audit import run_audit
from unflip.app.invocation import audit_command, review_command
from unflip.app.options import AuditOptions, Source
from unflip.app.review.log import Kind
from unflip.app.review.session import Session
from unflip.app.staging import staged
from unflip.app.terminal import say
from unflip.corruptions import make_label_noise

# Each true digit's chance of being taken for one that looks like it.
CONFUSIONS = {(1, 7): 0.3, (3, 8): 0.35, (4, 9): 0.25, (5, 6): 0.2, (9, 4): 0.15}
SLIPS = 0.08  # the chance of a label picked at random
N_ANSWERS = 100
PICTURES, MOST_INK = "pictures", 16


def run_demo(out: Path) -> None:
    """Write noisy digits into `out`, audit and review them, and compare with the truth."""
    table = _noisy_digits()
    path, results = out / "digits.csv", out / "results"
    options = AuditOptions(Source(path), "label", results, ignore=("true_digit",))
    with staged(out) as scratch:
        table.to_csv(scratch / path.name, index=False)
    _draw(table, out)
    say(f"Wrote {len(table):,} handwritten digits to {path}, some with a wrong label.")
    _audit(options)

    session = Session(results)
    session.draw(N_ANSWERS, options.seed)
    questions = session.pending()
    for question in questions:
        truth = str(table["true_digit"][question.row])
        session.answer(question.row, "demo", Kind.CLASS, truth, question.round)
    say("", f"The demo now plays a reviewer, and gives the true digit of {len(questions)} rows.")
    summary = _audit(options)

    rows = pd.read_csv(results / "rows.csv")
    truth, given = rows["true_digit"].to_numpy(), rows["label"].to_numpy()
    found = np.array(summary["transition_matrix"])
    actual = normalize_rows(count_pairs(truth, given, 10))
    say(
        "",
        "Beside the truth, of which the audit saw only the answers:",
        f"  wrong labels as given: {np.mean(given != truth):.1%}; "
        f"found {Estimate(**summary['noise_rate']):.1%}",
        f"  wrong labels in final_label: {np.mean(rows['final_label'] != truth):.1%}; "
        f"found {Estimate(**summary['errors_left']):.1%}",
        *(
            f"  {i} labelled {j}: {actual[i, j]:.0%}; found {found[i, j]:.0%}"
            for i, j in CONFUSIONS
        ),
        "",
        "To be the reviewer yourself:",
        f"  {review_command(options)}",
    )


def _audit(options: AuditOptions) -> dict[str, Any]:
    say("", f"$ {audit_command(options)}")
    outcome = run_audit(options)
    say(*outcome.lines)
    return outcome.summary


def _noisy_digits() -> pd.DataFrame:
    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    matrix = np.full((10, 10), SLIPS / 10)
    for pair, rate in CONFUSIONS.items():
        matrix[pair] += rate
    matrix += np.diag(1 - matrix.sum(axis=1))
    labels = make_label_noise(digits.to_numpy(), matrix, random_state=0)
    table = pixels.astype(int).assign(label=labels, true_digit=digits)
    table.insert(0, "picture", [f"{PICTURES}/{row}.png" for row in table.index])
    return table


def _draw(table: pd.DataFrame, out: Path) -> None:
    """Save each digit as a picture, since nobody can review 64 numbers."""
    (out / PICTURES).mkdir(exist_ok=True)
    ink = table.filter(like="pixel").to_numpy().reshape(-1, 8, 8) / MOST_INK
    for path, grey in zip(table["picture"], (255 * (1 - ink)).astype(np.uint8), strict=True):
        Image.fromarray(grey).save(out / path)
