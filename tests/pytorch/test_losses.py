import itertools
import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.autograd import gradcheck
from torch.func import functional_call

from unflip import Votes, audit_labels
from unflip._linear.losses import cross_entropy, forward_loss
from unflip.torch import BackwardCorrectionLoss, ForwardCorrectionLoss

T = np.array([[0.7, 0.3, 0.0], [0.1, 0.8, 0.1], [0.0, 0.4, 0.6]])
STACK = np.stack([T, 0.85 * np.eye(3) + 0.05, 0.4 * np.eye(3) + 0.2])
WEIGHT = torch.tensor([1.0, 6.0, 0.5])
NONE = -100

both = pytest.mark.parametrize("Loss", [ForwardCorrectionLoss, BackwardCorrectionLoss])


def draw(*shape, seed=0, absent=0.25):
    rng = np.random.default_rng(seed)
    return torch.tensor(np.where(rng.random(shape) < absent, NONE, rng.integers(3, size=shape)))


def draw_logits(*shape, seed=0):
    return torch.tensor(2 * np.random.default_rng(seed).normal(size=shape), requires_grad=True)


def with_gradient(loss, logits, *arguments, **named):
    value = loss(logits, *arguments, **named)
    return value.detach(), torch.autograd.grad(value.sum(), logits)[0]


def assert_equals_numpy(reference, loss, logits, *arguments, **named):
    scores = logits.detach().numpy().T[None].copy()
    terms = reference.block(scores, slice(None), reference.weights[None])
    values, gradient = with_gradient(loss, logits, *arguments, **named)
    np.testing.assert_allclose(values, reference.weights * terms.losses[0], atol=1e-5)
    np.testing.assert_allclose(gradient, terms.residuals[0].T, atol=1e-5)


def look_up(table, labels, otherwise):
    return np.array([table[label] if label != NONE else [otherwise] * 3 for label in labels])


@given(st.integers(0, 1000))
def test_both_losses_and_their_gradients_equal_the_numpy_ones(seed):
    logits, y = draw_logits(30, 3, seed=seed), draw(30, seed=seed)
    verified = draw(30, seed=seed + 1, absent=0.7)

    likelihood = look_up(T.T, y, 1) * look_up(np.eye(3), verified, 1)
    loss = ForwardCorrectionLoss(T, reduction="none")
    possible = likelihood.max(axis=1) > 1e-9  # the two put their floors on the others differently
    reference = forward_loss(likelihood[possible])
    assert_equals_numpy(reference, loss, logits[possible], y[possible], verified=verified[possible])

    known = look_up(np.eye(3), verified, 0)
    targets = np.where(known.any(axis=1, keepdims=True), known, look_up(np.linalg.inv(T), y, 0))
    loss = BackwardCorrectionLoss(T, reduction="none")
    assert_equals_numpy(cross_entropy(targets), loss, logits, y, verified=verified)


def test_votes_multiply_their_labellers_columns():
    logits, votes = draw_logits(40, 3), draw(40, 3)
    likelihood = np.ones((40, 3))
    for row, labeller in zip(*np.nonzero(votes.numpy() != NONE), strict=True):
        likelihood[row] *= STACK[labeller, :, votes[row, labeller]]
    loss = ForwardCorrectionLoss(STACK, reduction="none")
    assert_equals_numpy(forward_loss(likelihood), loss, logits, votes)


@both
def test_labellers_may_be_named_beside_the_labels(Loss):
    logits, y, who = draw_logits(20, 3), draw(20), draw(20, seed=1, absent=0)
    loss = Loss(dict(zip("abc", STACK, strict=True)), WEIGHT, reduction="none")
    each = torch.stack([Loss(matrix, WEIGHT, reduction="none")(logits, y) for matrix in STACK])
    torch.testing.assert_close(loss(logits, y, labeller=who), each[who, torch.arange(20)])

    votes, order = draw(20, 3), torch.tensor([2, 0, 1])
    named = loss(logits, votes[:, order], labeller=order.expand(20, 3))
    torch.testing.assert_close(named, loss(logits, votes))


@both
@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_gradcheck(Loss, weight):
    logits, verified = draw_logits(8, 3), draw(8, seed=1, absent=0.7)
    assert gradcheck(lambda x: Loss(T, weight)(x, draw(8), verified=verified), logits)
    assert gradcheck(lambda x: Loss(STACK, weight)(x, draw(8, 3), verified=verified), logits)


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_gradcheck_of_the_learned_matrices(weight):
    loss = ForwardCorrectionLoss(STACK, weight, learn_matrix=True).double()
    batch, named = (draw_logits(8, 3), draw(8, 3)), {"verified": draw(8, seed=1, absent=0.7)}
    shift = draw_logits(3, 3, 3, seed=2)
    assert gradcheck(lambda x: functional_call(loss, {"shift": x}, batch, named), shift)


