"""Second passes over lattices: rescoring, minimum Bayes risk decoding and system combination."""
