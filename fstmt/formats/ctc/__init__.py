"""Reading a CTC recogniser's posteriors as word lattices, by a search through a model's own lexicon and source LM."""
