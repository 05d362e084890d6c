"""A fitted model, and the file that holds it."""
