"""Measures of translation and alignment quality."""
