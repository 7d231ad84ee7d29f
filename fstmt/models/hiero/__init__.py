"""Hierarchical rules (Chiang 2007), compiled for each sentence into a lattice (Iglesias et al. 2009)."""
