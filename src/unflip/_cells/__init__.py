"""Cells as people type them, read as text, numbers or dates, a whole column at a time."""
