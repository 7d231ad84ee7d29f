"""The components of a cascade: a module or a package for each feature, with its settings, training and use."""
