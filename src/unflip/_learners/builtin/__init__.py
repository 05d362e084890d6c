"""The built-in learner: a kernel machine, a forest and a linear model, trained in two rounds.

A fitted model (`model.py`) loads without scikit-learn, whose import would take most of a short
`unflip predict`.
"""
