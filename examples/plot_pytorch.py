"""
A network on noisy labels
=========================

A small convolutional network learns scikit-learn's digits, of which 35% carry the next digit's
label. T is not known, so the network's own out-of-fold probabilities go to `unflip.audit_labels`,
and the audit goes to `unflip.torch.ForwardCorrectionLoss`. The training loop does not change.

This needs the ``torch`` extra.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import KFold, train_test_split
from torch import nn

from unflip import audit_labels
from unflip.corruptions import make_label_noise
from unflip.torch import ForwardCorrectionLoss

digits = load_digits()
pictures = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
X, X_test, truth, truth_test = train_test_split(pictures, digits.target, random_state=0)
T = 0.65 * np.eye(10) + 0.35 * np.roll(np.eye(10), 1, axis=1)
y = make_label_noise(truth, T, random_state=0)


def train(X, y, loss, epochs=20):
    """Yield the network after each epoch."""
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(1, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(288, 10)
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(epochs):
        for rows in torch.randperm(len(y)).split(64):
            optimiser.zero_grad()
            loss(network(X[rows]), torch.tensor(y)[rows]).backward()
            optimiser.step()
        yield network


# %%
# First, score each row by a network that did not see it, and audit the labels.

y_prob = np.empty((len(y), 10))
for seen, unseen in KFold(3, shuffle=True, random_state=0).split(y):
    *_, network = train(X[seen], y[seen], nn.CrossEntropyLoss())
    y_prob[unseen] = network(X[unseen]).softmax(dim=1).detach().numpy()
audit = audit_labels(y, y_prob)

# %%
# Then train on all rows with the corrected loss. The test labels are right.

runs = {
    "Noisy labels, CrossEntropyLoss": (y, nn.CrossEntropyLoss(), "tab:orange"),
    "Noisy labels, ForwardCorrectionLoss": (y, ForwardCorrectionLoss(audit), "tab:blue"),
    "Right labels, CrossEntropyLoss": (truth, nn.CrossEntropyLoss(), "silver"),
}
_, ax = plt.subplots(layout="constrained")
for name, (labels, loss, colour) in runs.items():
    guesses = [network(X_test).argmax(dim=1).numpy() for network in train(X, labels, loss)]
    errors = 100 * np.mean(np.array(guesses) != truth_test, axis=1)
    ax.plot(range(1, len(errors) + 1), errors, color=colour, label=f"{name}: {errors[-1]:.1f}%")
ax.set(xlabel="Epoch", ylabel="Test error (%)", ylim=(0, 50), xticks=[1, 5, 10, 15, 20])
ax.legend(frameon=False)
plt.show()
