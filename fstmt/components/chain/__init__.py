"""Chains of systems, in which each reads the lattice of translations that the one before it wrote."""
