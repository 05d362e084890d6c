"""The noise model: from held-out scores and labels to T and each row's true class."""
