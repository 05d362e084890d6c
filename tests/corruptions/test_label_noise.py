from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from unflip.corruptions import make_instance_dependent_label_noise, make_label_noise
from unflip.corruptions.noise_matrices import (
    background_noise_matrix,
    flip_noise_matrix,
    uniform_noise_matrix,
)

Y = np.arange(40_000) % 4
MATRICES = {
    "uniform": lambda n_classes, ratio, random_state: uniform_noise_matrix(n_classes, ratio),
    "flip": flip_noise_matrix,
    "permutation": partial(flip_noise_matrix, permutation=True),
    "background": background_noise_matrix,
}


def observed(y, noisy):
    return pd.crosstab(y, noisy, normalize="index").to_numpy()


@given(st.integers(2, 12), st.floats(0, 1), st.integers(0, 99))
def test_each_matrix_mixes_its_kind_with_the_identity(n_classes, ratio, seed):
    pure = {name: make(n_classes, 1, random_state=seed) for name, make in MATRICES.items()}
    for name, make in MATRICES.items():
        expected = ratio * pure[name] + (1 - ratio) * np.eye(n_classes)
        assert_allclose(make(n_classes, ratio, random_state=seed), expected)
        assert_allclose(expected.sum(axis=1), 1)
    assert_allclose(pure["uniform"], 1 / n_classes)
    assert pure["flip"].trace() == pure["permutation"].trace() == 0
    assert (pure["flip"].max(axis=1) == 1).all()
    assert (pure["permutation"].max(axis=0) == 1).all()
    assert pure["background"].sum(axis=0).max() == n_classes


@pytest.mark.parametrize("name", MATRICES)
def test_named_noise_follows_the_matrix_of_the_same_seed_in_both_forms(name):
    noisy = make_label_noise(Y, name, noise_ratio=0.3, random_state=5)
    assert_allclose(observed(Y, noisy), MATRICES[name](4, 0.3, random_state=5), atol=0.015)
    by_row = make_instance_dependent_label_noise(np.full(len(Y), 0.3), Y, name, random_state=5)
    assert_array_equal(by_row, noisy)


def test_an_array_is_the_transition_matrix_itself():
    matrix = np.array([[0.6, 0.4, 0, 0], [0, 0, 0, 1], [0.1, 0.2, 0.3, 0.4], [0, 0.5, 0.5, 0]])
    seen = observed(Y, make_label_noise(Y, matrix, noise_ratio=0.1, random_state=0))
    assert_allclose(seen, matrix, atol=0.015)
    assert_array_equal(seen == 0, matrix == 0)


def test_each_row_uses_its_own_ratio():
    ratios = np.repeat([0, 0.2, 0.7, 1], 10_000)
    noisy = make_instance_dependent_label_noise(ratios, Y, np.eye(4)[::-1], random_state=0)
    assert_allclose((noisy != Y).reshape(4, -1).mean(axis=1), [0, 0.2, 0.7, 1], atol=0.015)


def test_labels_order_the_matrix_and_may_add_a_class():
    all_to_first = [[1, 0], [1, 0]]
    noisy = make_label_noise(np.array(["a", "a"]), all_to_first, labels=["longer", "a"])
    assert noisy.tolist() == ["longer", "longer"]
    noisy = make_label_noise(np.array([1, 1], np.int8), all_to_first, labels=[1000, 1])
    assert noisy.tolist() == [1000, 1000]


@pytest.mark.parametrize("names", [np.int8([3, 9]), np.array([False, True]), np.array(["a", "bc"])])
def test_labels_keep_their_type_and_the_input_is_untouched(names):
    y = names[Y % 2]
    y.flags.writeable = False
    noisy = make_label_noise(y, random_state=0)
    assert_array_equal(noisy, names[make_label_noise(Y % 2, random_state=0)], strict=True)


def test_matrices_take_a_dtype():
    assert uniform_noise_matrix(3, 0.1, np.float32).dtype == np.float32
    with pytest.raises(TypeError, match="dtype"):
        uniform_noise_matrix(3, 0.1, int)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_label_noise(Y, "pair"), "noise_matrix must be"),
        (lambda: make_label_noise(Y, np.eye(3)), "noise_matrix has shape"),
        (lambda: make_label_noise(Y, noise_ratio=30), "noise_ratio is 30"),
        (lambda: make_label_noise(Y, noise_ratio="30%"), "noise_ratio must be one number"),
        (lambda: make_instance_dependent_label_noise([0, np.nan], [0, 1]), "nan in row 1"),
        (lambda: make_instance_dependent_label_noise([0, 1], Y), "each of the 40000 rows"),
        (lambda: flip_noise_matrix(1, 0.1), "n_classes"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_function_gives_the_matrix():
    def towards_first(n_classes, noise_ratio, random_state):
        assert isinstance(random_state, np.random.RandomState)
        return (1 - noise_ratio) * np.eye(n_classes) + noise_ratio * np.eye(n_classes)[[0]]

    noisy = make_label_noise([0] + [1] * 2000, towards_first, noise_ratio=0.3, random_state=0)
    assert abs(noisy.mean() - 0.7) < 0.04
    noisy = make_instance_dependent_label_noise([0, 0, 1], [0, 1, 2], towards_first)
    assert noisy.tolist() == [0, 1, 0]
