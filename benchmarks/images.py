"""`unflip audit` on digits saved as PNG files, a folder a class, with 20% of them misfiled.

  ranking  1 − average precision in ranking the misfiled pictures first. cleanlab gets the same
           embeddings, and the best of three logistic regressions and of its two scores. The
           target is half of its loss.
  time     a first run with an empty cache, and a second with 100 answers. The target is a fifth.
  memory   the command's peak on 60 photos, at 0.3 and at 12 million pixels.

The digits are `clean/mnist_5k.parquet` in the data folder, or else scikit-learn's. This needs the
`images` extra, and downloads the model.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from benchmarks.cases import out_of_fold
from benchmarks.common import choose, conclude, make_parser, print_table
from benchmarks.contenders import Answer, grade_labels
from benchmarks.network import N_CLASSES, load_digits
from benchmarks.simulation import corrupt
from unflip._features.images import DEFAULT_IMAGE_MODEL, ImageEmbedding

NOISE_RATE = 0.2
_RIGHT = np.eye(N_CLASSES)
MISTAKES = {"symmetric": (1 - _RIGHT) / (N_CLASSES - 1), "pair": np.roll(_RIGHT, 1, axis=1)}
PENALTIES = (0.0003, 0.001, 0.003)  # LogisticRegression's C, on standardised embeddings
PHOTOS = [("jpg", (640, 480)), ("jpg", (4000, 3000)), ("png", (640, 480)), ("png", (4000, 3000))]
TARGETS = {"ranking": 0.5, "time": 0.2, "memory": 1.1}

# A child's peak would count its parent's memory at the fork, so a small process stands between.
_WITH_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def audit(folder, options, *more):
    """Run the command, and return what it cost."""
    command = ["-m", "unflip", "audit", folder, "--embed", options.embed, "--out", f"{folder}-out"]
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-c", _WITH_PEAK, sys.executable, *command, *more],
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(result.stderr)
    seconds, (processor, peak) = time.perf_counter() - start, map(float, result.stdout.split())
    megabytes = round(peak / (1e6 if sys.platform == "darwin" else 1e3))
    return {"seconds": seconds, "processor seconds": processor, "MB": megabytes}


def save_digits(folder, options, noise, seed):
    """Return the true class of each file by its path from the folder."""
    pictures, gold = load_digits(options.data)
    matrix = (1 - NOISE_RATE) * _RIGHT + NOISE_RATE * MISTAKES[noise]
    labels = corrupt(gold, matrix, np.random.default_rng(seed))
    paths = [f"{label}/{at}.png" for at, label in enumerate(labels)]
    for path, picture in zip(paths, pictures, strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 * picture).round().astype(np.uint8)).save(folder / path)
    return pd.Series(gold, paths)


def cleanlab_suspicions(X, y):
    from cleanlab.rank import get_label_quality_scores

    for C in PENALTIES:
        proba = out_of_fold(partial(LogisticRegression, C=C, max_iter=500), X, y, N_CLASSES)
        for method in ("self_confidence", "normalized_margin"):
            yield -get_label_quality_scores(y, proba, method=method)


def ranking_losses(folder, options, noise, seed):
    truth = save_digits(folder, options, noise, seed)
    audit(folder, options)
    rows = pd.read_csv(f"{folder}-out/rows.csv")
    gold, y = truth[rows["image"]].to_numpy(), rows["label"].to_numpy()
    paths = pa.array([str(folder / path) for path in rows["image"]])
    X = scale(ImageEmbedding.fit("image", options.embed).encode(paths, None).astype(float))

    def loss(suspicion):
        return grade_labels(Answer(suspicion=suspicion), gold, y)["ranking_loss"]

    ours, theirs = loss(rows["error_probability"]), min(map(loss, cleanlab_suspicions(X, y)))
    return {"noise": noise, "seed": seed, "unflip": ours, "cleanlab": theirs}


def measure_ranking(scratch, options):
    draws = [(noise, seed) for noise in MISTAKES for seed in range(options.seeds)]
    table = pd.DataFrame(
        [ranking_losses(scratch / f"{noise}{seed}", options, noise, seed) for noise, seed in draws]
    )
    means = table.groupby("noise", sort=False)[["unflip", "cleanlab"]].mean()
    means.loc["both"] = means.mean()
    means["ratio"] = means["unflip"] / means["cleanlab"]
    print_table("Ranking loss", means.map("{:.4f}".format).reset_index())
    return means["ratio"]["both"]


def measure_time(scratch, options):
    folder = scratch / "timed"
    truth = save_digits(folder, options, "symmetric", seed=0)
    first = audit(folder, options)
    review = pd.read_excel(f"{folder}-out/review.xlsx", engine="calamine", dtype=str)
    review.assign(true_label=truth[review["image"]].to_numpy()).to_csv(scratch / "answers.csv")
    second = audit(folder, options, "--answers", scratch / "answers.csv")
    print_table("Time", [{"run": "first", **first}, {"run": "with answers", **second}])
    return second["seconds"] / first["seconds"]


def measure_memory(scratch, options):
    rows = []
    for suffix, size in PHOTOS:
        folder = scratch / f"{suffix}{size[0]}"
        for name in ("china", "flower"):
            (folder / name).mkdir(parents=True)
            first = folder / name / f"0.{suffix}"
            photo = Image.fromarray(load_sample_image(f"{name}.jpg")).resize(size)
            photo.save(first, compress_level=1)
            for at in range(1, 30):  # with other bytes at the end, each is embedded anew
                first.with_stem(str(at)).write_bytes(first.read_bytes() + bytes(at))
        rows.append({"format": suffix, "pixels": "{} × {}".format(*size), **audit(folder, options)})
    print_table("Peak memory", rows)
    return max(row["MB"] for row in rows) / min(row["MB"] for row in rows)


def main():
    measures = {"time": measure_time, "ranking": measure_ranking, "memory": measure_memory}
    parser = make_parser(__doc__, data=True)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(measures))
    parser.add_argument("--embed", default=DEFAULT_IMAGE_MODEL, metavar="MODEL")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="draws of each noise")
    parser.add_argument("--cache", metavar="FOLDER", help="keep the embeddings here between runs")
    options = parser.parse_args()
    names = choose(parser, options.measures, measures)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UNFLIP_CACHE"] = options.cache or f"{scratch}/cache"
        ratios = {name: measures[name](Path(scratch), options) for name in names}
    return conclude([f"{name}, {r:.2f}" for name, r in ratios.items() if r > TARGETS[name]])
