"""Seeds as scikit-learn takes them, for code that should not wait for it to load."""

from numbers import Integral

import numpy as np

from unflip._core.types import Seed

MAX_SEED = 2**31 - 1


def read_seed(seed: Seed) -> np.random.RandomState:
    """Do as `check_random_state`."""
    if isinstance(seed, np.random.RandomState):
        return seed
    if isinstance(seed, Integral):
        return np.random.RandomState(int(seed))
    from sklearn.utils import check_random_state

    rng: np.random.RandomState = check_random_state(seed)
    return rng
