"""Weighted automata: lattices, deterministic machines, and their algorithms."""
