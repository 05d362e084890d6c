"""Several labels a row, with a transition matrix for each labeller."""
