"""Find out how a data set's labels are wrong, and train as if they were right."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unflip._core.estimate import Estimate
    from unflip._core.votes import Votes
    from unflip.audit import LabelAudit, audit_labels
    from unflip.classifier import NoisyLabelClassifier, load_model

__all__ = ["Estimate", "LabelAudit", "NoisyLabelClassifier", "Votes", "audit_labels", "load_model"]
__version__ = "0.2.0"

# Imported on first use, so that `unflip --help` does not wait for scikit-learn.
_HOMES = {
    "Estimate": "unflip._core.estimate",
    "LabelAudit": "unflip.audit",
    "NoisyLabelClassifier": "unflip.classifier",
    "Votes": "unflip._core.votes",
    "audit_labels": "unflip.audit",
    "load_model": "unflip.classifier",
}
_MODULES = (
    "audit",
    "classifier",
    "corruptions",
    "evaluation",
    "irlnl",
    "metrics",
    "plugin",
    "report",
    "unbiased",
    "verification",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _MODULES:
        return import_module(f"unflip.{name}")
    raise AttributeError(f"module 'unflip' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES, "__version__"])
