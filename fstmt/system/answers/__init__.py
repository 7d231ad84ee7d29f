"""Answers beyond the best translation: lists, lattices, links, second passes and combination."""
