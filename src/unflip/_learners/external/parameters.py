"""What a learner's parameters say, at any depth and in any search grid."""

from collections.abc import Iterator
from typing import Any

from unflip._core.types import Classifier
from unflip._learners.external.pipelines import final_step


def stated_values(learner: Classifier, parameter: str) -> list[Any]:
    """Return each value that a learner gives `parameter`."""
    return [value for name, value in _settings(learner) if name == parameter]


def reads_labels(learner: Classifier) -> bool:
    """Tell whether a learner may name classes where unflip cannot write their codes instead.

    It is then fitted to the user's own labels, unless it is XGBoost, which takes codes only.
    """
    last = final_step(learner)
    settings = list(_settings(last))
    if any(type(value).__module__.startswith("xgboost") for _, value in [("", last), *settings]):
        return False
    grids = [value for name, value in settings if name in ("param_grid", "param_distributions")]
    searches_weights = any(isinstance(one, dict) for one in stated_values(grids, "class_weight"))
    return searches_weights or any(_names_a_class(*setting) for setting in settings)


def _names_a_class(name: str, value: Any) -> bool:
    if name != "scoring":
        return name in ("constant", "pos_label") and value is not None
    if isinstance(value, dict):
        return any(_names_a_class(name, scorer) for scorer in value.values())
    # What `make_scorer` returns shows its arguments. A user's own function may name any class.
    return callable(value) and (not repr(value).startswith("make_scorer") or "label" in repr(value))


def _settings(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        for item in value:
            if isinstance(item, list | tuple | dict) or hasattr(item, "get_params"):
                yield "", item
                yield from _settings(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield from _settings(value.get_params(deep=False))
    for name, item in value.items() if isinstance(value, dict) else ():
        own = str(name).rpartition("__")[2]
        is_choice = own == "class_weight" and isinstance(item, list | tuple)
        yield from ((own, one) for one in (item if is_choice else [item]))
        if own != "vocabulary":  # long, and its keys are words
            yield from _settings(item)
