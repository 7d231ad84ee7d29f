"""Words that the model has no translation of."""
