"""From features and a target to held-out scores and a fitted model."""
