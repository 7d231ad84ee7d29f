"""The search under constraints: they are composed with the translation options, and the decoder searches the rest."""
