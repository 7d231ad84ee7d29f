"""The example-based components: translation memories, and what a model learns from corrections."""
