"""The model families. Each has a recipe type, which holds its settings and plans its training stages."""
