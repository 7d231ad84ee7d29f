"""Reordering: from an input lattice to a lattice of its likely orders."""
