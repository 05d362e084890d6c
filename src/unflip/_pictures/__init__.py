"""Picture files: which cells name them, and how to open them safely."""
