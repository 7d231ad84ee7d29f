"""Finite-state translation of text and speech lattices."""