@both
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weight", [None, WEIGHT.double()])
@pytest.mark.parametrize("shape", [(3,), (12, 3), (4, 3, 5, 2)])
def test_without_noise_it_is_cross_entropy(Loss, reduction, weight, shape):
    logits = 30 * draw_logits(*shape)
    y = draw(shape[0], *shape[2:], absent=0) if len(shape) > 1 else torch.tensor(0)
    options = {"weight": weight, "reduction": reduction, "ignore_index": 2}
    torch.testing.assert_close(
        with_gradient(Loss(np.eye(3), **options), logits, y),
        with_gradient(nn.CrossEntropyLoss(**options), logits, y),
    )


def every_outcome(true_class, matrices):
    """Return each set of votes that a row of this class can get, and its chance."""
    votes = np.array(list(itertools.product(range(3), repeat=len(matrices))))
    chances = matrices[np.arange(len(matrices)), true_class, votes].prod(axis=1)
    return torch.tensor(votes), torch.tensor(chances)


@pytest.mark.parametrize("matrices", [STACK[:1], STACK])
@pytest.mark.parametrize("true_class", range(3))
def test_the_backward_loss_is_unbiased(matrices, true_class):
    logits, (votes, chances) = draw_logits(3), every_outcome(true_class, matrices)
    loss = BackwardCorrectionLoss(matrices, WEIGHT, reduction="none")
    expected = -WEIGHT[true_class] * logits.log_softmax(dim=0)[true_class]
    mean = chances @ loss(logits.expand(len(votes), 3), votes)
    assert mean.item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("matrices", [STACK[:1], STACK])
def test_class_weights_move_the_best_prediction_as_they_do_on_right_labels(matrices):
    shares = torch.tensor([0.7, 0.1, 0.2], dtype=torch.float64)
    best = (WEIGHT * shares).log().requires_grad_()
    loss, mean = ForwardCorrectionLoss(matrices, WEIGHT, reduction="none"), 0
    for true_class, share in enumerate(shares):
        votes, chances = every_outcome(true_class, matrices)
        mean += share * chances @ loss(best.expand(len(votes), 3), votes)
    np.testing.assert_allclose(torch.autograd.grad(mean, best)[0], 0, atol=1e-6)


@both
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_half_precision_with_sure_logits_and_zeros_in_the_matrix(Loss, dtype, weight):
    logits, y = (2000 * draw_logits(200, 3)).detach().to(dtype).requires_grad_(), draw(200)
    loss = Loss(T, weight, reduction="sum")
    exact = with_gradient(loss, logits.double(), y)
    value, _ = with_gradient(loss, logits, y)
    assert value.item() == pytest.approx(exact[0].item(), rel=1e-4)
    assert value.item() > torch.finfo(torch.float16).max
    _, gradient = with_gradient(loss.to(dtype), logits, y)  # which rounds T as well
    np.testing.assert_allclose(gradient.double(), exact[1], rtol=0.03, atol=0.03)


@both
def test_autocast_does_not_round_the_loss(Loss):
    loss, logits, y = Loss(T, WEIGHT), draw_logits(20, 3).float(), draw(20)
    with torch.autocast("cpu", torch.bfloat16):
        value = loss(logits, y)
    assert value == loss(logits, y)


@both
def test_a_class_that_is_masked_out_costs_nothing(Loss):
    logits = torch.tensor([[0.0, 0.0, -math.inf]], requires_grad=True)
    value, gradient = with_gradient(Loss(np.eye(3)), logits, torch.tensor([0]))
    assert value.item() == pytest.approx(math.log(2))
    assert gradient.tolist() == [[-0.5, 0.5, 0.0]]


def test_labels_that_the_matrix_rules_out_still_teach():
    logits, loss = draw_logits(1, 3), ForwardCorrectionLoss([np.eye(3)] * 3)
    proba = logits.detach().softmax(dim=1)
    _, gradient = with_gradient(loss, logits, torch.tensor([[0, 1, 1]]))
    np.testing.assert_allclose(proba - gradient, [[0, 1, 0]], atol=1e-6)
    _, gradient = with_gradient(loss, logits, torch.tensor([[0, 0, 0]]), verified=torch.tensor([2]))
    np.testing.assert_allclose(proba - gradient, [[0, 0, 1]], atol=1e-6)


@both
def test_a_batch_without_labels_changes_nothing(Loss):
    value, gradient = with_gradient(Loss(T, WEIGHT), draw_logits(4, 3), draw(4, absent=1))
    assert value == 0
    assert not gradient.any()


@both
def test_it_follows_the_modules_device(Loss):
    loss = Loss(STACK, WEIGHT).to("meta")
    value = loss(draw_logits(5, 3).to("meta"), draw(5, 3).to("meta"))
    assert value.device.type == "meta"


def test_the_matrix_is_learned_from_a_rough_start(gaussians):
    rows = gaussians(T, n_rows=4000)
    torch.manual_seed(0)
    X, y, network = torch.tensor(rows.X).float(), torch.tensor(rows.y), nn.Linear(3, 3)
    loss = ForwardCorrectionLoss(np.eye(3), learn_matrix=True)
    optimiser = torch.optim.Adam([*network.parameters(), *loss.parameters()], lr=0.2)
    for _ in range(200):
        optimiser.zero_grad()
        loss(network(X), y).backward()
        optimiser.step()
    np.testing.assert_allclose(loss.transition_matrix, T, atol=0.05)

    restored = ForwardCorrectionLoss(STACK[1], learn_matrix=True)
    restored.load_state_dict(loss.state_dict())
    assert torch.equal(restored.transition_matrix, loss.transition_matrix)


