"""The source stage that prepares a speech recogniser's lattices."""
