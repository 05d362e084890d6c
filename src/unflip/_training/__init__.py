"""Learners and the noise model, fitted by turns."""
