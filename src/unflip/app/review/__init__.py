"""Reviews: rows go out to be checked, and answers come back into one log."""
