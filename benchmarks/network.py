"""A small convolutional network on digits under 35% pair noise, with T estimated.

Both libraries start from the same out-of-fold probabilities of that network. cleanlab drops the
rows that it flags and weighs the classes, as its CleanLearning does; unflip audits the labels and
trains on all rows with a corrected loss. Excess error is the test error above that of the same
network on right labels. The target is half of cleanlab's.

The digits are `clean/mnist_5k.parquet` in the data folder, or else scikit-learn's. Needs PyTorch.
"""

import numpy as np
import torch
from sklearn.model_selection import KFold
from torch import nn

from benchmarks.cases import TRAIN_SHARE
from benchmarks.common import conclude, make_parser, print_table, run_all
from benchmarks.simulation import corrupt, noise_matrix
from benchmarks.tables import tables
from unflip import audit_labels
from unflip.torch import BackwardCorrectionLoss, ForwardCorrectionLoss

N_CLASSES = 10
N_FOLDS = 3
EPOCHS = 10
BATCH_SIZE = 64
TARGET = 0.5


def load_digits(folder):
    """Return square pictures with values from 0 to 1, and their classes."""
    _, table = next(tables(folder, "clean", ["mnist_5k" if folder else "digits"]))
    pixels = table.drop(columns="gold").to_numpy(np.float32)
    side = round(pixels.shape[1] ** 0.5)
    return (pixels / pixels.max()).reshape(-1, side, side), table["gold"].to_numpy(int)


def train(X, y, loss, seed):
    torch.manual_seed(seed)
    network = nn.Sequential(
        *(nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * (X.shape[-1] // 4) ** 2, 64), nn.ReLU()),
        *(nn.Dropout(0.25), nn.Linear(64, N_CLASSES)),
    )
    y = torch.as_tensor(y)
    optimiser = torch.optim.AdamW([*network.parameters(), *loss.parameters()], fused=True)
    n_steps = EPOCHS * -(-len(y) // BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.005, total_steps=n_steps)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(y)).split(BATCH_SIZE):
            optimiser.zero_grad()
            loss(network(X[rows]), y[rows]).backward()
            optimiser.step()
            schedule.step()
    return network.eval().requires_grad_(False)


def out_of_fold(X, y, seed):
    proba = np.empty((len(y), N_CLASSES))
    for seen, unseen in KFold(N_FOLDS, shuffle=True, random_state=seed).split(y):
        network = train(X[seen], y[seen], nn.CrossEntropyLoss(), seed)
        proba[unseen] = network(X[unseen]).softmax(dim=1)
    return proba


def cleanlab_rows(y, proba):
    """Return the rows that cleanlab keeps, and the weights that it gives the classes."""
    from cleanlab.count import estimate_py_and_noise_matrices_from_probabilities
    from cleanlab.filter import find_label_issues

    matrix = estimate_py_and_noise_matrices_from_probabilities(y, proba)[1]
    return ~find_label_issues(y, proba, n_jobs=1), torch.tensor(1 / matrix.diagonal()).float()


def measure(pictures, gold, seed):
    rng = np.random.default_rng(seed)
    seen, unseen = np.split(rng.permutation(len(gold)), [int(TRAIN_SHARE * len(gold))])
    X, X_test = torch.tensor(pictures[seen, None]), torch.tensor(pictures[unseen, None])
    matrix = noise_matrix("pair", N_CLASSES, rng)
    y = corrupt(gold[seen], matrix, rng)
    proba = out_of_fold(X, y, seed)
    audit, (kept, weight) = audit_labels(y, proba), cleanlab_rows(y, proba)
    methods = {
        "right labels": (X, gold[seen], nn.CrossEntropyLoss()),
        "uncorrected": (X, y, nn.CrossEntropyLoss()),
        "cleanlab": (X[kept], y[kept], nn.CrossEntropyLoss(weight)),
        "forward": (X, y, ForwardCorrectionLoss(audit)),
        "forward, learning T": (X, y, ForwardCorrectionLoss(audit, learn_matrix=True)),
        "forward, true T": (X, y, ForwardCorrectionLoss(matrix)),
        "backward": (X, y, BackwardCorrectionLoss(audit)),
    }
    errors = {
        method: np.mean(train(*job, seed)(X_test).argmax(dim=1).numpy() != gold[unseen])
        for method, job in methods.items()
    }
    clean = errors["right labels"]
    return [{"method": m, "error": error, "excess": error - clean} for m, error in errors.items()]


def main():
    parser = make_parser(__doc__, data=True)
    parser.add_argument("--seeds", type=int, default=5, metavar="N", help="draws of the noise")
    options = parser.parse_args()
    pictures, gold = load_digits(options.data)
    jobs = {f"seed {seed}": (pictures, gold, seed) for seed in range(options.seeds)}
    scores = run_all(measure, jobs).groupby("method", sort=False)
    table = scores.mean().assign(**{"its standard error": scores["excess"].sem()})
    table["of cleanlab's"] = table["excess"] / table["excess"]["cleanlab"]
    print_table("Test error", table.reset_index())
    ratio = table["of cleanlab's"]["forward"]
    return conclude([f"{ratio:.2f} of cleanlab's excess error"] if ratio > TARGET else [])
