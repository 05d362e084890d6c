"""Linear softmax models and their solver. They know nothing of noise or of scikit-learn."""
