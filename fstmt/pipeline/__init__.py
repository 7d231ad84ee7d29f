"""Training: recipes and their cached stages."""
