"""A model as an ordered list of components, and the one function that translates with it."""
