"""All that depends on scikit-learn's conventions for a user's own learner."""