def test_every_form_of_a_matrix(gaussians):
    names = ["a", "b", "c"]
    shuffled = pd.DataFrame(T, names, names).loc[["c", "a", "b"], ["b", "c", "a"]]
    for form in (T.tolist(), torch.tensor(T, requires_grad=True), shuffled):
        loss = ForwardCorrectionLoss(form)
        np.testing.assert_allclose(loss.transition_matrix, T, atol=1e-6)
        assert not list(loss.parameters())
    for form in (torch.tensor(STACK), list(torch.tensor(STACK, requires_grad=True))):
        np.testing.assert_allclose(ForwardCorrectionLoss(form).transition_matrix, STACK, atol=1e-6)
    rows = gaussians(T, n_rows=500)
    audit = audit_labels(rows.y, rows.y_prob)
    found = ForwardCorrectionLoss(audit).transition_matrix
    np.testing.assert_allclose(found, audit.transition_matrix, atol=1e-6)


@pytest.mark.parametrize("loss_type", [ForwardCorrectionLoss, BackwardCorrectionLoss])
def test_the_vote_of_a_rule_with_one_class_speaks_for_that_class(loss_type):
    target = np.where(np.eye(3)[np.arange(90) % 3], np.arange(3), NONE)
    loss = loss_type(audit_labels(Votes.from_wide(target, abstain=NONE)))
    logits = torch.zeros(3, 3, requires_grad=True)
    loss(logits, torch.tensor(target[:3])).backward()
    assert torch.equal(logits.grad < -0.01, torch.eye(3, dtype=torch.bool))


def test_an_audit_of_votes_brings_each_labellers_matrix(gaussians):
    rng, truth = np.random.default_rng(0), gaussians(np.eye(3), n_rows=1500).truth
    wide = (rng.random((1500, 3, 1)) > STACK.cumsum(axis=2)[:, truth, :-1].swapaxes(0, 1)).sum(
        axis=2
    )
    votes = Votes.from_wide(pd.DataFrame(wide, columns=["c", "a", "b"]))
    audit = audit_labels(votes, 0.97 * np.eye(3)[truth] + 0.01)
    assert list(audit.labeller_matrices) == list(votes.labellers)
    in_order = STACK[["cab".index(name) for name in votes.labellers]]
    np.testing.assert_allclose(ForwardCorrectionLoss(audit).transition_matrix, in_order, atol=0.12)


@both
@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (T.T, {}, "looks transposed"),
        ([T, 100 * T], {}, r"transition_matrix\[1\] looks like percentages"),
        ([T, np.eye(2)], {}, r"transition_matrix\[1\] has shape \(2, 2\)"),
        ("auto", {}, "table of numbers or an audit"),
        (T, {"reduction": "average"}, "reduction must be"),
        (T, {"weight": [1, 2]}, "one number for each class"),
        (T, {"weight": [1, 0, 1]}, "must be positive"),
    ],
)
def test_bad_arguments(Loss, matrix, options, message):
    with pytest.raises(ValueError, match=message):
        Loss(matrix, **options)


def test_only_the_backward_loss_needs_an_inverse():
    even = np.full((2, 2), 0.5)
    value = ForwardCorrectionLoss(even)(draw_logits(2), torch.tensor(0))
    assert value.item() == pytest.approx(np.log(2))
    with pytest.raises(ValueError, match="singular"):
        BackwardCorrectionLoss(even)


@both
@pytest.mark.parametrize(
    ("matrix", "target", "named", "message"),
    [
        (np.eye(4), [0, 1], {}, "logits for 3 classes"),
        (T, [[0], [1]], {}, r"target has shape \(2, 1\), not \(2,\)"),
        (T, [0.0, 1.0], {}, "as integers"),
        (T, [0, 1], {"labeller": [0, 0]}, "a matrix for each labeller"),
        (T, [0, 1], {"verified": [0]}, "verified has shape"),
        (T, [0, -1], {}, "out of"),
        (T, [0, 1], {"verified": [0, -1]}, "out of"),
        (STACK, [0, 3], {"labeller": [0, 0]}, "out of"),
        (STACK, [0, 1], {"labeller": [0, -1]}, "out of"),
        (STACK, [0, 1], {}, "each labeller's vote"),
        (STACK, [0, 1], {"labeller": [0]}, "one labeller for each label"),
    ],
)
def test_bad_batches(Loss, matrix, target, named, message):
    named = {name: torch.tensor(values) for name, values in named.items()}
    with pytest.raises((ValueError, TypeError, IndexError, RuntimeError), match=message):
        Loss(matrix)(draw_logits(2, 3), torch.tensor(target), **named)
