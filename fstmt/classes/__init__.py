"""Word classes."""
