"""N-gram models over any symbols: words, tuples, classes or characters."""
