"""Training for the models other than tuples of words."""
