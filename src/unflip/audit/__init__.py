"""What can be said about a set of labels, given held-out probabilities."""

from unflip.audit._audit import LabelAudit
from unflip.audit._from_scores import audit_labels
from unflip.audit._verdict import Verdict

__all__ = ["LabelAudit", "Verdict", "audit_labels"]
