"""Optimisers for the feature weights."""
