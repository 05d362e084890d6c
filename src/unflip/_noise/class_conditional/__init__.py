"""One label a row, whose chance of being wrong depends on the true class alone."""
