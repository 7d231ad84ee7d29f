"""Models that are built from the user's own tables, transducers and language models, with no training."""
